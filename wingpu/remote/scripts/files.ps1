# Uses: filestate
param($Request)

, @(foreach ($file in $Request.files) { Get-FileState $file $file.path $file.root })
