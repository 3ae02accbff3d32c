"""Visual C++ and R."""

from collections.abc import Sequence
from typing import Any

from wingpu import versions
from wingpu.facts.base import ScriptFact, Value
from wingpu.remote.connector import ScriptCommand
from wingpu.stack.values import word


class Compiler(Value):
    toolset: str
    root: str
    # The folder of the 64-bit cl.exe.
    folder: str
    components: list[str]


class CompilerState(Value):
    compilers: list[Compiler]
    instances: list[str]


class Compilers(ScriptFact[CompilerState]):
    """Each MSVC toolset, newest first, and which of `components` its Visual Studio has."""

    def command(self, components: Sequence[str] = ()) -> ScriptCommand:
        return ScriptCommand("compilers", components=list(map(word, components)))

    @staticmethod
    def parse(answer: Any) -> CompilerState:
        answer["compilers"].sort(key=lambda compiler: versions.numbers(compiler["toolset"]), reverse=True)
        return CompilerState.model_validate(answer)


class RInstall(Value):
    version: str
    root: str
    packages: dict[str, str]

    @property
    def rscript(self) -> str:
        return rf"{self.root}\bin\x64\Rscript.exe"


class RInstalls(ScriptFact[list[RInstall]]):
    """Each R, with the packages of its site-wide library."""

    def command(self) -> ScriptCommand:
        return ScriptCommand("r")

    @staticmethod
    def parse(answer: Any) -> list[RInstall]:
        return [
            RInstall(version=r["version"], root=r["root"], packages={p["name"]: p["version"] for p in r["packages"]})
            for r in answer
        ]
