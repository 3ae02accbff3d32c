# The folder that holds what wingpu keeps on a host.
# Uses: files
$StateRoot = [IO.Path]::Combine([Environment]::GetFolderPath('CommonApplicationData'), 'wingpu')
$AdminsOnly = 'O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)'
$UsersMayRead = $AdminsOnly + '(A;OICI;0x1200a9;;;BU)'

function Get-StatePath([string]$Relative) {
    [IO.Path]::Combine($StateRoot, $Relative)
}

# Any user may make a folder in ProgramData or C:\, and so could plant what we later run.
function Assert-Trusted([string]$Path) {
    if (-not [IO.Directory]::Exists($Path)) { return }
    # Get-Acl would first load its module, which takes longer than all the reading.
    $security = [Security.AccessControl.DirectorySecurity]::new($Path, 'Owner, Access')
    $owner = $security.GetOwner([Security.Principal.SecurityIdentifier]).Value
    $trusted = 'S-1-5-18', 'S-1-5-32-544', [Security.Principal.WindowsIdentity]::GetCurrent().User.Value
    if ($trusted -notcontains $owner -or (Test-Link $Path)) {
        throw ($Path + ' is a link, or belongs to another account (' + $owner + '), so it cannot be trusted. ' +
            'Check what it holds, then remove it or make Administrators its owner.')
    }
    # Everyone, Interactive, Authenticated Users and Users; the rights to write or append, plain or generic.
    $crowds, $writing = @('S-1-1-0', 'S-1-5-4', 'S-1-5-11', 'S-1-5-32-545'), 0x50000006
    foreach ($rule in $security.GetAccessRules($true, $true, [Security.Principal.SecurityIdentifier])) {
        if ($rule.AccessControlType -eq 'Allow' -and $crowds -contains $rule.IdentityReference.Value -and
            ([int]$rule.FileSystemRights -band $writing)) {
            throw ('Any user may write to ' + $Path + ', so it cannot be trusted. Check what it holds, then run there: ' +
                'icacls . /inheritance:r /remove *S-1-1-0 *S-1-5-4 *S-1-5-11 ' +
                '/grant:r "*S-1-5-32-544:(OI)(CI)F" "*S-1-5-18:(OI)(CI)F" "*S-1-5-32-545:(OI)(CI)RX"')
        }
    }
}

function Set-FolderAccess([string]$Path, [string]$Sddl) {
    $security = [Security.AccessControl.DirectorySecurity]::new()
    $security.SetSecurityDescriptorSddlForm($Sddl, 'Owner, Access')
    Set-Acl -LiteralPath $Path -AclObject $security
}

function New-GuardedFolder([string]$Path, [string]$Sddl) {
    if (-not [IO.Directory]::Exists($Path)) {
        # It gets its name only once it is closed to others, so it is never found half made.
        $temporary = $Path + '.' + [IO.Path]::GetRandomFileName().Substring(0, 8)
        [void][IO.Directory]::CreateDirectory($temporary)
        Set-FolderAccess $temporary $Sddl
        if ([IO.Directory]::GetFileSystemEntries($temporary).Length) { throw ('Someone wrote into ' + $temporary) }
        try { Move-Folder $temporary $Path } catch [IO.IOException] {
            Remove-Tree $temporary
            # Another run may have made it meanwhile.
            if (-not [IO.Directory]::Exists($Path)) { throw }
        }
    }
    Assert-Trusted $Path
}

# Keeps a copy of a file that is about to be replaced. Its name holds its hash, so equal contents share one copy.
function Save-Backup([string]$Path, [string]$Backup) {
    if ([IO.File]::Exists($Backup)) { return }
    New-ParentFolder $Backup
    # File.Copy would bring a read-only attribute along.
    $source = Open-ForReading $Path
    try {
        $copy = [IO.FileStream]::new($Backup + '.wingpu-new', 'Create', 'Write', 'None')
        try { $source.CopyTo($copy); $copy.Flush($true) } finally { $copy.Dispose() }
    } finally {
        $source.Dispose()
    }
    Move-File ($Backup + '.wingpu-new') $Backup
}
