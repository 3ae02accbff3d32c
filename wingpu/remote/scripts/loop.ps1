# Answers each request in $Lines. A script sees $Payload, and may set $Reply.Payload.
# Uses: json, awake
$Output = [Console]::OpenStandardOutput()
$Scripts = @{}
# What scripts remember from one request to the next.
$Once = @{}
# What they remember only until their replies have been sent.
$Batch = @{}
$Held = [IO.MemoryStream]::new()
# Both are reused: each new array of over 85 KB brings a full garbage collection nearer.
$Payload = [byte[]]::new(0)
$Characters = [char[]]::new(100000)
$Latin1 = [Text.Encoding]::GetEncoding(28591)
$AnsweredId, $AnsweredBytes = 0, $null

while ($null -ne ($line = $Lines.ReadLine())) {
    if (-not $line) { continue }
    # A request that was cut off by a lost message is followed by the whole one.
    try { $message = Read-Json $line } catch { continue }
    if ($message.id -eq $AnsweredId) {
        $Output.Write($AnsweredBytes, 0, $AnsweredBytes.Length)
        $Output.Flush()
        continue
    }
    if ($Payload.Length -ne $message.bytes) { $Payload = [byte[]]::new($message.bytes) }
    for ($at = 0; $at -lt $Payload.Length; ) {
        $count = $Payload.Length - $at
        if (-not $message.is_raw) { $count = 4 * [int][Math]::Ceiling($count / 3) }
        $count = [Math]::Min($Characters.Length, $count)
        if ($Lines.ReadBlock($Characters, 0, $count) -ne $count) { exit 1 }
        if ($message.is_raw) { $at += $Latin1.GetBytes($Characters, 0, $count, $Payload, $at); continue }
        $decoded = [Convert]::FromBase64CharArray($Characters, 0, $count)
        $decoded.CopyTo($Payload, $at)
        $at += $decoded.Length
    }
    # A run that ends with its first reading is over in a moment, and need not wait for this.
    if (-not ($message.is_opening -or $Once['Awake'])) { Request-Awake; $Once['Awake'] = $true }
    $Reply = @{ Payload = $null }
    $answer = @{ id = $message.id; value = $null; error = $null }
    try {
        foreach ($source in $message.sources) {
            $Scripts[$source.name] = [ScriptBlock]::Create($source.text)
            if ($source.name.StartsWith('lib/')) { . $Scripts[$source.name] }
        }
        if ($message.lock -and (& $Scripts['lock'] $message.lock).holder) {
            throw 'Another run took this host after our lock had lapsed. Run again when it has ended.'
        }
        if ($message.ledger) { & $Scripts['write_ledger'] $message.ledger }
        $answer.value = & $Scripts[$message.script] $message.arguments
    } catch {
        $answer.error = $_.Exception.GetBaseException().Message
    }
    $encoded = ''
    if ($null -ne $Reply.Payload) { $encoded = [Convert]::ToBase64String($Reply.Payload) }
    $AnsweredId = $message.id
    $AnsweredBytes = [Text.Encoding]::ASCII.GetBytes("`n@wingpu " + (Format-Json $answer) + "`t" + $encoded + "`n")
    $Held.Write($AnsweredBytes, 0, $AnsweredBytes.Length)
    if ($message.holds) { continue }
    $Held.WriteTo($Output)
    $Output.Flush()
    $Held.SetLength(0)
    $Batch.Clear()
}
