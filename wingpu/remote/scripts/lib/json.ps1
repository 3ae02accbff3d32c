# Loaded first by every process of ours.
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

# Later PowerShells turn strings that look like dates into dates, unless told not to.
$JsonOptions = @{}
if ($PSVersionTable.PSVersion.Major -gt 5 -and (Get-Command ConvertFrom-Json).Parameters.ContainsKey('DateKind')) {
    $JsonOptions['DateKind'] = 'String'
}
$JsonUnsafe = [regex]::new('[^\x20-\x7e]')
$JsonEscape = [Text.RegularExpressions.MatchEvaluator] { '\u{0:x4}' -f [int]$args[0].Value[0] }

function Read-Json([string]$Text) {
    ConvertFrom-Json -InputObject $Text @JsonOptions
}

# ConvertTo-Json differs between PowerShells in depth, array wrapping and escaping. This writes ASCII.
function Format-Json($Value) {
    if ($Value -is [string]) { return '"' + $JsonUnsafe.Replace($Value.Replace('\', '\\').Replace('"', '\"'), $JsonEscape) + '"' }
    if ($null -eq $Value) { return 'null' }
    if ($Value -is [bool]) { return $Value.ToString().ToLowerInvariant() }
    if ($Value -is [int] -or $Value -is [long]) { return [string]$Value }
    # A call costs more than all the rest, so the commonest items are written in place.
    if ($Value -is [Collections.IDictionary]) {
        $fields = foreach ($key in $Value.psbase.Keys) {
            $item = $Value[$key]
            if ($item -is [string]) { '"' + $key + '":"' + $JsonUnsafe.Replace($item.Replace('\', '\\').Replace('"', '\"'), $JsonEscape) + '"' }
            else { '"' + $key + '":' + (Format-Json $item) }
        }
        return '{' + ($fields -join ',') + '}'
    }
    if ($Value -is [Collections.IList]) {
        $items = foreach ($item in $Value) { if ($item -is [bool] -and $item) { 'true' } else { Format-Json $item } }
        return '[' + ($items -join ',') + ']'
    }
    Format-Json ([string]$Value)
}
