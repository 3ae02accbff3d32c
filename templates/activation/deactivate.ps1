# Written by wingpu.
if ($env:WINGPU_PATH) {
    $env:PATH = [regex]::new([regex]::Escape($env:WINGPU_PATH + ';')).Replace($env:PATH, '', 1)
}
