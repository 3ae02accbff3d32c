# Uses: state
param($Request)

foreach ($path in $Request.paths) { Assert-Trusted $path }
