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
# The exit code is $null if the program could not start or did not end.
function Invoke-Child([string]$Program, [string]$Arguments, [int]$Seconds = 30) {
    try { $process = Start-Child $Program $Arguments ([Environment]::SystemDirectory) $false }
    catch { return @{ exit_code = $null; output = $_.Exception.Message } }
    try {
        $stdout = $process.StandardOutput.ReadToEndAsync()
        $stderr = $process.StandardError.ReadToEndAsync()
        if ($process.WaitForExit($Seconds * 1000) -and $stdout.Wait(5000) -and $stderr.Wait(5000)) {
            return @{ exit_code = $process.ExitCode; output = $stdout.Result + $stderr.Result }
        }
        if (-not $process.HasExited) { $process.Kill() }
        @{ exit_code = $null; output = 'It did not end in ' + $Seconds + ' s.' }
    } finally {
        $process.Dispose()
    }
}
