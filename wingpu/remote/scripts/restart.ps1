# Uses: process, registry
param($Request)

# Without this note the host has booted since it was written, and this request is a late repeat.
if (-not (Test-RegistryKey $ThisBootKey)) { return }
$result = Invoke-Child ([Environment]::SystemDirectory + '\shutdown.exe') '/r /t 5 /d p:4:2'
$alreadyShuttingDown = 1115, 1190
if ($result.exit_code -ne 0 -and $alreadyShuttingDown -notcontains $result.exit_code) {
    throw ('Windows refused to restart: ' + $result.output)
}
