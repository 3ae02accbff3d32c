"""R, its site-wide packages, and the GPU build of MXNet over its CPU package."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wingpu import versions
from wingpu.catalog.plan import Download, MxnetPlan, RPlan
from wingpu.converge import installers, mxnet, placing
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import check_source, fetched, identity
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.errors import HostError
from wingpu.facts.records import Record, is_unfinished, read_record, write_record
from wingpu.probes import host_file
from wingpu.remote import jobs
from wingpu.remote.machine import Machine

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
                yield _Package(target, plan, "mxnet", plan.mxnet.version, plan.mxnet.package)
                yield _Overlay(target, plan.mxnet)

    yield from converge(resources, given(r=r))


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

    def check(self, machine: Machine) -> None:
        check_source(self.plan.download, self.target.project)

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

    def check(self, machine: Machine) -> None:
        if self.download:
            check_source(self.download, self.target.project)

    def apply(self, machine: Machine) -> None:
        install = self.target.r_install(machine)
        assert install
        repository = self.plan.repository or self.target.checked.catalog.index["cran"]
        with (
            fetched(machine, self.download, self.target.project)
            if self.download
            else contextlib.nullcontext("-") as source
        ):
            program = jobs.Program(
                install.rscript,
                ["--vanilla", "install_package.R", rf"{install.root}\library", self.name, source],
                variables={"WINGPU_REPOSITORY": repository},
                files={"install_package.R": host_file("install_package.R")},
            )
            jobs.run(machine, jobs.Job(f"Installing the R package {self.name}", program, mark=f"r-{self.name}"))
        if self.download:
            write_record(machine, f"r-{self.name}", _Source(origin=identity(self.download, self.target.project)))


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

    def check(self, machine: Machine) -> None:
        for download in self._downloads():
            check_source(download, self.target.project)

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
