# The state of one file. A file whose stamp is the known one keeps its known hash.
# What stands in our way is reported. Under $Root the files are a person's own, and a link there is not followed.
# Uses: files
function Get-FileState($File, [string]$Path, [string]$Root) {
    if ($Root -and ($link = Find-Link $Root $Path)) { return @{ link = $link } }
    $stamp = Get-Stamp $Path
    if (-not $stamp) {
        $state = @{ is_folder = [IO.Directory]::Exists($Path) }
        for ($above = [IO.Path]::GetDirectoryName($Path); $above -and $above.Length -gt $Root.Length; $above = [IO.Path]::GetDirectoryName($above)) {
            if ([IO.File]::Exists($above)) { $state.obstacle = $above + ' is a file, not a folder.' }
        }
        return $state
    }
    $state = @{ stamp = $stamp }
    try {
        if ($stamp -eq $File.stamp) { $state.sha256 = $File.sha256 }
        elseif ($File.hash) { $state.sha256 = Get-PathHash $Path }
        if ($state['sha256'] -eq $File.sha256 -and $File.sha256) { return $state }
        if ($File.content -and [long]$stamp.Split([char]':')[0] -le $File.content) {
            $state.content = [Convert]::ToBase64String([IO.File]::ReadAllBytes($Path))
        }
        # A program may share a file for reading, and yet keep it from being replaced.
        if ($File.to_change) { Invoke-Patiently { [IO.FileStream]::new($Path, 'Open', 'Read', 'None').Dispose() } }
        $state
    } catch {
        if (-not ($Root -or $File.to_change)) { throw }
        @{ stamp = $stamp; obstacle = $_.Exception.GetBaseException().Message }
    }
}
