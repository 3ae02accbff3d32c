<#
.SYNOPSIS
Prepares this PC for wingpu. Run it once, as an administrator, in Windows PowerShell 5.1.

.DESCRIPTION
Starts WinRM with encrypted messages only, and lets the control machine through the firewall.
It works in a workgroup or a domain, and on Home editions. Running it again is harmless.

.PARAMETER From
The addresses that may connect, such as 192.0.2.10,192.0.2.11 or 192.0.2.0/24.

.PARAMETER Https
Also listen on 5986, with the certificate of -Thumbprint or, on Windows 10 and later, a new self-signed one.

.PARAMETER ShowOnly
List the steps, and change nothing.
#>
#Requires -Version 5.1
param(
    [ValidatePattern('^(LocalSubnet|[0-9A-Fa-f.:/,-]+)$')][string[]]$From = 'LocalSubnet',
    [switch]$Https,
    [ValidatePattern('^[0-9A-Fa-f]{40}$')][string]$Thumbprint,
    [switch]$ShowOnly
)
Set-StrictMode -Version 2
$ErrorActionPreference = 'Stop'

function Invoke-Step([string]$Title, [scriptblock]$Work) {
    $Title
    if (-not $ShowOnly) { & $Work }
}

function Open-Port([int]$Port) {
    # netsh is on every edition since Windows 7, and these arguments are the same in every language.
    $name = 'name=wingpu-winrm-' + $Port
    $null = & netsh.exe advfirewall firewall delete rule $name
    $null = & netsh.exe advfirewall firewall add rule $name dir=in action=allow protocol=TCP ('localport=' + $Port) ('remoteip=' + ($From -join ','))
    if ($LASTEXITCODE) { throw ('The firewall refused the rule for port ' + $Port + '. Check -From.') }
}

function Get-Listeners([string]$Transport) {
    Get-ChildItem -Path WSMan:\localhost\Listener | Where-Object { $_.Keys -contains ('Transport=' + $Transport) }
}

$principal = [Security.Principal.WindowsPrincipal]::new([Security.Principal.WindowsIdentity]::GetCurrent())
if (-not $principal.IsInRole([Security.Principal.WindowsBuiltInRole]::Administrator)) {
    throw 'Start PowerShell with "Run as administrator", and run this again.'
}
$build = [int][Microsoft.Win32.Registry]::GetValue('HKEY_LOCAL_MACHINE\SOFTWARE\Microsoft\Windows NT\CurrentVersion', 'CurrentBuildNumber', '0')
if ($Https -and -not $Thumbprint -and $build -lt 10240) { throw 'Before Windows 10, -Https needs the -Thumbprint of a certificate.' }
$domain = [Net.NetworkInformation.IPGlobalProperties]::GetIPGlobalProperties().DomainName
$isDomainAccount = $env:USERDNSDOMAIN -and $env:USERDOMAIN -ne $env:COMPUTERNAME

Invoke-Step 'Start WinRM, now and at each boot' {
    Set-Service -Name WinRM -StartupType Automatic -Status Running
    # Enable-PSRemoting would open the firewall to everyone.
    if (-not (Get-Listeners 'HTTP')) { $null = New-Item -Path WSMan:\localhost\Listener -Transport HTTP -Address * -Force }
}
Invoke-Step 'Refuse unencrypted messages and Basic logons' {
    # Windows refuses to write these on a public network, even to turn them off, and off is the default.
    foreach ($setting in 'AllowUnencrypted', 'Auth\Basic') {
        $path = 'WSMan:\localhost\Service\' + $setting
        if ((Get-Item -Path $path).Value -ne 'false') { Set-Item -Path $path -Value $false }
    }
}
if ($isDomainAccount) {
    'Leave local accounts without remote administrator rights: use a domain account'
} else {
    Invoke-Step 'Give local administrators their full rights over the network' {
        $policies = 'HKEY_LOCAL_MACHINE\SOFTWARE\Microsoft\Windows\CurrentVersion\Policies\System'
        [Microsoft.Win32.Registry]::SetValue($policies, 'LocalAccountTokenFilterPolicy', 1)
    }
}
if ($build -lt 10240) {
    Invoke-Step 'Raise the memory and process quotas of a shell' {
        foreach ($quota in @('MaxMemoryPerShellMB', 4096), @('MaxProcessesPerShell', 100)) {
            $path = 'WSMan:\localhost\Shell\' + $quota[0]
            if ([long](Get-Item -Path $path).Value -lt $quota[1]) { Set-Item -Path $path -Value $quota[1] }
        }
    }
}
Invoke-Step ('Open port 5985 to ' + ($From -join ', ')) { Open-Port 5985 }
if ($Https) {
    Invoke-Step 'Listen for HTTPS, and save the certificate in this folder' {
        if (Get-Listeners 'HTTPS') { 'An HTTPS listener exists already, and stays as it is.'; return }
        $names = @($env:COMPUTERNAME) + @($domain | Where-Object { $_ } | ForEach-Object { $env:COMPUTERNAME + '.' + $_ })
        if ($Thumbprint) { $certificate = Get-Item -Path ('Cert:\LocalMachine\My\' + $Thumbprint) }
        else { $certificate = New-SelfSignedCertificate -DnsName $names -CertStoreLocation Cert:\LocalMachine\My -NotAfter ([DateTime]::Now.AddYears(5)) }
        $null = New-Item -Path WSMan:\localhost\Listener -Transport HTTPS -Address * -CertificateThumbPrint $certificate.Thumbprint -Force
        $pem = '-----BEGIN CERTIFICATE-----', [Convert]::ToBase64String($certificate.RawData, 'InsertLineBreaks'), '-----END CERTIFICATE-----'
        [IO.File]::WriteAllLines($PWD.ProviderPath + '\' + $env:COMPUTERNAME + '.pem', [string[]]$pem)
    }
    Invoke-Step ('Open port 5986 to ' + ($From -join ', ')) { Open-Port 5986 }
}
