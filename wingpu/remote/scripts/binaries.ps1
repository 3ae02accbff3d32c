# Reads the tables of binaries. It starts a compiler, so it serves only to explain a failure.
param($Request)

if (-not ('WingpuBinary' -as [type])) { Add-Type -TypeDefinition $Request.source }
, @(foreach ($path in $Request.paths) { [WingpuBinary]::Read($path) })
