"""One copy of cuDNN, in a toolkit or in an env."""

import ntpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from wingpu.artifacts.places import identity
from wingpu.catalog.downloads import unusable
from wingpu.catalog.plan import CudnnPlan
from wingpu.converge import placing
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import fetched
from wingpu.converge.placing import Member, Placed
from wingpu.converge.target import Target
from wingpu.engine.needs import Need
from wingpu.facts import CudaToolkits
from wingpu.facts.cuda import cudnn_version
from wingpu.facts.records import read_record
from wingpu.model import versions
from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine

HEADERS = r"cudnn(_version)?\.h$"
_KINDS = {"dll": r"(cudnn.*|zlibwapi)\.dll", "include": r"cudnn.*\.h", r"lib\x64": r"cudnn.*\.lib"}


def record_name(plan: CudnnPlan) -> str:
    return f"cudnn-env-{plan.env}" if plan.env else f"cudnn-{plan.cuda}"


def main_dll(plan: CudnnPlan) -> str:
    return f"cudnn64_{versions.numbers(plan.version)[0]}.dll"


def sort_members(members: list[Member], plan: CudnnPlan) -> dict[str, list[Member]]:
    """cuDNN's files by kind, whatever folders the archive has them in. Raises if it is another cuDNN."""
    chosen: dict[str, dict[str, Member]] = {kind: {} for kind in _KINDS}
    for member in sorted(members, key=lambda member: _closeness(member, plan.cuda)):
        for kind, pattern in _KINDS.items():
            if re.fullmatch(pattern, member.parts[-1], re.IGNORECASE):
                chosen[kind][member.parts[-1].lower()] = member
    stated = cudnn_version("\n".join(member.text for member in chosen["include"].values()))
    if main_dll(plan) not in chosen["dll"] or (stated and versions.compare(stated, plan.version)):
        holds = f"cuDNN {stated}" if stated else ", ".join(chosen["dll"]) or "no cuDNN for Windows"
        raise HostError(
            f'{plan.download.file} holds {holds}, not cuDNN {plan.version}. Correct the "version" or the "source".'
        )
    return {kind: list(found.values()) for kind, found in chosen.items()}


def _closeness(member: Member, cuda: str) -> int:
    r"""NVIDIA's own installer keeps a build for each CUDA, as in bin\12.6."""
    named = [part for part in member.parts[:-1] if re.fullmatch(r"\d+\.\d+", part)]
    return 1 if not named else 2 if versions.numbers(named[-1])[0] == versions.numbers(cuda)[0] else 0


@dataclass(frozen=True)
class Cudnn(Resource):
    target: Target
    plan: CudnnPlan

    @property
    def resource(self) -> str:
        return f'cuDNN of env "{self.plan.env}"' if self.plan.env else f"cuDNN in CUDA {self.plan.cuda}"

    def changes(self, machine: Machine) -> list[Change]:
        wanted = self.plan.version
        placed = read_record(machine, record_name(self.plan), Placed)
        root = self.target.cudnn_root(machine, self.plan).lower()
        if placed is None or not all(file.path.lower().startswith(root) for file in placed.files):
            return self._without_record(machine)
        if versions.compare(placed.version, wanted) or placed.origin != identity(
            self.plan.download, self.target.project
        ):
            return [
                Change(
                    self.resource,
                    wanted,
                    placed.version,
                    f"is {placed.version}, and the stack names another file, of {wanted}",
                )
            ]
        damage = [
            f"{ntpath.basename(path)} is {how}"
            for path, how in placing.damage(machine, placed, self.target.deep).items()
        ]
        return [Change(self.resource, wanted, ", ".join(damage), ", ".join(damage))] if damage else []

    def _without_record(self, machine: Machine) -> list[Change]:
        wanted = self.plan.version
        toolkit = None if self.plan.env else CudaToolkits.read(machine).get(self.plan.cuda)
        if toolkit is None or not toolkit.find("cudnn64_*.dll"):
            return [Change(self.resource, wanted, "absent", f"{wanted} is not installed")]
        actual = toolkit.cudnn or ntpath.basename(toolkit.find("cudnn64_*.dll")[0])
        if not toolkit.cudnn or versions.compare(toolkit.cudnn, wanted) or not toolkit.find(main_dll(self.plan)):
            return [Change(self.resource, wanted, actual, f"is {actual}, and should be {wanted}")]
        # It was copied in by hand. With no archive to compare it with, its header has to do.
        if unusable(self.plan.download):
            return []
        return [Change(self.resource, wanted, f"{actual}, unchecked", "has not yet been compared with its archive")]

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield self.target.fetch(self.plan.download)

    def apply(self, machine: Machine) -> None:
        plan, target = self.plan, self.target
        if not plan.env and plan.cuda not in CudaToolkits.read(machine):
            raise HostError(f"cuDNN goes into CUDA {plan.cuda}, which is not installed. Run cuda.toolkit first.")
        root, dlls = target.cudnn_root(machine, plan), target.cudnn_dlls(machine, plan)
        with fetched(machine, plan.download, target.project) as archive:
            files = {
                ntpath.join(dlls if kind == "dll" else rf"{root}\{kind}", member.parts[-1]): member
                for kind, members in sort_members(placing.members(machine, archive, HEADERS), plan).items()
                for member in members
            }
            origin = identity(plan.download, target.project)
            placing.place(machine, f"cuDNN {plan.version}", record_name(plan), files, plan.version, origin)


class NoCudnn(Cudnn):
    def changes(self, machine: Machine) -> list[Change]:
        placed = read_record(machine, record_name(self.plan), Placed)
        if placed:
            return [Change(self.resource, "absent", placed.version, "is installed, and is not wanted")]
        toolkit = None if self.plan.env else CudaToolkits.read(machine).get(self.plan.cuda)
        dlls = ", ".join(map(ntpath.basename, toolkit.find("cudnn64_*.dll"))) if toolkit else ""
        remedy = "wingpu did not place it, so it stays. Delete it by hand, or take it out of the stack."
        return [Change(self.resource, "absent", dlls, f"has {dlls}, and is not wanted.", remedy=remedy)] if dlls else []

    def needs(self, machine: Machine) -> Iterator[Need]:
        yield from ()

    def apply(self, machine: Machine) -> None:
        placing.remove(machine, record_name(self.plan))
