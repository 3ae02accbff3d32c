# Uses: files, process, registry
param($Request)

$found = @()
$old = [string](Get-RegistryValue 'SOFTWARE\WOW6432Node\Microsoft\VisualStudio\SxS\VC7' '14.0')
if ($old -and [IO.File]::Exists([IO.Path]::Combine($old, 'bin\amd64\cl.exe'))) {
    $found += @{ toolset = '14.0'; root = $old; folder = [IO.Path]::Combine($old, 'bin\amd64'); components = @() }
}

$vswhere = [Environment]::GetFolderPath('ProgramFilesX86') + '\Microsoft Visual Studio\Installer\vswhere.exe'
function Find-Instances([string]$Options) {
    if (-not [IO.File]::Exists($vswhere)) { return }
    $result = Invoke-Child $vswhere ('-products * -property installationPath' + $Options)
    if ($result.exit_code -ne 0) { throw ('vswhere failed: ' + $result.output) }
    $result.output -split '\r?\n' | Where-Object { $_ }
}

$instances = @(Find-Instances '')
$holders = @{}
if ($instances) { foreach ($id in $Request.components) { $holders[$id] = @(Find-Instances (' -requires ' + $id)) } }
foreach ($root in $instances) {
    $components = @($Request.components | Where-Object { $holders[$_] -contains $root })
    foreach ($tools in Get-Folders ($root + '\VC\Tools\MSVC')) {
        if ([IO.File]::Exists($tools + '\bin\Hostx64\x64\cl.exe')) {
            $found += @{
                toolset = [IO.Path]::GetFileName($tools); root = $root; folder = $tools + '\bin\Hostx64\x64'; components = $components
            }
        }
    }
}
@{ compilers = $found; instances = $instances }
