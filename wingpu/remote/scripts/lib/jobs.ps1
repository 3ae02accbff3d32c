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
    foreach ($name in '\process', '\started') {
        if (-not [IO.File]::Exists($Folder + $name)) { continue }
        $identity = Read-Text ($Folder + $name)
        if ($identity -eq (Get-ProcessIdentity $identity.Split([char]':')[0])) { return $true }
        if ($name -eq '\process') { return $false }
    }
    # The supervisor has yet to report. The Task Scheduler may take a while to start one.
    $patience = $(if ([IO.File]::Exists($Folder + '\task.xml')) { 120 } else { 15 })
    [IO.File]::GetLastWriteTimeUtc($Folder + '\run.ps1').AddSeconds($patience) -gt [DateTime]::UtcNow
}
