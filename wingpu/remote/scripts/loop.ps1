# Answers one request per line of $Lines. A script sees $Payload, and may set $Reply.Payload.
# Uses: json
$Output = [Console]::OpenStandardOutput()
$Scripts = @{}
# What scripts remember from one request to the next.
$Once = @{}

while ($null -ne ($line = $Lines.ReadLine())) {
    $tab = $line.IndexOf([char]9)
    if ($tab -lt 0) { continue }
    $message = Read-Json $line.Substring(0, $tab)
    $Reply = @{ Payload = $null }
    $answer = @{ id = $message.id; value = $null; error = $null }
    try {
        $characters = $line.ToCharArray($tab + 1, $line.Length - $tab - 1)
        $Payload = [Convert]::FromBase64CharArray($characters, 0, $characters.Length)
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
