# Deletes the metadata of half-installed distributions, which pip can neither trust nor uninstall.
# Uses: files
param($Request)

foreach ($folder in Get-Folders ($Request.prefix + '\Lib\site-packages') '*-info') {
    $name = [IO.Path]::GetFileName($folder).Split([char]'-')[0] -replace '[_.]+', '-'
    if ($Request.names -contains $name) { Remove-Tree $folder }
}
