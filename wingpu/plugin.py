"""The connectors that pyinfra finds through entry points."""

from wingpu.adapter.connectors import WinLocalConnector, WinRMConnector

__all__ = ["WinLocalConnector", "WinRMConnector"]
