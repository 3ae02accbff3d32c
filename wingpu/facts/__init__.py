"""What a host is like, as typed values. Each name here works with `host.get_fact` and `pyinfra ... fact`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wingpu.adapter.facts import (
        Compilers,
        CondaEnv,
        CondaInstalls,
        CudaToolkits,
        Files,
        Gpus,
        MachineEnvironment,
        RInstalls,
        Windows,
    )

__all__ = [
    "Compilers",
    "CondaEnv",
    "CondaInstalls",
    "CudaToolkits",
    "Files",
    "Gpus",
    "MachineEnvironment",
    "RInstalls",
    "Windows",
]


def __getattr__(name: str) -> object:
    # The modules of this package hold queries, and know nothing of pyinfra. The adapter makes facts of them.
    if name in __all__:
        return getattr(importlib.import_module("wingpu.adapter.facts"), name)
    raise AttributeError(f"module 'wingpu.facts' has no attribute {name!r}")
