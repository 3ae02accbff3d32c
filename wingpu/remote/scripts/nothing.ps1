# For a request that only brings the ledger.
param($Request)
