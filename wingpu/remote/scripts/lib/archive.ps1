# Reads a zip file and an unpacked folder alike.
# Uses: files
Add-Type -AssemblyName System.IO.Compression

function Open-Archive([string]$Path) {
    if ([IO.Directory]::Exists($Path)) { return $Path.TrimEnd([char]'\') }
    $stream = Open-ForReading $Path
    try { , [IO.Compression.ZipArchive]::new($stream, 'Read') }
    catch { $stream.Dispose(); throw ([IO.Path]::GetFileName($Path) + ' is not a zip file. If it came from a login page, fetch it by hand.') }
}

function Close-Archive($Archive) {
    if ($Archive -isnot [string]) { $Archive.Dispose() }
}

function Open-Member($Archive, [string]$Name) {
    if ($Archive -is [string]) { Open-ForReading ($Archive + '\' + $Name) } else { $Archive.GetEntry($Name).Open() }
}
