# Every stream is the child's own, so that it can neither eat requests nor garble replies.
function Start-Child([string]$Program, [string]$Arguments, [string]$Directory, [bool]$OwnConsole = $true) {
    $start = [Diagnostics.ProcessStartInfo]::new($Program, $Arguments)
    $start.UseShellExecute = $false
    $start.CreateNoWindow = $OwnConsole
    $start.WorkingDirectory = $Directory
    $start.RedirectStandardInput = $true
    $start.RedirectStandardOutput = $true
    $start.RedirectStandardError = $true
    try { $process = [Diagnostics.Process]::Start($start) }
    catch { throw ('Could not start ' + $Program + ': ' + $_.Exception.GetBaseException().Message) }
    $process.StandardInput.Close()
    $process
}

# For short programs, which share our hidden console, and so are spared the start of a new one.
function Start-Short([string]$Program, [string]$Arguments) {
    try { $process = Start-Child $Program $Arguments ([Environment]::SystemDirectory) $false }
    catch { return @{ process = $null; problem = $_.Exception.Message } }
    @{ process = $process; stdout = $process.StandardOutput.ReadToEndAsync(); stderr = $process.StandardError.ReadToEndAsync() }
}

# The exit code is $null if the program could not start or did not end.
function Wait-Short($Started, [int]$Seconds = 30) {
    $process = $Started.process
    if (-not $process) { return @{ exit_code = $null; output = $Started.problem } }
    try {
        if ($process.WaitForExit($Seconds * 1000) -and $Started.stdout.Wait(5000) -and $Started.stderr.Wait(5000)) {
            return @{ exit_code = $process.ExitCode; output = $Started.stdout.Result + $Started.stderr.Result }
        }
        if (-not $process.HasExited) { $process.Kill() }
        @{ exit_code = $null; output = 'It did not end in ' + $Seconds + ' s.' }
    } finally {
        $process.Dispose()
    }
}

function Invoke-Child([string]$Program, [string]$Arguments) {
    Wait-Short (Start-Short $Program $Arguments)
}
