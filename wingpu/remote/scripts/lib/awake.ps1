# Windows counts neither WinRM nor a busy processor as use, and would put the PC to sleep under us.
# The request is ES_CONTINUOUS with ES_SYSTEM_REQUIRED. It ends with this thread.
# Uses: imports
function Request-Awake {
    $power = New-NativeType 'WingpuPower' (, @('kernel32', 'SetThreadExecutionState', [int], @([int])))
    [void]$power::SetThreadExecutionState([int]::MinValue + 1)
}
