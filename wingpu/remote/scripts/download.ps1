# Reads one piece of a file. The last piece comes with the file's hash.
# Uses: files
param($Request)

$stream = Open-ForReading $Request.path
try {
    $stream.Position = $Request.offset
    $Reply.Payload = [IO.BinaryReader]::new($stream).ReadBytes($Request.count)
    $last = $stream.Position -ge $stream.Length
} finally {
    $stream.Dispose()
}
@{ sha256 = $(if ($last) { Get-PathHash $Request.path } else { $null }) }
