# Uses: state
param($Request)

Assert-Trusted $StateRoot
$records = foreach ($path in Get-Files (Get-StatePath 'records') '*.json') {
    @{ name = [IO.Path]::GetFileNameWithoutExtension($path); text = Read-Text $path }
}
$marks = foreach ($path in Get-Files (Get-StatePath 'unfinished')) { [IO.Path]::GetFileName($path) }
@{ records = @($records); unfinished = @($marks) }
