# Sets or removes machine variables, each only if it still has the value that was read.
# Uses: registry, state
param($Request)

$key = [Microsoft.Win32.Registry]::LocalMachine.OpenSubKey($EnvironmentKey, $true)
try {
    foreach ($variable in $Request.variables) {
        $current = $key.GetValue($variable.name, $null, 'DoNotExpandEnvironmentNames')
        $text = [string]$current
        $known = [string]::Equals($text, [string]$variable.before) -or [string]::Equals($text, [string]$variable.value)
        if (-not $known) { throw ('Another program changed ' + $variable.name + ' just now. Run again.') }
        if ($variable.backup -and -not [IO.File]::Exists($variable.backup)) { Write-Atomically $variable.backup $Utf8.GetBytes([string]$variable.before) }
        if ($null -eq $variable.value) { $key.DeleteValue($variable.name, $false); continue }
        $kind = [Microsoft.Win32.RegistryValueKind]$(if ($variable.expand) { 'ExpandString' } else { 'String' })
        $key.SetValue($variable.name, [string]$variable.value, $kind)
    }
} finally {
    $key.Dispose()
}
# Removing a variable that does not exist changes nothing, and makes .NET send WM_SETTINGCHANGE.
[Environment]::SetEnvironmentVariable('wingpu-no-such-variable', [NullString]::Value, 'Machine')
