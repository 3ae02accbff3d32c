# Like files.ps1, but a path that begins with ~ stands for that file in every profile.
# For each path it gives one state for each profile, with `true` for a file that has the wanted content.
# Uses: filestate, profiles
param($Request)

$profiles = @(Get-Profiles)
$files = @(foreach ($file in $Request.files) {
    $roots = @('')
    if ($file.path.StartsWith('~')) { $roots = $profiles }
    , @(foreach ($root in $roots) {
        $state = Get-FileState $file ($root + $file.path.TrimStart([char]'~')) $root
        if ($file.sha256 -and $state['sha256'] -eq $file.sha256) { $true } else { $state }
    })
})
@{ profiles = $profiles -join '|'; files = $files }
