# The hashes of an env's small files, in each conda, and of those that it has under ProgramData.
# Uses: conda, files
param($Request)

$paths = @(foreach ($prefix in Get-EnvFolders $Request.root $Request.name) { foreach ($file in $Request.files) { $prefix + '\' + $file } })
foreach ($file in $Request.shared) { $paths += [Environment]::GetFolderPath('CommonApplicationData') + '\' + $file }
, @(foreach ($path in $paths) { if ([IO.File]::Exists($path)) { $path + '|' + (Get-PathHash $path) } })
