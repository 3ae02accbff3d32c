# Takes or renews the lease on this host. Returns the holder if another run has it.
# Uses: state
param($Request)

$path = Get-StatePath 'lock'
if ($Request.replace -or -not $Once['StateRoot']) {
    New-GuardedFolder $StateRoot $AdminsOnly
    $Once['StateRoot'] = $true
}
$stream = $null
for ($attempt = 0; -not $stream; $attempt++) {
    try { $stream = [IO.FileStream]::new($path, 'OpenOrCreate', 'ReadWrite', 'None') }
    catch [IO.IOException] { if ($attempt -ge 50) { throw }; [Threading.Thread]::Sleep(100) }
}
try {
    $text = [IO.StreamReader]::new($stream).ReadToEnd()
    if ($text.EndsWith('}')) {
        $held = Read-Json $text
        $ours = $held.token -eq $Request.token -or $held.token -eq $Request.replace
        if (-not $ours -and [long]$held.until -gt [DateTime]::UtcNow.Ticks) {
            return @{ holder = @{
                token = $held.token; user = $held.user; controller = $held.controller; process = $held.process
            } }
        }
    }
    $bytes = $Utf8.GetBytes((Format-Json @{
        format = 1; token = $Request.token; user = $Request.user; controller = $Request.controller
        process = $Request.process; until = [DateTime]::UtcNow.AddSeconds($Request.seconds).Ticks
    }))
    $stream.SetLength(0)
    $stream.Write($bytes, 0, $bytes.Length)
    @{ holder = $null }
} finally {
    $stream.Dispose()
}
