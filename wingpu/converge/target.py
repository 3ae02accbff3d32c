"""A host's plan, and where on that host the plan's things are or will be."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wingpu.artifacts.requirements import is_still_open
from wingpu.catalog.candidates import cuda_facts
from wingpu.catalog.choose import uses_gpu
from wingpu.catalog.models import Catalog
from wingpu.catalog.plan import Card, CudnnPlan, Download, EnvPlan, Hardware, Plan
from wingpu.catalog.tools import conda_distribution
from wingpu.converge.packages import EnvNote
from wingpu.converge.stacks import Checked
from wingpu.engine.needs import Fetch
from wingpu.facts import Compilers, CondaEnv, CondaInstalls, CudaToolkits, Gpus, MachineEnvironment, RInstalls, Windows
from wingpu.facts.conda import CondaInstall
from wingpu.facts.records import Records, parse_record
from wingpu.facts.tools import Compiler, CompilerState, RInstall
from wingpu.model import versions
from wingpu.model.errors import HostError, MismatchError
from wingpu.remote.machine import Machine, Query
from wingpu.remote.session import Request
from wingpu.stack.models import Conda


@dataclass(frozen=True)
class Target:
    checked: Checked
    plan: Plan
    # Hash every file afresh, and trust no stamp.
    deep: bool = False

    @property
    def project(self) -> Path:
        return self.checked.project

    def fetch(self, download: Download) -> Fetch:
        return Fetch(download, self.project, self.plan.mirror)

    def toolkit_root(self, machine: Machine, version: str) -> str:
        found = CudaToolkits.read(machine).get(version)
        return (
            found.root
            if found
            else rf"{Windows.read(machine).program_files}\NVIDIA GPU Computing Toolkit\CUDA\v{version}"
        )

    def toolkit_path(self, machine: Machine, version: str) -> list[str]:
        """The folders of a toolkit that go on PATH: that of its DLLs, then that of nvcc."""
        root = self.toolkit_root(machine, version)
        return list(dict.fromkeys([rf"{root}\{self.plan.toolkit(version).dll_folder}", rf"{root}\bin"]))

    def cudnn_root(self, machine: Machine, cudnn: CudnnPlan) -> str:
        if cudnn.env:
            return rf"{self.env_prefix(machine, cudnn.env)}\Library\cudnn"
        return self.toolkit_root(machine, cudnn.cuda)

    def cudnn_dlls(self, machine: Machine, cudnn: CudnnPlan) -> str:
        return rf"{self.cudnn_root(machine, cudnn)}\bin" if cudnn.env else self.toolkit_path(machine, cudnn.cuda)[0]

    def conda_install(self, machine: Machine) -> tuple[str, CondaInstall | None]:
        return find_conda(machine, self.checked.stack.conda or Conda(), self.checked.catalog)

    def env_prefix(self, machine: Machine, env: EnvPlan | str) -> str:
        return rf"{self.conda_install(machine)[0]}\envs\{env if isinstance(env, str) else env.name}"

    def require_trust(self, machine: Machine, env: EnvPlan) -> None:
        """Raise unless only administrators could have put there what we are about to run."""
        root = self.conda_install(machine)[0]
        folders = [root, rf"{root}\envs", self.env_prefix(machine, env)]
        machine.session.call(Request("trust", {"paths": folders}))

    def compilers(self, machine: Machine) -> CompilerState:
        return Compilers.read(machine, self.plan.msvc.components if self.plan.msvc else ())

    def compiler(self, machine: Machine) -> Compiler | None:
        msvc = self.plan.msvc
        if msvc is None:
            return None
        fitting = [c for c in self.compilers(machine).compilers if versions.within(c.toolset, msvc.accepts)]
        return max(fitting, key=lambda compiler: len(compiler.components), default=None)

    def r_install(self, machine: Machine) -> RInstall | None:
        wanted = self.checked.stack.r.version if self.checked.stack.r else None
        fitting = [install for install in RInstalls.read(machine) if versions.matches(install.version, wanted or "")]
        return max(fitting, key=lambda install: versions.numbers(install.version), default=None)


def find_conda(machine: Machine, wanted: Conda, catalog: Catalog) -> tuple[str, CondaInstall | None]:
    """The root of the wanted conda, and what is there. One that was installed by hand counts."""
    windows = Windows.read(machine)
    installs = CondaInstalls.read(machine, wanted.root)
    distribution = conda_distribution(wanted, windows.version, _working(installs), catalog)
    root = wanted.root or rf"{windows.program_data}\{distribution}3"
    at_root = next((install for install in installs if install.root.lower() == root.lower()), None)
    elsewhere = [i for i in installs if i.works and i.distribution == distribution and not wanted.root]
    found = at_root if at_root and not at_root.is_empty else next(iter(elsewhere), at_root)
    return found.root if found else root, found


def _working(installs: list[CondaInstall]) -> frozenset[str]:
    return frozenset(install.distribution for install in installs if install.works and install.distribution)


def find_target(machine: Machine, checked: Checked, *, deep: bool = False, asks_indexes: bool = True) -> Target:
    """Read the hardware, and resolve the stack for it."""
    stack = checked.stack
    needs_gpu, needs_conda = uses_gpu(stack), bool(stack.conda or stack.envs)
    conda = stack.conda or Conda()
    queries: list[Query[Any]] = [Windows.query(), MachineEnvironment.query(), Records.query()]
    queries += [Gpus.query(), CudaToolkits.query()] if needs_gpu else []
    machine.prefetch(queries + ([CondaInstalls.query(conda.root)] if needs_conda else []))

    windows = Windows.read(machine)
    hardware = Hardware((), windows=windows.version)
    if needs_gpu:
        gpus = Gpus.read(machine)
        # A driver that waits for its reboot is as good as installed.
        driver = windows.reboot_notes.get("driver") or gpus.driver
        if gpus.status == "broken driver" and "driver" not in windows.reboot_notes and not (driver or stack.driver):
            raise MismatchError(broken_driver_text(gpus.problem))
        cards = tuple(Card(card.name, card.capability, card.pci_id, card.subsystem_id) for card in gpus.cards)
        hardware = Hardware(cards, driver, windows.version, frozenset(CudaToolkits.read(machine)))
    root = find_conda(machine, conda, checked.catalog)[0] if stack.envs else ""
    machine.prefetch([CondaEnv.query(rf"{root}\envs\{name}") for name in stack.envs])
    envs = {name: CondaEnv.read(machine, rf"{root}\envs\{name}") for name in stack.envs}
    builds = {(name, env.pip.get("torch", "").partition("+")[2]) for name, env in envs.items()}
    hardware = dataclasses.replace(
        hardware,
        builds=frozenset(build for build in builds if build[1].startswith("cu")),
        pythons=frozenset(
            (name, versions.minor(env.conda["python"].version)) for name, env in envs.items() if "python" in env.conda
        ),
        condas=_working(CondaInstalls.read(machine, conda.root)) if needs_conda else frozenset(),
        server=windows.server,
        lacking=frozenset(
            (name, build)
            for name, env in envs.items()
            for build in (parse_record(env.note, EnvNote) or EnvNote()).lacking
        ),
    )
    try:
        plan = checked.plan(hardware)
    except HostError as error:
        raise MismatchError(error.cause, error.remedy) from None
    installed = {name: env.pip for name, env in envs.items()}
    if asks_indexes and any(is_still_open(installed[env.name], f) for env in plan.envs for f in env.frameworks):
        # A converged host need not wait for these to load.
        from wingpu.artifacts.fallback import with_builds_that_exist
        from wingpu.artifacts.reach import Reach

        plan = with_builds_that_exist(plan, checked.plan, installed, Reach(machine, plan))
    return Target(checked, plan, deep)


def broken_driver_text(problem: str | None) -> str:
    return (
        f"The NVIDIA driver is installed but does not work: {problem}. "
        "Restart the host; if that does not help, look at the card in Device Manager and reinstall the driver."
    )


def too_old_for(target: Target, driver: str) -> str:
    """Which envs, as planned or as installed, this driver cannot run."""
    floors = {env.name: [f.min_driver for f in env.frameworks if f.min_driver] for env in target.plan.envs}
    for name, index in target.plan.hardware.builds if target.plan.hardware else ():
        floors[name] = [cuda_facts(f"{index[2:-1]}.{index[-1]}", target.checked.catalog).driver]
    highest = {name: max(found, key=versions.numbers) for name, found in floors.items() if found}
    return ", ".join(
        f'env "{n}" needs {floor} or later' for n, floor in highest.items() if versions.compare(driver, floor) < 0
    )
