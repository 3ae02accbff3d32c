# The folders of every person's profile, and of the Default profile.
# Uses: registry
function Get-Profiles {
    if (-not $Batch.ContainsKey('profiles')) {
        $list = [Microsoft.Win32.Registry]::LocalMachine.OpenSubKey('SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList')
        try {
            # Local and domain accounts, and Entra ID accounts. Services have other prefixes; a broken profile ends in .bak.
            $paths = foreach ($sid in @($list.GetSubKeyNames()) -match '^S-1-(5-21|12-1)(-\d+)+$') {
                $key = $list.OpenSubKey($sid)
                if ($key) { [string]$key.GetValue('ProfileImagePath'); $key.Dispose() }
            }
            $paths = @($paths) + [string]$list.GetValue('Default')
        } finally {
            $list.Dispose()
        }
        $known = [Collections.Generic.HashSet[string]]::new([StringComparer]::OrdinalIgnoreCase)
        $Batch['profiles'] = @(foreach ($path in $paths) {
            $folder = $path.TrimEnd([char]'\')
            if ([IO.Directory]::Exists($path) -and $known.Add($folder)) { $folder }
        })
    }
    $Batch['profiles']
}
