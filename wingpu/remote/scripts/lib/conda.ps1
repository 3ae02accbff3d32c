# The folders that may hold a conda for all users: those of its uninstall entries, `$Root`, and the usual ones.
# Uses: registry
function Get-CondaPlaces([string]$Root) {
    if (-not $Batch.ContainsKey('conda ' + $Root)) {
        $uninstall = 'SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall'
        $places = @(foreach ($name in @(Get-RegistryKeys $uninstall) -match '^(Miniforge|Miniconda|Anaconda)|^Python .*\((Miniconda|Anaconda)') {
            $program = ([string](Get-RegistryValue ($uninstall + '\' + $name) 'UninstallString')).Trim([char]'"')
            if ($program -match '^(.+)\\Uninstall-[^\\]+$') { @{ root = $Matches[1]; title = $name } }
        })
        $data = [Environment]::GetFolderPath('CommonApplicationData')
        foreach ($folder in $Root, ($data + '\miniforge3'), ($data + '\miniconda3'), ($data + '\anaconda3')) {
            if ($folder) { $places += @{ root = $folder; title = '' } }
        }
        $known = @{}
        $Batch['conda ' + $Root] = @(foreach ($place in $places) {
            if (-not $known[$place.root] -and [IO.Directory]::Exists($place.root)) { $known[$place.root] = $true; $place }
        })
    }
    $Batch['conda ' + $Root]
}

# The folder of the env of this name in each of those places that has one.
function Get-EnvFolders([string]$Root, [string]$Name) {
    foreach ($place in Get-CondaPlaces $Root) {
        if ([IO.Directory]::Exists($place.root + '\envs\' + $Name)) { $place.root + '\envs\' + $Name }
    }
}
