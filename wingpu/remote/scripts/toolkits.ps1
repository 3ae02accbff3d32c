# Uses: files, toolkits
param($Request)

$toolkits = foreach ($found in Get-ToolkitPlaces) {
    $place = @{ name = $found.name; root = $found.root }
    $paths = foreach ($pattern in 'bin|*.dll', 'bin|nvcc.exe', 'bin\x64|*.dll', 'include|cuda.h') {
        Get-Files ($place.root + '\' + $pattern.Split([char]'|')[0]) $pattern.Split([char]'|')[1]
    }
    $place.files = @(foreach ($path in $paths) { $path.Substring($place.root.Length + 1) + '|' + [IO.FileInfo]::new($path).Length })
    $headers = foreach ($path in ($place.root + '\include\cudnn.h'), ($place.root + '\include\cudnn_version.h')) {
        if ([IO.File]::Exists($path)) { [regex]::Matches((Read-Text $path), '#define\s+CUDNN_[A-Z]+\s+\d+') }
    }
    $place.cudnn_macros = @($headers) -join "`n"
    $place
}
, @($toolkits)
