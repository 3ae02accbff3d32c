"""conda for all users, and its envs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from wingpu.catalog.plan import CondaPlan
from wingpu.converge import installers
from wingpu.converge.changes import Change, Resource
from wingpu.converge.cudnn import Cudnn
from wingpu.converge.envs import EnvActivation, EnvPackages, EnvPrefix, NoEnv
from wingpu.converge.fetch import fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.engine.needs import Need, Room
from wingpu.facts.records import Record, is_unfinished, read_record, write_record
from wingpu.model import versions
from wingpu.model.errors import HostError
from wingpu.remote.jobs import Program
from wingpu.remote.machine import Machine

_FLAGS = ["/S", "/InstallationType=AllUsers", "/AddToPath=0", "/RegisterPython=0"]


@operation("conda")
def installed(conda: Any = None) -> Commands:
    """Install Miniforge, Miniconda or Anaconda for all users. One that is there and fits is used as it is.

    + conda: the stack's `conda`: a distribution's name, or a table with `version`, `root` or `source`

    **Example:** `conda.installed("miniforge")`
    """

    def resources(target: Target) -> list[Resource]:
        is_needed = target.checked.stack.conda or any(env.present for env in target.plan.envs)
        return [_Conda(target, target.plan.conda)] if target.plan.conda and is_needed else []

    return converge(resources, given(conda=conda))


@operation("conda envs")
def envs(envs: Mapping[str, Any] | None = None, conda: Any = None) -> Commands:
    """Create envs, bring them to their packages, and make activation select their toolkit and cuDNN.

    + envs: the stack's `envs`
    + conda: the stack's `conda`, where the envs are not in the host's usual one

    **Example:** `conda.envs({"torch": {"frameworks": {"torch": "2.11"}}})`
    """

    def resources(target: Target) -> Iterator[Resource]:
        for env in target.plan.envs:
            if not env.present:
                yield NoEnv(target, env)
                continue
            yield EnvPrefix(target, env)
            yield from (Cudnn(target, cudnn) for cudnn in target.plan.cudnns if cudnn.env == env.name)
            yield EnvActivation(target, env)
            yield EnvPackages(target, env)

    return converge(resources, given(envs=envs, conda=conda))


class _Installing(Record):
    root: str


@dataclass(frozen=True)
class _Conda(Resource):
    target: Target
    plan: CondaPlan

    @property
    def name(self) -> str:
        return f"conda-{self.plan.distribution}"

    def changes(self, machine: Machine) -> list[Change]:
        root, found = self.target.conda_install(machine)
        resource, wanted = f"conda in {root}", f"{self.plan.distribution} {self.plan.version}"
        if found is None or found.is_empty:
            return [Change(resource, wanted, "absent", f"{wanted} is not installed")]
        if self._is_half_made(machine):
            return [Change(resource, wanted, "unfinished", "its installation did not finish")]
        remedy = (
            'wingpu does not replace a conda, which holds people\'s envs. Uninstall it, or give "conda" another "root".'
        )
        if not found.works:
            return [
                Change(
                    resource,
                    wanted,
                    "no working conda",
                    "the folder is not empty, and holds no working conda.",
                    remedy=remedy,
                )
            ]
        known = [version for version in (found.version, found.conda_version) if version]
        is_other_version = self.plan.pinned and not any(versions.compare(v, self.plan.version) == 0 for v in known)
        if found.distribution not in (None, self.plan.distribution) or is_other_version:
            actual = f"{found.distribution or 'conda'} {known[0]}"
            return [Change(resource, wanted, actual, f"is {actual}, and the stack names {wanted}.", remedy=remedy)]
        return []

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield self.target.fetch(self.plan.download)
        megabytes = 8000 if self.plan.distribution == "anaconda" else 1000
        yield Room(self.plan.distribution, self.target.conda_install(machine)[0], megabytes)

    def apply(self, machine: Machine) -> None:
        root, found = self.target.conda_install(machine)
        with fetched(machine, self.plan.download, self.target.project) as path:
            if self._is_half_made(machine):
                if found and found.envs:
                    raise HostError(
                        f"The installation in {root} did not finish, and yet it holds envs. "
                        "Move them away, and run again."
                    )
                machine.change("folder", action="remove", path=root)
            # Any user may write under ProgramData, so the folder is closed before the installer fills it.
            machine.change("folder", action="guard", path=root)
            write_record(machine, self.name, _Installing(root=root))
            installers.install(
                machine,
                f"the installer of {self.plan.distribution}",
                Program(path, _FLAGS, last_argument=f"/D={root}"),
                mark=self.name,
                is_done=lambda: bool((now := self.target.conda_install(machine)[1]) and now.works),
                undo=lambda: self._undo(machine, root),
            )
            # Installers from before 2022 give every user write access.
            machine.change("folder", action="close", path=root)

    def _undo(self, machine: Machine, root: str) -> None:
        machine.change("folder", action="remove", path=root)
        write_record(machine, self.name, None)

    def _is_half_made(self, machine: Machine) -> bool:
        started = read_record(machine, self.name, _Installing)
        root = self.target.conda_install(machine)[0]
        return started is not None and started.root.lower() == root.lower() and is_unfinished(machine, self.name)
