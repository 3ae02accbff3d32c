"""Visual C++ 2015 Build Tools, and Visual Studio Build Tools from 2017 on."""

from dataclasses import dataclass
from typing import Any

from wingpu import versions
from wingpu.catalog.plan import MsvcPlan
from wingpu.converge import installers
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import check_disk, check_source, fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.facts import Compilers, Files, Windows
from wingpu.facts.records import Record, is_unfinished, read_record, write_record
from wingpu.remote.jobs import LONGEST_SECONDS, Program
from wingpu.remote.machine import Machine

_ATL = "VisualCppBuildTools_ATLMFC_SDK"


@operation("Visual C++")
def installed(version: Any = None) -> Commands:
    """Install the compiler, as SYSTEM. One that is there and fits is used as it is.

    + version: the stack's `msvc`: a year, a toolset such as "14.39", or a table with `components`

    **Example:** `msvc.installed("2022")`
    """
    yield from converge(lambda t: [_BuildTools(t, t.plan.msvc)] if t.plan.msvc else [], given(msvc=version))


class _Items(Record):
    """The 2015 installer has no way to list its items, so we note those that we asked for."""

    components: list[str] = []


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

    def check(self, machine: Machine) -> None:
        check_source(self.plan.download, self.target.project)
        check_disk(machine, Windows.read(machine).program_files_x86, 6000, "Visual C++")

    def apply(self, machine: Machine) -> None:
        with fetched(machine, self.plan.download, self.target.project) as path:
            installers.install(
                machine,
                f"the installer of MSVC {self.plan.product}",
                Program(path, self._arguments(machine), as_system=True),
                mark="msvc",
                is_done=lambda: self.target.compiler(machine) is not None,
                seconds=LONGEST_SECONDS,
            )
        if self.plan.product == "2015":
            earlier = read_record(machine, "msvc-2015", _Items) or _Items()
            write_record(machine, "msvc-2015", _Items(components=sorted({*earlier.components, *self.plan.components})))

    def _arguments(self, machine: Machine) -> list[str]:
        if self.plan.product == "2015":
            return ["/Quiet", "/NoRestart", "/InstallSelectableItems", ";".join(self.plan.components)]
        compiler = self.target.compiler(machine)
        instances = Compilers.read(machine, self.plan.components).instances
        ours = [root for root in instances if root.lower().endswith(rf"\{self.plan.product}\buildtools")]
        root = compiler.root if compiler else next(iter(ours), None)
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
        """The components that the stack names and the compiler lacks."""
        compiler, named = self.target.compiler(machine), self.target.checked.stack.msvc
        assert compiler
        wanted = named.components if named else []
        if self.plan.product != "2015":
            return [component for component in wanted if component not in compiler.components]
        noted = set((read_record(machine, "msvc-2015", _Items) or _Items()).components) - {_ATL}
        if (
            _ATL in wanted
            and Files.read(machine, [compiler.root.rstrip("\\") + r"\atlmfc\include\atlbase.h"])[0].exists
        ):
            noted.add(_ATL)
        return [component for component in wanted if component not in noted]
