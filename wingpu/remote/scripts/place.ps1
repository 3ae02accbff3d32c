# A job: puts files from archives in place and takes obsolete ones away, all or nothing. Returns their stamps.
# Uses: archive, state
param($Request)

function Expand-Member($File, [string]$Destination) {
    New-ParentFolder $Destination
    if (-not $archives.ContainsKey($File.archive)) { $archives[$File.archive] = Open-Archive $File.archive }
    $source = Open-Member $archives[$File.archive] $File.member
    $target = [IO.FileStream]::new($Destination, 'Create', 'Write', 'None')
    try {
        while (($count = $source.Read($buffer, 0, $buffer.Length)) -gt 0 -and $target.Length -le $File.size) {
            $target.Write($buffer, 0, $count)
        }
        if ($target.Length -ne $File.size) { throw ($File.member + ' is not of the size that its archive states.') }
    } finally {
        $target.Dispose()
        $source.Dispose()
    }
}

# Windows lets a loaded DLL be renamed, but not opened for writing.
function Assert-Unused([string]$Path) {
    [IO.File]::SetAttributes($Path, 'Normal')
    try { Invoke-Patiently { [IO.FileStream]::new($Path, 'Open', 'ReadWrite', 'None').Dispose() } }
    catch { throw ($Path + ' is in use by a running program, so nothing was changed. Run again when it has ended.') }
}

function Get-HashIfThere([string]$Path) {
    if ([IO.File]::Exists($Path)) { Get-PathHash $Path } else { $null }
}

$archives = @{}
$buffer = [byte[]]::new(1MB)
$moves = [Collections.Generic.Stack[object]]::new()
try {
    $arriving = @(foreach ($file in $Request.files) {
        $hash = Get-HashIfThere $file.path
        if ($hash -eq $file.sha256) { continue }
        if ($hash -ne $file.before) { throw ('Another program changed ' + $file.path + ' just now. Run again.') }
        Expand-Member $file ($file.path + '.wingpu-new')
        if ((Get-PathHash ($file.path + '.wingpu-new')) -ne $file.sha256) { throw ($file.member + ' changed while it was being read.') }
        $file
    })
    $replaced = @($arriving | Where-Object { $_.before })
    $obsolete = @($Request.obsolete | Where-Object { (Get-HashIfThere $_.path) -eq $_.sha256 })
    foreach ($file in $replaced + $obsolete) { Assert-Unused $file.path }
    foreach ($file in $replaced) { if ($file.backup) { Save-Backup $file.path $file.backup } }
    $returning = @($obsolete | Where-Object { [IO.File]::Exists($_.backup) })
    foreach ($file in $returning) { [IO.File]::Copy($file.backup, $file.path + '.wingpu-new', $true) }

    foreach ($file in $replaced + $obsolete) {
        Remove-File ($file.path + '.wingpu-old')
        Move-File $file.path ($file.path + '.wingpu-old')
        $moves.Push(@(($file.path + '.wingpu-old'), $file.path))
    }
    foreach ($file in $arriving + $returning) {
        Move-File ($file.path + '.wingpu-new') $file.path
        $moves.Push(@($file.path, ($file.path + '.wingpu-new')))
    }
    $moves.Clear()
    # These may also be what a job left that was cut off.
    foreach ($file in @($Request.files) + $obsolete) {
        if ([IO.File]::Exists($file.path + '.wingpu-old')) { Remove-File ($file.path + '.wingpu-old') }
    }
} finally {
    foreach ($move in $moves) { Move-File $move[0] $move[1] }
    foreach ($file in @($Request.files) + @($Request.obsolete)) {
        if ([IO.File]::Exists($file.path + '.wingpu-new')) { Remove-File ($file.path + '.wingpu-new') }
    }
    foreach ($archive in $archives.psbase.Values) { Close-Archive $archive }
}
, @(foreach ($file in $Request.files) { Get-Stamp $file.path })
