"""The Visual C++ compiler, from Visual Studio Build Tools, and its runtime."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wingpu.catalog.plan import Download, MsvcPlan
from wingpu.converge import installers
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.engine.needs import Need, Room
from wingpu.facts import Windows
from wingpu.facts.records import is_unfinished
from wingpu.facts.tools import VisualCppRuntime
from wingpu.model import versions
from wingpu.model.errors import HostError
from wingpu.model.problem import Problem
from wingpu.remote.jobs import LONGEST_SECONDS, JobError, Program
from wingpu.remote.machine import Machine

# From the list of error codes in Visual Studio's documentation.
_EXIT_CODES = {
    1003: "Visual Studio is in use. Close it on the host, and run again.",
    5003: "A download failed. The installer runs as SYSTEM, which must reach Microsoft's servers.",
    5005: 'It did not accept its arguments. Check the "components".',
    5007: "This Windows lacks an update or a .NET Framework that it needs. Run Windows Update there.",
}


@operation("Visual C++")
def installed(version: Any = None) -> Commands:
    """Install the compiler, as SYSTEM. One that is there and fits is used as it is.

    + version: the stack's `msvc`: a year, a toolset such as "14.39", or a table with `components`

    **Example:** `msvc.installed("2022")`
    """
    return converge(lambda t: [_BuildTools(t, t.plan.msvc)] if t.plan.msvc else [], given(msvc=version))


@dataclass(frozen=True)
class _BuildTools(Resource):
    target: Target
    plan: MsvcPlan

    def changes(self, machine: Machine) -> list[Change]:
        resource, expected = f"MSVC {self.plan.product}", f"toolset {versions.show(self.plan.accepts)}"
        if self.target.compiler(machine) is None:
            return [Change(resource, expected, "absent", "is not installed")]
        if is_unfinished(machine, "msvc"):
            return [Change(resource, expected, "unfinished", "its installation did not finish")]
        if missing := self._missing(machine):
            return [Change(resource, ", ".join(missing), "absent", f"lacks {', '.join(missing)}")]
        return []

    def needs(self, machine: Machine) -> Iterator[Need]:
        download = self.plan.download
        if download.file.lower().startswith("visualcppbuildtools"):
            yield Problem(
                f"{download.file} is the installer of 2015, and Microsoft no longer serves the files that it needs.",
                'Take the "source" out of "msvc". wingpu then gets the same toolset from the installer of 2019.',
            )
        yield self.target.fetch(download)
        yield Room("Visual C++", Windows.read(machine).program_files_x86, 6000)
        if self.target.plan.mirror:
            yield Problem(
                "The installer of Visual C++ downloads its parts from Microsoft, which wingpu did not check.",
                "On a host with no internet, install it from an offline layout first.",
                blocks=False,
            )

    def apply(self, machine: Machine) -> None:
        with fetched(machine, self.plan.download, self.target.project) as path:
            try:
                installers.install(
                    machine,
                    f"the installer of MSVC {self.plan.product}",
                    Program(path, self._arguments(machine), as_system=True),
                    mark="msvc",
                    is_done=lambda: self.target.compiler(machine) is not None,
                    seconds=LONGEST_SECONDS,
                )
            except JobError as error:
                if meaning := _EXIT_CODES.get(error.result.exit_code or 0):
                    raise HostError(f"{error}\n  {meaning}") from None
                raise

    def _arguments(self, machine: Machine) -> list[str]:
        compiler, instances = self.target.compiler(machine), self.target.compilers(machine).instances
        ours = [root for root in instances if root.lower().endswith(rf"\{self.plan.folder}\buildtools")]
        root = compiler.root if compiler and compiler.root in instances else next(iter(ours), None)
        added = [word for component in self.plan.components for word in ("--add", component)]
        return [
            *(["modify", "--installPath", root] if root else []),
            "--quiet",
            "--wait",
            "--norestart",
            "--nocache",
            *added,
        ]

    def _missing(self, machine: Machine) -> list[str]:
        compiler = self.target.compiler(machine)
        assert compiler
        return [component for component in self.plan.required if component not in compiler.components]


@dataclass(frozen=True)
class Runtime(Resource):
    """The DLLs that programs built with Visual C++ 2015 or later load."""

    target: Target
    download: Download

    def changes(self, machine: Machine) -> list[Change]:
        is_there = VisualCppRuntime.read(machine)
        return [] if is_there else [Change("MSVC runtime", "installed", "absent", "is not installed")]

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield self.target.fetch(self.download)

    def apply(self, machine: Machine) -> None:
        with fetched(machine, self.download, self.target.project) as path:
            installers.install(
                machine,
                "the installer of the Visual C++ runtime",
                Program(path, ["/install", "/quiet", "/norestart"], as_system=True),
                mark="runtime",
                is_done=lambda: not self.changes(machine),
            )
