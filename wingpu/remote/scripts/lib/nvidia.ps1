# Uses: files, process
function Find-NvidiaSmi {
    $system = [Environment]::SystemDirectory
    $folders = @($system, ([Environment]::GetFolderPath('ProgramFiles') + '\NVIDIA Corporation\NVSMI'))
    $stored = [string[]]@(Get-Folders ($system + '\DriverStore\FileRepository') 'nv*')
    if ($stored.Count) { $folders += @($stored | Sort-Object { [IO.Directory]::GetLastWriteTimeUtc($_) } -Descending) }
    foreach ($folder in $folders) {
        if ([IO.File]::Exists($folder + '\nvidia-smi.exe')) { $folder + '\nvidia-smi.exe' }
    }
}

function Start-NvidiaQuery([string]$Program, [string]$Fields) {
    Start-Short $Program ('--query-gpu=' + $Fields + ' --format=csv,noheader,nounits')
}
