"""What a change will need. A resource lists these, and the preflight checks them before a host's first change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from wingpu.artifacts.locks.file import LockedEnv
from wingpu.catalog.plan import Download, EnvPlan
from wingpu.facts.conda import CondaPackage
from wingpu.model.ids import ResourceId
from wingpu.model.problem import Problem
from wingpu.target.target import Target


@dataclass(frozen=True)
class Fetch:
    download: Download
    project: Path
    mirror: str | None

    @classmethod
    def of(cls, target: Target, download: Download) -> Self:
        return cls(download, target.project, target.plan.mirror)


@dataclass(frozen=True)
class Transfer:
    """What a host will download. The preflight finds these, for the plan of a dry run."""

    name: str
    # None where it cannot be known beforehand.
    size: int | None


@dataclass(frozen=True)
class Room:
    purpose: str
    path: str
    megabytes: int
    # More that is needed for a while, and is free again before the next change.
    scratch: int = 0


@dataclass(frozen=True)
class CondaPackages:
    env: EnvPlan
    locked: LockedEnv | None
    mirror: str | None
    conda_root: str
    installed: Mapping[str, CondaPackage]


@dataclass(frozen=True)
class PipPackages:
    env: EnvPlan
    locked: LockedEnv | None
    mirror: str | None
    prefix: str
    installed: Mapping[str, str]


@dataclass(frozen=True)
class RPackages:
    repository: str
    r_version: str
    # Each with the version that the stack names, if it does.
    packages: Mapping[str, str | None]
    # Otherwise R builds a package from source where the repository has no binary.
    binaries_only: bool


@dataclass(frozen=True)
class Scripts:
    """PowerShell must be allowed to run script files, as every job does."""


@dataclass(frozen=True)
class UnsignedCode:
    """Windows must load programs that no vendor has signed, as those of Python and R packages are."""


@dataclass(frozen=True)
class NewProxy:
    """From here on, the run has set these variables. An empty one is removed."""

    variables: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Brings:
    """From here on, the run has installed this."""

    thing: ResourceId


@dataclass(frozen=True)
class Lacks:
    """The host lacks this, so an earlier step must bring it."""

    thing: ResourceId
    remedy: str


Need = (
    Fetch
    | Transfer
    | Room
    | CondaPackages
    | PipPackages
    | RPackages
    | Scripts
    | UnsignedCode
    | NewProxy
    | Brings
    | Lacks
    | Problem
)
