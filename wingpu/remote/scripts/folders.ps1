param($Request)

$found = foreach ($root in $Request.roots) {
    foreach ($folder in $Request.folders) {
        if ([IO.Directory]::Exists($root + '\' + $folder)) { $root + '\' + $folder }
    }
}
, @($found)
