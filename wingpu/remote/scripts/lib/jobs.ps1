# A job's folder holds `process` (its supervisor's id and start time), `log` and, at the end, `result`.
# Uses: state
function Get-JobFolder([string]$Id) {
    Get-StatePath ('jobs\' + $Id)
}

function Get-ProcessIdentity([int]$Id) {
    try {
        $process = [Diagnostics.Process]::GetProcessById($Id)
        try { if (-not $process.HasExited) { [string]$Id + ':' + $process.StartTime.ToUniversalTime().Ticks } }
        finally { $process.Dispose() }
    } catch {
        # There is no such process.
    }
}

function Test-JobRunning([string]$Folder) {
    if ([IO.File]::Exists($Folder + '\result')) { return $false }
    if (-not [IO.File]::Exists($Folder + '\process')) {
        # The Task Scheduler may take a while to start a supervisor.
        return [IO.File]::GetLastWriteTimeUtc($Folder + '\run.ps1').AddSeconds(120) -gt [DateTime]::UtcNow
    }
    $identity = Read-Text ($Folder + '\process')
    $identity -eq (Get-ProcessIdentity $identity.Split([char]':')[0])
}
