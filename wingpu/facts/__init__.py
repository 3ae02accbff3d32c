"""What a host is like, as typed values. Each fact works with `host.get_fact` and `pyinfra ... fact`."""

from wingpu.facts.conda import CondaEnv, CondaInstalls
from wingpu.facts.cuda import CudaToolkits
from wingpu.facts.files import Files
from wingpu.facts.gpus import Gpus
from wingpu.facts.tools import Compilers, RInstalls
from wingpu.facts.windows import MachineEnvironment, Windows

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
