# Windows functions that .NET does not wrap. Add-Type would start a compiler and write to disk.
function New-NativeType {
    $pointer = [IntPtr]
    $functions = @(
        @('kernel32', 'AssignProcessToJobObject', [bool], @($pointer, $pointer)),
        @('kernel32', 'CloseHandle', [bool], @($pointer)),
        @('kernel32', 'CreateFileW', $pointer, @([string], [int], [int], $pointer, [int], [int], $pointer)),
        @('kernel32', 'CreateJobObjectW', $pointer, @($pointer, $pointer)),
        @('kernel32', 'CreateProcessW', [bool],
            @([string], [char[]], $pointer, $pointer, [bool], [int], $pointer, [string], [byte[]], [byte[]])),
        @('kernel32', 'QueryInformationJobObject', [bool], @($pointer, [int], [byte[]], [int], $pointer)),
        @('kernel32', 'SetErrorMode', [int], @([int])),
        @('kernel32', 'SetHandleInformation', [bool], @($pointer, [int], [int])),
        @('kernel32', 'SetStdHandle', [bool], @([int], $pointer)),
        @('kernel32', 'TerminateJobObject', [bool], @($pointer, [int])),
        @('userenv', 'CreateEnvironmentBlock', [bool], @($pointer.MakeByRefType(), $pointer, [bool])),
        @('userenv', 'DestroyEnvironmentBlock', [bool], @($pointer))
    )
    $import = [Runtime.InteropServices.DllImportAttribute]
    $fields = [Reflection.FieldInfo[]]@($import.GetField('SetLastError'), $import.GetField('CharSet'),
        $import.GetField('PreserveSig'))
    $values = [object[]]@($true, [Runtime.InteropServices.CharSet]::Unicode, $true)
    $assembly = [Reflection.Emit.AssemblyBuilder]::DefineDynamicAssembly([Reflection.AssemblyName]::new('Wingpu'), 'Run')
    $type = $assembly.DefineDynamicModule('Wingpu').DefineType('WingpuNative', 'Public, Class')
    foreach ($function in $functions) {
        $method = $type.DefineMethod($function[1], 'Public, Static, PinvokeImpl', $function[2], [Type[]]$function[3])
        $method.SetCustomAttribute([Reflection.Emit.CustomAttributeBuilder]::new(
            $import.GetConstructor([Type[]]@([string])), [object[]]@($function[0] + '.dll'), $fields, $values))
    }
    $type.CreateType()
}
$Native = New-NativeType

# A running process keeps the variables that it started with, so these are built from the registry.
function New-EnvironmentBlock {
    $block = [IntPtr]::Zero
    $identity = [Security.Principal.WindowsIdentity]::GetCurrent()
    if (-not $Native::CreateEnvironmentBlock([ref]$block, $identity.Token, $false)) {
        throw "Windows could not build this account's environment."
    }
    $identity.Dispose()
    $block
}

function Update-OwnEnvironment {
    $block = New-EnvironmentBlock
    $fresh = @{ PSModulePath = $env:PSModulePath }
    $at = $block.ToInt64()
    while ($entry = [Runtime.InteropServices.Marshal]::PtrToStringUni([IntPtr]::new($at))) {
        $at += 2 * ($entry.Length + 1)
        $split = $entry.IndexOf([char]'=')
        if ($split -gt 0 -and $entry.Substring(0, $split) -ne 'PSModulePath') {
            $fresh[$entry.Substring(0, $split)] = $entry.Substring($split + 1)
        }
    }
    [void]$Native::DestroyEnvironmentBlock($block)
    foreach ($name in @([Environment]::GetEnvironmentVariables().psbase.Keys)) {
        if (-not $fresh.ContainsKey($name)) { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }
    }
    foreach ($name in $fresh.psbase.Keys) { [Environment]::SetEnvironmentVariable($name, $fresh[$name]) }
}

# Starts a process that outlives the WinRM shell and holds none of its handles. Returns its id.
function Start-Detached([string]$Program, [string]$Arguments, [string]$Directory) {
    $breakaway = 0x01000000; $noWindow = 0x08000000; $unicodeEnvironment = 0x400
    $startup = [byte[]]::new(32 + 9 * [IntPtr]::Size)
    $startup[0] = $startup.Length
    $information = [byte[]]::new(8 + 2 * [IntPtr]::Size)
    $line = ('"' + $Program + '" ' + $Arguments + [char]0).ToCharArray()
    $block = New-EnvironmentBlock
    try {
        # A job that forbids breakaway refuses the first flag; the work then lasts as long as that job.
        foreach ($flag in $breakaway, 0) {
            $started = $Native::CreateProcessW($Program, $line, [IntPtr]::Zero, [IntPtr]::Zero, $false,
                $flag -bor $noWindow -bor $unicodeEnvironment, $block, $Directory, $startup, $information)
            $code = [Runtime.InteropServices.Marshal]::GetLastWin32Error()
            if ($started) { break }
        }
    } finally {
        [void]$Native::DestroyEnvironmentBlock($block)
    }
    if (-not $started) { throw ('Could not start ' + $Program + ' (Windows error ' + $code + ').') }
    foreach ($offset in 0, [IntPtr]::Size) {
        [void]$Native::CloseHandle([IntPtr]::new([BitConverter]::ToInt32($information, $offset)))
    }
    [BitConverter]::ToInt32($information, 2 * [IntPtr]::Size)
}
