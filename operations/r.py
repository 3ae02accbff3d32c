"""R, its site-wide packages, and the GPU build of MXNet over its CPU package."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wingpu.artifacts import rpackages
from wingpu.artifacts.places import identity
from wingpu.catalog.plan import Download, MxnetPlan, RPlan
from wingpu.converge import installers, mxnet, placing
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.engine.needs import Need, RPackages, UnsignedCode
from wingpu.facts.records import Record, is_unfinished, read_record, write_record
from wingpu.model import versions
from wingpu.model.errors import HostError
from wingpu.probes import host_file
from wingpu.remote import jobs
from wingpu.remote.machine import Machine

from .msvc import Runtime

_FLAGS = ["/VERYSILENT", "/SUPPRESSMSGBOXES", "/NORESTART", "/COMPONENTS=main,x64", r"/LOG={work}\setup.log"]


@operation("R")
def installed(r: Any = None) -> Commands:
    """Install R, packages in its own library, and MXNet's GPU build.

    + r: the stack's `r`: a version, or a table with `packages`, `repository` or `mxnet`

    **Example:** `r.installed({"version": "4.4.3", "packages": ["jsonlite"]})`
    """

    def resources(target: Target) -> Iterator[Resource]:
        if plan := target.plan.r:
            yield _R(target, plan)
            for package, download in plan.packages:
                yield _Package(target, plan, package.name, package.version, download)
            if plan.mxnet:
                yield Runtime(target, plan.mxnet.runtime)
                yield _Package(target, plan, "mxnet", plan.mxnet.version, plan.mxnet.package)
                yield _Overlay(target, plan.mxnet)

    return converge(resources, given(r=r))


@dataclass(frozen=True)
class _R(Resource):
    target: Target
    plan: RPlan

    def changes(self, machine: Machine) -> list[Change]:
        if self.target.r_install(machine) is None:
            return [Change("R", self.plan.version, "absent", f"{self.plan.version} is not installed")]
        if is_unfinished(machine, "r"):
            return [Change("R", self.plan.version, "unfinished", "its installation did not finish")]
        return []

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield UnsignedCode()
        yield self.target.fetch(self.plan.download)

    def apply(self, machine: Machine) -> None:
        with fetched(machine, self.plan.download, self.target.project) as path:
            title = f"the installer of R {self.plan.version}"
            installers.install(
                machine,
                title,
                jobs.Program(path, _FLAGS),
                mark="r",
                is_done=lambda: bool(self.target.r_install(machine)),
            )


class _Source(Record):
    origin: str


@dataclass(frozen=True)
class _Package(Resource):
    target: Target
    plan: RPlan
    name: str
    version: str | None
    download: Download | None

    def changes(self, machine: Machine) -> list[Change]:
        if own := self._own_changes(machine):
            return own
        lacking = ", ".join(self._lacking_imports(machine))
        return (
            [Change(f"R package {self.name}", "loadable", f"without {lacking}", f"cannot load without {lacking}")]
            if lacking
            else []
        )

    def _own_changes(self, machine: Machine) -> list[Change]:
        install, resource = self.target.r_install(machine), f"R package {self.name}"
        found = install.packages.get(self.name) if install else None
        if found is None or is_unfinished(machine, f"r-{self.name}"):
            return [Change(resource, self.version or "installed", "absent", "is not installed")]
        if self.version and not versions.matches(found.replace("-", "."), self.version.replace("-", ".")):
            return [Change(resource, self.version, found, f"is {found}, and should be {self.version}")]
        source = read_record(machine, f"r-{self.name}", _Source)
        if source and self.download and source.origin != identity(self.download, self.target.project):
            return [Change(resource, self.download.file, found, "came from another file than the stack names")]
        return []

    def _lacking_imports(self, machine: Machine) -> list[str]:
        """What it imports, directly or not, that is neither installed nor a package of the stack's own."""
        install = self.target.r_install(machine)
        names = [self.name]
        for name in names:
            names += [other for other in (install.needs.get(name, ()) if install else ()) if other not in names]
        return self._not_provided(machine, names[1:])

    def _not_provided(self, machine: Machine, names: list[str]) -> list[str]:
        install = self.target.r_install(machine)
        provided = {package.name for package, _ in self.plan.packages}
        provided |= set(install.packages) if install else rpackages.SHIPPED_WITH_R
        return [name for name in names if name not in provided]

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield UnsignedCode()
        if not self._own_changes(machine):
            names = self._lacking_imports(machine)
        elif self.download:
            yield self.target.fetch(self.download)
            names = self._not_provided(machine, rpackages.imports_of(self.download, self.target.project))
        else:
            names = [self.name]
        if names:
            yield RPackages(self.plan.repository, self.plan.version, names, self.plan.binaries_only)

    def apply(self, machine: Machine) -> None:
        if self._own_changes(machine) and self.download:
            with fetched(machine, self.download, self.target.project) as path:
                self._install(machine, self.name, path)
            write_record(machine, f"r-{self.name}", _Source(origin=identity(self.download, self.target.project)))
        elif self._own_changes(machine):
            self._install(machine, self.name, "-")
        # R brings the imports of a package from a repository, but not those of one from a file.
        for name in self._lacking_imports(machine):
            if name in self._lacking_imports(machine):
                self._install(machine, name, "-")

    def _install(self, machine: Machine, name: str, source: str) -> None:
        install = self.target.r_install(machine)
        assert install
        program = jobs.Program(
            install.rscript,
            ["--vanilla", "install_package.R", rf"{install.root}\library", name, source],
            variables={
                "WINGPU_REPOSITORY": self.plan.repository,
                "WINGPU_PACKAGE_TYPE": "win.binary" if self.plan.binaries_only else None,
            },
            files={"install_package.R": host_file("install_package.R")},
        )
        jobs.run(machine, jobs.Job(f"Installing the R package {name}", program, mark=f"r-{name}"))


@dataclass(frozen=True)
class _Overlay(Resource):
    target: Target
    plan: MxnetPlan

    def changes(self, machine: Machine) -> list[Change]:
        placed, resource = read_record(machine, mxnet.RECORD, placing.Placed), "MXNet GPU build"
        folder = mxnet.package_folder(machine, self.target)
        if folder is None or placed is None or not placed.files[0].path.startswith(folder):
            return [Change(resource, "in place", "absent", "is not in the R package")]
        if placed.origin != self._origin():
            return [Change(resource, "in place", "another build", "came from other archives than the stack names")]
        if damage := placing.damage(machine, placed, self.target.deep):
            actual = f"{len(damage)} of {len(placed.files)} files missing or changed"
            return [Change(resource, "in place", actual, "is lost, as when the R package is reinstalled")]
        return []

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield UnsignedCode()
        yield from map(self.target.fetch, self._downloads())

    def apply(self, machine: Machine) -> None:
        folder = mxnet.package_folder(machine, self.target)
        if folder is None:
            raise HostError('The source of "mxnet" did not install an R package named mxnet. Check its "package".')
        with contextlib.ExitStack() as cleanup:
            archives = [cleanup.enter_context(fetched(machine, d, self.target.project)) for d in self._downloads()]
            files = mxnet.overlay(machine, self.plan, archives)
            placing.place(
                machine,
                "MXNet's GPU build",
                mxnet.RECORD,
                {rf"{folder}\{path}": m for path, m in files.items()},
                "",
                self._origin(),
            )

    def _downloads(self) -> list[Download]:
        return [*self.plan.archives, *([self.plan.cudnn.download] if self.plan.cudnn else [])]

    def _origin(self) -> str:
        return " ".join(identity(download, self.target.project)[:16] for download in self._downloads())
