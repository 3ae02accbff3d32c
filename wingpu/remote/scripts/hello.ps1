param($Request)

$principal = [Security.Principal.WindowsPrincipal]::new([Security.Principal.WindowsIdentity]::GetCurrent())
if (-not $principal.IsInRole([Security.Principal.WindowsBuiltInRole]::Administrator)) {
    throw ('This logon has no administrator rights. Use an administrator; for a local one, ' +
        'set LocalAccountTokenFilterPolicy to 1 on the host.')
}
