"""What the request loop needs from a transport: one process at a time, with its streams."""

from dataclasses import dataclass
from typing import Protocol

from wingpu.errors import HostError


class ConnectionLostError(HostError):
    """The link or the remote process went away. A new one may work."""


@dataclass(frozen=True)
class Output:
    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int | None = None


class Channel(Protocol):
    def start(self, program: str, arguments: list[str]) -> None:
        """Start a process, ending the one before it."""

    def send(self, data: bytes, *, end: bool = False) -> None:
        """Write to its standard input."""

    def receive(self) -> Output:
        """Wait a few seconds for output. The exit code is set once the process has ended."""

    def close(self) -> None:
        """End the process and free what the host holds for us. Never raises."""
