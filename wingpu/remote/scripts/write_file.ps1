# Writes the payload to each target. One that `checks` must still have the hash `before`, and is kept at `backup` first.
# Uses: state
param($Request)

$wanted = Get-StreamHash ([IO.MemoryStream]::new($Payload))
foreach ($target in $Request.targets) {
    if ($target.root -and ($link = Find-Link $target.root $target.path)) { throw ($link + ' became a link just now, and is not followed.') }
    try {
        if ([IO.File]::Exists($target.path)) {
            $hash = Get-PathHash $target.path
            if ($hash -eq $wanted) { continue }
            if ($target.checks -and $hash -ne $target.before) { throw 'Another program changed it just now. Run again.' }
            if ($target.backup) { Save-Backup $target.path $target.backup }
            if ([IO.FileInfo]::new($target.path).IsReadOnly) { [IO.FileInfo]::new($target.path).IsReadOnly = $false }
        }
        Write-Atomically $target.path $Payload
    } catch {
        throw ('Could not write ' + $target.path + ': ' + $_.Exception.GetBaseException().Message)
    }
}
