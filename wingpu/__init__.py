"""Provisions and verifies fleets of Windows GPU machines with pyinfra."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wingpu.stack.models import Stack

__all__ = ["Stack"]


def __getattr__(name: str) -> object:
    # Imported on demand, so that `wingpu --help` need not load pydantic.
    if name == "Stack":
        from wingpu.stack.models import Stack

        return Stack
    raise AttributeError(f"module 'wingpu' has no attribute {name!r}")
