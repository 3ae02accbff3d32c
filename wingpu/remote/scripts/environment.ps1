# Uses: registry
param($Request)

, @(Get-RawValues $EnvironmentKey)
