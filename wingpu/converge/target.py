"""A host's plan, and where on that host the plan's things are or will be."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wingpu import versions
from wingpu.catalog.candidates import cuda_facts
from wingpu.catalog.choose import uses_gpu
from wingpu.catalog.plan import Card, CudnnPlan, EnvPlan, Hardware, Plan
from wingpu.converge.stacks import Checked
from wingpu.errors import HostError, MismatchError
from wingpu.facts import Compilers, CondaEnv, CondaInstalls, CudaToolkits, Gpus, MachineEnvironment, RInstalls, Windows
from wingpu.facts.conda import CondaInstall
from wingpu.facts.records import Records
from wingpu.facts.tools import Compiler, RInstall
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
        return find_conda(machine, self.checked.stack.conda or Conda())

    def env_prefix(self, machine: Machine, env: EnvPlan | str) -> str:
        return rf"{self.conda_install(machine)[0]}\envs\{env if isinstance(env, str) else env.name}"

    def require_trust(self, machine: Machine, env: EnvPlan) -> None:
        """Raise unless only administrators could have put there what we are about to run."""
        root = self.conda_install(machine)[0]
        folders = [root, rf"{root}\envs", self.env_prefix(machine, env)]
        machine.session.call(Request("trust", {"paths": folders}))

    def compiler(self, machine: Machine) -> Compiler | None:
        msvc = self.plan.msvc
        if msvc is None:
            return None
        found = Compilers.read(machine, () if msvc.product == "2015" else msvc.components).compilers
        fitting = [compiler for compiler in found if versions.within(compiler.toolset, msvc.accepts)]
        return max(fitting, key=lambda compiler: len(compiler.components), default=None)

    def r_install(self, machine: Machine) -> RInstall | None:
        wanted = self.checked.stack.r.version if self.checked.stack.r else None
        fitting = [install for install in RInstalls.read(machine) if versions.matches(install.version, wanted or "")]
        return max(fitting, key=lambda install: versions.numbers(install.version), default=None)


def find_conda(machine: Machine, wanted: Conda) -> tuple[str, CondaInstall | None]:
    """The root of the wanted conda, and what is there. One that was installed by hand counts."""
    installs = CondaInstalls.read(machine, wanted.root)
    root = wanted.root or rf"{Windows.read(machine).program_data}\{wanted.distribution}3"
    at_root = next((install for install in installs if install.root.lower() == root.lower()), None)
    elsewhere = [i for i in installs if i.works and i.distribution == wanted.distribution and not wanted.root]
    found = at_root if at_root and not at_root.is_empty else next(iter(elsewhere), at_root)
    return found.root if found else root, found


def find_target(machine: Machine, checked: Checked, *, deep: bool = False) -> Target:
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
        cards = tuple(Card(card.name, card.capability, card.pci_id) for card in gpus.cards)
        hardware = Hardware(cards, driver, windows.version, frozenset(CudaToolkits.read(machine)))
    root = find_conda(machine, conda)[0] if stack.envs else ""
    machine.prefetch([CondaEnv.query(rf"{root}\envs\{name}") for name in stack.envs])
    envs = {name: CondaEnv.read(machine, rf"{root}\envs\{name}") for name in stack.envs}
    builds = {(name, env.pip.get("torch", "").partition("+")[2]) for name, env in envs.items()}
    hardware = dataclasses.replace(
        hardware,
        builds=frozenset(build for build in builds if build[1].startswith("cu")),
        pythons=frozenset(
            (name, versions.minor(env.conda["python"].version)) for name, env in envs.items() if "python" in env.conda
        ),
    )
    try:
        return Target(checked, checked.plan(hardware), deep)
    except HostError as error:
        raise MismatchError(str(error)) from None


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
