# The files that match any of the patterns, in each folder.
# Uses: files
param($Request)

$found = foreach ($folder in $Request.folders) {
    foreach ($pattern in $Request.patterns) {
        # PATH may name anything, and Windows' loader skips what it cannot read.
        try { $paths = @(Get-Files $folder $pattern) } catch { continue }
        foreach ($path in $paths) { @{ path = $path; stamp = Get-Stamp $path } }
    }
}
, @($found)
