# The conda installations for all users.
# Uses: conda, files
param($Request)

$installs = foreach ($found in Get-CondaPlaces $Request.root) {
    $place = @{ root = $found.root; title = $found.title }
    $place.is_empty = -not [IO.Directory]::GetFileSystemEntries($place.root).Length
    $place.has_programs = [IO.File]::Exists($place.root + '\Scripts\conda.exe') -and [IO.File]::Exists($place.root + '\python.exe')
    $paths = @(Get-Files ($place.root + '\conda-meta') 'conda-*.json') + @(Get-Files $place.root 'Uninstall-*.exe')
    $place.files = @(foreach ($path in $paths) { [IO.Path]::GetFileName($path) })
    $place.envs = @(foreach ($path in Get-Folders ($place.root + '\envs')) { [IO.Path]::GetFileName($path) })
    $place
}
, @($installs)
