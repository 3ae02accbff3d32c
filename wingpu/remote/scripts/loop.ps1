# Answers one request per line of $Lines. A script sees $Payload, and may set $Reply.Payload.
# Uses: json
$Output = [Console]::OpenStandardOutput()
$Scripts = @{}

while ($null -ne ($line = $Lines.ReadLine())) {
    $tab = $line.IndexOf([char]9)
    if ($tab -lt 0) { continue }
    $message = Read-Json $line.Substring(0, $tab)
    $Reply = @{ Payload = $null }
    $answer = @{ id = $message.id; value = $null; error = $null }
    try {
        $Payload = [Convert]::FromBase64String($line.Substring($tab + 1))
        foreach ($source in $message.sources) {
            $Scripts[$source.name] = [ScriptBlock]::Create($source.text)
            if ($source.name.StartsWith('lib/')) { . $Scripts[$source.name] }
        }
        if ($message.lock -and (& $Scripts['lock'] $message.lock).holder) {
            throw 'Another run took this host after our lock had lapsed. Run again when it has ended.'
        }
        $answer.value = & $Scripts[$message.script] $message.arguments
    } catch {
        $answer.error = $_.Exception.GetBaseException().Message
    }
    $encoded = ''
    if ($null -ne $Reply.Payload) { $encoded = [Convert]::ToBase64String($Reply.Payload) }
    $bytes = [Text.Encoding]::ASCII.GetBytes("`n@wingpu " + (Format-Json $answer) + "`t" + $encoded + "`n")
    $Output.Write($bytes, 0, $bytes.Length)
    $Output.Flush()
}
