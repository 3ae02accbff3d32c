# Uses: profiles, registry
param($Request)

$version = 'SOFTWARE\Microsoft\Windows NT\CurrentVersion'
$servicing = 'SOFTWARE\Microsoft\Windows\CurrentVersion'
$drives = foreach ($drive in [IO.DriveInfo]::GetDrives()) {
    if ($drive.DriveType -eq 'Fixed' -and $drive.IsReady) { @{ name = $drive.Name; free_bytes = $drive.AvailableFreeSpace } }
}
@{
    build = [string](Get-RegistryValue $version 'CurrentBuildNumber')
    product = [string](Get-RegistryValue $version 'ProductName')
    system32 = [Environment]::SystemDirectory
    program_data = [Environment]::GetFolderPath('CommonApplicationData')
    program_files = [Environment]::GetFolderPath('ProgramFiles')
    program_files_x86 = [Environment]::GetFolderPath('ProgramFilesX86')
    profiles = @(Get-Profiles)
    drives = @($drives)
    windows_wants_reboot = (Test-RegistryKey ($servicing + '\Component Based Servicing\RebootPending')) -or
        (Test-RegistryKey ($servicing + '\WindowsUpdate\Auto Update\RebootRequired'))
    this_boot = @(Get-RawValues $ThisBootKey)
}
