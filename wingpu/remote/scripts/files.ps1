# A file whose stamp is the known one keeps its known hash. Links under `root` are reported, not followed.
# Uses: files
param($Request)

$states = foreach ($file in $Request.files) {
    $link = $null
    if ($file.root) { $link = Find-Link $file.root $file.path }
    if ($link) { @{ link = $link }; continue }
    $stamp = Get-Stamp $file.path
    if (-not $stamp) { @{ is_folder = [IO.Directory]::Exists($file.path) }; continue }
    $state = @{ stamp = $stamp }
    if ($stamp -eq $file.stamp) { $state.sha256 = $file.sha256 }
    elseif ($file.hash) { $state.sha256 = Get-PathHash $file.path }
    if ($file.content -and $state['sha256'] -ne $file.sha256 -and [long]$stamp.Split([char]':')[0] -le $file.content) {
        $state.content = [Convert]::ToBase64String([IO.File]::ReadAllBytes($file.path))
    }
    $state
}
, @($states)
