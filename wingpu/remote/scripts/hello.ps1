param($Request)

$principal = [Security.Principal.WindowsPrincipal]::new([Security.Principal.WindowsIdentity]::GetCurrent())
@{ is_administrator = $principal.IsInRole([Security.Principal.WindowsBuiltInRole]::Administrator); echo = $Request.echo }
