# Replaces the ledger. The loop runs this ahead of the change that the new text claims.
# Uses: state
param([string]$Text)

$path = Get-StatePath 'ledger.jsonl'
# The ledger as a run found it, damaged or not, stays beside the new one.
if (-not $Once['Ledger'] -and [IO.File]::Exists($path)) { [IO.File]::Copy($path, $path + '.before', $true) }
Write-Atomically $path $Utf8.GetBytes($Text)
$Once['Ledger'] = $true
# The new text has taken over what these records of format 1 said.
foreach ($record in Get-Files (Get-StatePath 'records') '*.json') {
    if ([IO.Path]::GetFileName($record) -ne 'verification.json') { Remove-File $record }
}
