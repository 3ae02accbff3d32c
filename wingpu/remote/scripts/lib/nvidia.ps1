# Uses: files, process
function Find-NvidiaSmi {
    $system = [Environment]::SystemDirectory
    $folders = @($system, ([Environment]::GetFolderPath('ProgramFiles') + '\NVIDIA Corporation\NVSMI'))
    $folders += @(Get-Folders ($system + '\DriverStore\FileRepository') 'nv*' |
        Sort-Object { [IO.Directory]::GetLastWriteTimeUtc($_) } -Descending)
    foreach ($folder in $folders) {
        if ([IO.File]::Exists($folder + '\nvidia-smi.exe')) { $folder + '\nvidia-smi.exe' }
    }
}
