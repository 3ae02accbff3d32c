# Written by wingpu.
if ($env:WINGPU_PATH) { $env:PATH = $env:WINGPU_PATH + ';' + $env:PATH }
