# What wingpu keeps on this host, and the stamps of the files that the ledger has one for.
# Uses: state
param($Request)

Assert-Trusted $StateRoot
$path = Get-StatePath 'ledger.jsonl'
$text = $(if ([IO.File]::Exists($path)) { Read-Text $path } else { '' })
$stamps = foreach ($line in [regex]::Matches($text, '(?m)^.*"stamp": .*')) {
    # A damaged line owns nothing.
    try { foreach ($file in (Read-Json $line.Value).files) { $file.path + '|' + (Get-Stamp $file.path) } } catch { }
}
$records = foreach ($record in Get-Files (Get-StatePath 'records') '*.json') {
    @{ name = [IO.Path]::GetFileNameWithoutExtension($record); text = Read-Text $record }
}
$marks = foreach ($mark in Get-Files (Get-StatePath 'unfinished')) { [IO.Path]::GetFileName($mark) }
@{ text = $text; stamps = @($stamps); records = @($records); unfinished = @($marks) }
