# The folders that may hold a CUDA toolkit.
# Uses: files, registry
function Get-ToolkitPlaces {
    if (-not $Batch.ContainsKey('toolkits')) {
        $registry = 'SOFTWARE\NVIDIA Corporation\GPU Computing Toolkit\CUDA'
        $places = @(foreach ($name in Get-RegistryKeys $registry) {
            @{ name = $name; root = ([string](Get-RegistryValue ($registry + '\' + $name) 'InstallDir')).TrimEnd([char]'\') }
        })
        foreach ($root in Get-Folders ([Environment]::GetFolderPath('ProgramFiles') + '\NVIDIA GPU Computing Toolkit\CUDA') 'v*') {
            $places += @{ name = [IO.Path]::GetFileName($root); root = $root }
        }
        $known = @{}
        $Batch['toolkits'] = @(foreach ($place in $places) {
            $key = $place.name + '|' + $place.root
            if (-not $known[$key] -and [IO.Directory]::Exists($place.root)) { $known[$key] = $true; $place }
        })
    }
    $Batch['toolkits']
}
