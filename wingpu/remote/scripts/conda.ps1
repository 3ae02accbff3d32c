# The conda installations for all users, found by their uninstall entries and in the usual folders.
# Uses: files, registry
param($Request)

$uninstall = 'SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall'
$places = @(foreach ($name in Get-RegistryKeys $uninstall) {
    if ($name -notmatch '^(Miniforge|Miniconda|Anaconda)|^Python .*\((Miniconda|Anaconda)') { continue }
    $program = ([string](Get-RegistryValue ($uninstall + '\' + $name) 'UninstallString')).Trim([char]'"')
    if ($program -match '^(.+)\\Uninstall-[^\\]+$') { @{ root = $Matches[1]; title = $name } }
})
$data = [Environment]::GetFolderPath('CommonApplicationData')
foreach ($root in $Request.root, ($data + '\miniforge3'), ($data + '\miniconda3'), ($data + '\anaconda3')) {
    if ($root) { $places += @{ root = $root; title = '' } }
}

$installs = foreach ($place in $places) {
    if (-not [IO.Directory]::Exists($place.root)) { continue }
    $place.is_empty = -not [IO.Directory]::GetFileSystemEntries($place.root).Length
    $place.has_programs = [IO.File]::Exists($place.root + '\Scripts\conda.exe') -and [IO.File]::Exists($place.root + '\python.exe')
    $paths = @(Get-Files ($place.root + '\conda-meta') 'conda-*.json') + @(Get-Files $place.root 'Uninstall-*.exe')
    $place.files = @(foreach ($path in $paths) { [IO.Path]::GetFileName($path) })
    $place.envs = @(foreach ($path in Get-Folders ($place.root + '\envs')) { [IO.Path]::GetFileName($path) })
    $place
}
, @($installs)
