# A job: brings a file into the cache, resuming after a break, and checks it before it gets its name.
# Uses: files, web
param($Request)

function Receive-File([uri]$Address, [string]$Partial) {
    $file = [IO.FileStream]::new($Partial, 'OpenOrCreate', 'Write', 'Read')
    try {
        $response = Get-WebResponse $Address 60 $file.Length
        try {
            if ([int]$response.StatusCode -ne 206) { $file.SetLength(0) }
            $file.Position = $file.Length
            $total = $file.Length + $response.ContentLength
            if ($response.ContentLength -gt [IO.DriveInfo]::new($Partial.Substring(0, 1)).AvailableFreeSpace) {
                throw [InvalidOperationException]::new('It needs ' + ($total -shr 20) + ' MB, and the disk has less free.')
            }
            $stream = $response.GetResponseStream()
            $buffer = [byte[]]::new(1MB)
            $told = [DateTime]::UtcNow
            while (($count = $stream.Read($buffer, 0, $buffer.Length)) -gt 0) {
                $file.Write($buffer, 0, $count)
                if ([DateTime]::UtcNow -lt $told) { continue }
                $told = [DateTime]::UtcNow.AddSeconds(5)
                Write-JobLog ([string]($file.Length -shr 20) + ' of ' + ($total -shr 20) + ' MB')
                if ($told -gt $Deadline) { throw [TimeoutException]::new('It is too slow. The next run resumes it.') }
            }
            if ($file.Length -lt $total) { throw [IO.IOException]::new('The connection closed early.') }
        } finally {
            $response.Dispose()
        }
    } finally {
        $file.Dispose()
    }
}

function Receive-WithRetries([uri]$Address, [string]$Partial) {
    # A server that ignores ranges starts again each time, so only a new greatest length is progress.
    $longest = 0
    for ($failures = 0; ; ) {
        try { Receive-File $Address $Partial; return }
        catch [Net.WebException], [IO.IOException] {
            $problem = Get-WebFailure $_.Exception
            $status = Get-WebStatus $problem
            if ($status -eq 416) { Remove-File $Partial }
            elseif ($status -eq 407) { throw 'The proxy wants a logon. Put the name and password in HTTP_PROXY and HTTPS_PROXY.' }
            elseif ($status -ge 400 -and $status -lt 500 -and 408, 429 -notcontains $status) {
                throw ('The server answered ' + $status + '. Check the source or the mirror.')
            }
            if ([IO.File]::Exists($Partial) -and [IO.FileInfo]::new($Partial).Length -gt $longest) {
                $longest, $failures = [IO.FileInfo]::new($Partial).Length, 0
            }
            if (++$failures -ge 4 -or [DateTime]::UtcNow -gt $Deadline) {
                throw ($problem.Message + " Check the host's network and proxy, or use a mirror.")
            }
            [Threading.Thread]::Sleep(500 * $failures)
        }
    }
}

function Find-Fault([string]$Path) {
    foreach ($algorithm in 'sha256', 'md5') {
        if (-not $Request.$algorithm) { continue }
        try { $hash = Get-PathHash $Path $algorithm }
        catch [InvalidOperationException] {
            if ($Request.signer) { continue }
            return 'The FIPS policy of this host forbids checking its MD5. Give its "sha256".'
        }
        if ($hash -eq $Request.$algorithm) { return }
        return ('Its ' + $algorithm + ' is ' + $hash + ', not ' + $Request.$algorithm + '. ' + $Request.remedy)
    }
    if (-not $Request.signer) { return }
    $signature = Get-AuthenticodeSignature -LiteralPath $Path
    $subject = '(^|, )(CN|O)="?' + [regex]::Escape($Request.signer) + '(,|"|$)'
    if ($signature.Status -ne 'Valid' -or $signature.SignerCertificate.Subject -notmatch $subject) {
        'It has no known hash, and no valid signature of ' + $Request.signer + '. If you trust it, give its "sha256": ' +
            (Get-PathHash $Path)
    }
}

if ([IO.File]::Exists($Request.path)) {
    if (($Request.sha256 -or $Request.md5) -and -not (Find-Fault $Request.path)) { return $Request.path }
    Remove-File $Request.path
}
New-ParentFolder $Request.path
# The extension stays, because Windows picks the kind of signature by it.
$partial = [IO.Path]::GetDirectoryName($Request.path) + '\partial' + [IO.Path]::GetExtension($Request.path)
if ($Request.source -match '^https?://') {
    # Only a hash can show that an earlier run's bytes belong to today's file.
    if (-not ($Request.sha256 -or $Request.md5)) { Remove-File $partial }
    $resumed = [IO.File]::Exists($partial)
    Receive-WithRetries $Request.source $partial
    if ($resumed -and (Find-Fault $partial)) { Remove-File $partial; Receive-WithRetries $Request.source $partial }
} elseif ([IO.Directory]::Exists($Request.source)) {
    if ($Request.sha256) { throw 'It is a folder, which has no hash. Name a file, or set "allow_unverified".' }
    return $Request.source
} else {
    [IO.File]::Copy($Request.source, $partial, $true)
    [IO.File]::SetAttributes($partial, 'Normal')
}
$fault = Find-Fault $partial
if ($fault) { Remove-File $partial; throw $fault }
Move-File $partial $Request.path
$Request.path
