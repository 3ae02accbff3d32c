# Returns the jobs that still run, and deletes all but the latest logs.
# Uses: jobs
param($Request)

$running = @()
$folders = @(Get-Folders (Get-StatePath 'jobs') | Sort-Object { [IO.Directory]::GetLastWriteTimeUtc($_) } -Descending)
for ($index = 0; $index -lt $folders.Count; $index++) {
    if (Test-JobRunning $folders[$index]) { $running += [IO.Path]::GetFileName($folders[$index]) }
    elseif ($index -ge 50) { Remove-Tree $folders[$index] }
}
, $running
