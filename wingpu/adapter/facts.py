"""The queries that are public, as pyinfra's facts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pyinfra.api import FactBase

from wingpu.adapter.connector import ScriptCommand
from wingpu.facts import conda, cuda, files, gpus, tools, windows

T = TypeVar("T")


class _Fact(FactBase[T]):
    abstract = True

    def __init_subclass__(cls, module: str = "") -> None:
        super().__init_subclass__()
        # `pyinfra ... fact` prints this, as a key of its JSON.
        cls.name = f"wingpu.facts.{module}.{cls.__name__}"

    @staticmethod
    def parse(answer: Any) -> T:
        raise NotImplementedError

    def process(self, output: list[str]) -> T:
        return self.parse(json.loads(output[0]))


class Windows(_Fact[windows.WindowsState], module="windows"):
    """The version of Windows, its folders, profiles, free disk and pending reboot."""

    parse = staticmethod(windows.parse_windows)

    def command(self) -> ScriptCommand:
        return ScriptCommand(windows.WINDOWS)


class MachineEnvironment(_Fact[dict[str, windows.Variable]], module="windows"):
    """The machine's variables as the registry stores them, by upper-case name."""

    parse = staticmethod(windows.parse_variables)

    def command(self) -> ScriptCommand:
        return ScriptCommand(windows.VARIABLES)


class Gpus(_Fact[gpus.GpuState], module="gpus"):
    """The NVIDIA cards and their driver."""

    parse = staticmethod(gpus.parse_gpus)

    def command(self) -> ScriptCommand:
        return ScriptCommand(gpus.GPUS)


class CudaToolkits(_Fact[dict[str, cuda.Toolkit]], module="cuda"):
    """The toolkits by version."""

    parse = staticmethod(cuda.parse_toolkits)

    def command(self) -> ScriptCommand:
        return ScriptCommand(cuda.TOOLKITS)


class Compilers(_Fact[tools.CompilerState], module="tools"):
    """Each MSVC toolset, newest first, and which of `components` its Visual Studio has."""

    parse = staticmethod(tools.parse_compilers)

    def command(self, components: Sequence[str] = ()) -> ScriptCommand:
        return ScriptCommand(tools.compilers(tuple(components)))


class RInstalls(_Fact[list[tools.RInstall]], module="tools"):
    """Each R, with the packages of its site-wide library."""

    parse = staticmethod(tools.parse_r)

    def command(self) -> ScriptCommand:
        return ScriptCommand(tools.R_INSTALLS)


class CondaInstalls(_Fact[list[conda.CondaInstall]], module="conda"):
    """The installations for all users, and whatever is at `root`."""

    parse = staticmethod(conda.parse_installs)

    def command(self, root: str | None = None) -> ScriptCommand:
        return ScriptCommand(conda.conda_installs(root))


class CondaEnv(_Fact[conda.EnvState], module="conda"):
    """The packages of the env in the folder `prefix`."""

    @staticmethod
    def parse(answer: Any) -> conda.EnvState:
        return conda.parse_env(answer[0])

    def command(self, prefix: str) -> ScriptCommand:
        return ScriptCommand(conda.env_at(prefix))


class Files(_Fact[list[files.FileState]], module="files"):
    """The state of each path, in order."""

    parse = staticmethod(files.parse_states)

    def command(self, paths: str | Sequence[str | Mapping[str, object]]) -> ScriptCommand:
        return ScriptCommand(files.file_states([paths] if isinstance(paths, str) else paths))
