# Uses: nvidia, registry
param($Request)

$pci = 'SYSTEM\CurrentControlSet\Enum\PCI'
$devices = foreach ($model in Get-RegistryKeys $pci) {
    if ($model -notlike 'VEN_10DE&*') { continue }
    foreach ($instance in Get-RegistryKeys ($pci + '\' + $model)) {
        $key = $pci + '\' + $model + '\' + $instance
        $class = 'SYSTEM\CurrentControlSet\Control\Class\' + (Get-RegistryValue $key 'Driver')
        @{
            id = $model
            classes = @(Get-RegistryValue $key 'CompatibleIDs') -join ' '
            service = [string](Get-RegistryValue $key 'Service')
            driver_version = [string](Get-RegistryValue $class 'DriverVersion')
            # The registry also remembers cards that were taken out. Only a present one has this volatile key.
            present = @(Get-RegistryKeys $key) -contains 'Control'
        }
    }
}

$smi = $null
foreach ($program in Find-NvidiaSmi) {
    $smi = $null
    foreach ($fields in $Request.queries) {
        $started = $Batch[$program + $fields]
        if (-not $started) { $started = Start-NvidiaQuery $program $fields }
        $result = Wait-Short $started
        $result.fields = $fields
        $result.path = $program
        # One unknown field fails the whole query with code 2, and a deprecated one may hold no version.
        $isFinal = $result.exit_code -ne 2 -and ($result.exit_code -ne 0 -or $result.output -match '\b\d{3,}\.\d\d')
        if ($isFinal -or -not $smi -or $smi.exit_code -eq 2) { $smi = $result }
        if ($isFinal) { break }
    }
    if ($smi.exit_code -eq 0) { break }
}
@{ devices = @($devices); smi = $smi; library = [IO.File]::Exists([Environment]::SystemDirectory + '\nvcuda.dll') }
