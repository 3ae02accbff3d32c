# Moves the files of an env that no package recorded, and that are not ours, to the same places under `to`.
# A package's file that was written after its record has been edited, and goes under `edited`.
# It is harmless when repeated, and overwrites nothing. It returns the names that the files now have.
# Uses: files, records
param($Request)

$prefix, $known = $Request.prefix, @{}

function Add-Known($Paths, [string]$Record) {
    $recorded = [IO.File]::GetLastWriteTimeUtc($Record).AddSeconds(2).Ticks
    foreach ($path in $Paths) { $known[$path] = [Math]::Max([long]$known[$path], $recorded) }
}

foreach ($record in Get-Files ($prefix + '\conda-meta') '*.json') {
    Add-Known (Get-CondaPaths (Read-Text $record)) $record
}
foreach ($folder in Get-Folders ($prefix + '\Lib\site-packages') '*.dist-info') {
    Add-Known @(foreach ($file in Get-PipFiles $folder) { $file.path }) ($folder + '\RECORD')
}

function Move-Loose([string]$Folder) {
    foreach ($path in [IO.Directory]::GetFileSystemEntries($Folder)) {
        $relative = $path.Substring($prefix.Length + 1).Replace('\', '/')
        if ($relative -match $Request.ignored) { continue }
        $isFolder, $recorded = [IO.Directory]::Exists($path), $known[$relative]
        if ($recorded -and ($isFolder -or $path.EndsWith('.pyc') -or [IO.File]::GetLastWriteTimeUtc($path).Ticks -le $recorded)) { continue }
        if ($isFolder -and -not (Test-Link $path)) { Move-Loose $path; continue }
        $destination = $(if ($recorded) { $Request.edited } else { $Request.to }) + $path.Substring($prefix.Length)
        while ([IO.File]::Exists($destination) -or [IO.Directory]::Exists($destination)) {
            $destination += '.kept'
            $relative += '.kept'
        }
        New-ParentFolder $destination
        if ($isFolder) { Move-Folder $path $destination } else { Move-File $path $destination }
        @{ path = $relative; is_edited = [bool]$recorded }
    }
}

, @(if ([IO.Directory]::Exists($prefix)) { Move-Loose $prefix })
