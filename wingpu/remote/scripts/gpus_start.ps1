# Starts nvidia-smi for gpus.ps1, later in this batch. Only its answer shows which fields a driver knows.
# Uses: nvidia
param($Request)

foreach ($program in Find-NvidiaSmi) {
    foreach ($fields in $Request.queries) { $Batch[$program + $fields] = Start-NvidiaQuery $program $fields }
    break
}
