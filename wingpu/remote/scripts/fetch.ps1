# A job: brings a file into the cache, resuming after a break, and checks it before it gets its name.
# Uses: files
param($Request)

function Receive-File([uri]$Address, [string]$Partial) {
    $web = [Net.HttpWebRequest][Net.WebRequest]::Create($Address)
    $web.Timeout = 60000
    $web.ReadWriteTimeout = 120000
    $web.UserAgent = 'wingpu'
    if ($Address.UserInfo) {
        $pair = $Utf8.GetBytes([uri]::UnescapeDataString($Address.UserInfo))
        $web.Headers['Authorization'] = 'Basic ' + [Convert]::ToBase64String($pair)
    }
    # Without these variables, .NET Framework uses the account's own proxy settings.
    $proxy = [Environment]::GetEnvironmentVariable($Address.Scheme + '_proxy')
    $direct = @(([string]$env:NO_PROXY).Split([char]',') | Where-Object { $_.Trim() } |
        Where-Object { $_.Trim() -eq '*' -or ('.' + $Address.Host).EndsWith('.' + $_.Trim().TrimStart([char]'.')) })
    if ($direct) { $web.Proxy = [Net.WebProxy]::new() }
    elseif ($proxy) {
        $via = [uri]$(if ($proxy.Contains('://')) { $proxy } else { 'http://' + $proxy })
        $web.Proxy = [Net.WebProxy]::new($via)
        if ($via.UserInfo) {
            $user, $password = $via.UserInfo -split ':', 2 | ForEach-Object { [uri]::UnescapeDataString($_) }
            $web.Proxy.Credentials = [Net.NetworkCredential]::new([string]$user, [string]$password)
        }
    }

    $file = [IO.FileStream]::new($Partial, 'OpenOrCreate', 'Write', 'Read')
    try {
        if ($file.Length) { $web.AddRange([long]$file.Length) }
        $response = $web.GetResponse()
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
    $tls12 = 3072
    if ([int][Net.ServicePointManager]::SecurityProtocol) {
        [Net.ServicePointManager]::SecurityProtocol = [int][Net.ServicePointManager]::SecurityProtocol -bor $tls12
    }
    for ($failures = 0; ; ) {
        $before = Get-Stamp $Partial
        try { Receive-File $Address $Partial; return }
        catch [Net.WebException], [IO.IOException] {
            $problem = $_.Exception
            while ($problem.InnerException -and $problem -isnot [Net.WebException]) { $problem = $problem.InnerException }
            $status = 0
            if ($problem -is [Net.WebException] -and $problem.Response) { $status = [int]$problem.Response.StatusCode }
            if ($status -eq 416) { [IO.File]::Delete($Partial) }
            elseif ($status -ge 400 -and $status -lt 500) { throw ('The server answered ' + $status + '. Check the source or the mirror.') }
            if ($before -and (Get-Stamp $Partial) -ne $before -and $status -ne 416) { $failures = 0 }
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
        return ('Its ' + $algorithm + ' is ' + $hash + ', not ' + $Request.$algorithm + '. Check the source, or correct the hash.')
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
    [IO.File]::Delete($Request.path)
}
New-ParentFolder $Request.path
# The extension stays, because Windows picks the kind of signature by it.
$partial = [IO.Path]::GetDirectoryName($Request.path) + '\partial' + [IO.Path]::GetExtension($Request.path)
if ($Request.source -match '^https?://') {
    # Only a hash can show that an earlier run's bytes belong to today's file.
    if (-not ($Request.sha256 -or $Request.md5)) { [IO.File]::Delete($partial) }
    $resumed = [IO.File]::Exists($partial)
    Receive-WithRetries $Request.source $partial
    if ($resumed -and (Find-Fault $partial)) { [IO.File]::Delete($partial); Receive-WithRetries $Request.source $partial }
} elseif ([IO.Directory]::Exists($Request.source)) {
    if ($Request.sha256) { throw 'It is a folder, which has no hash. Name a file, or set "allow_unverified".' }
    return $Request.source
} else {
    [IO.File]::Copy($Request.source, $partial, $true)
    [IO.File]::SetAttributes($partial, 'Normal')
}
$fault = Find-Fault $partial
if ($fault) { [IO.File]::Delete($partial); throw $fault }
[IO.File]::Move($partial, $Request.path)
$Request.path
