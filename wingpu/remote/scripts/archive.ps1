# Lists an archive's files, with the text of the small ones whose names match `read`. With `hash`, it gives the hashes
# of those files instead.
# Uses: archive
param($Request)

$archive = Open-Archive $Request.path
try {
    if ($Request.hash) { return , @(foreach ($name in $Request.hash) { Get-StreamHash (Open-Member $archive $name) }) }
    if ($archive -is [string]) {
        $members = @(foreach ($path in [IO.Directory]::GetFiles($archive, '*', 'AllDirectories')) {
            @{ name = $path.Substring($archive.Length + 1); size = [IO.FileInfo]::new($path).Length }
        })
    } else {
        if ($archive.Entries.Count -gt $Request.limit) { throw ('The archive has over ' + $Request.limit + ' files.') }
        $members = @(foreach ($entry in $archive.Entries) { if ($entry.Name) { @{ name = $entry.FullName; size = $entry.Length } } })
    }
    foreach ($member in $members) {
        if (-not $Request.read -or $member.name -notmatch $Request.read -or $member.size -gt 1MB) { continue }
        $reader = [IO.BinaryReader]::new((Open-Member $archive $member.name))
        try { $member.text = $Utf8.GetString($reader.ReadBytes(1MB)) } finally { $reader.Dispose() }
    }
    , $members
} finally {
    Close-Archive $archive
}
