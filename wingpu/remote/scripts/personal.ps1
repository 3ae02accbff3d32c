# Which folders exist in any profile. Each place is a `parent`, with folders `inside` it or, with `in_each`, inside each
# of its folders.
# Uses: profiles
param($Request)

$found = foreach ($root in Get-Profiles) {
    foreach ($place in $Request.places) {
        $parents = $root + '\' + $place.parent
        if (-not [IO.Directory]::Exists($parents)) { continue }
        # A person may close their folders even to administrators.
        if ($place.in_each) { try { $parents = [IO.Directory]::GetDirectories($parents) } catch { continue } }
        foreach ($parent in $parents) {
            foreach ($folder in $place.inside) { if ([IO.Directory]::Exists($parent + '\' + $folder)) { $parent + '\' + $folder } }
        }
    }
}
, @($found)
