"""The NVIDIA driver."""

from dataclasses import dataclass
from typing import Any

from wingpu import versions
from wingpu.converge import installers, reboots
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import check_disk, check_source, fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target, too_old_for
from wingpu.errors import HostError
from wingpu.facts import Gpus, Windows
from wingpu.remote.jobs import Program
from wingpu.remote.machine import Machine


@operation("NVIDIA driver")
def installed(version: Any = None) -> Commands:
    """Install a driver. It is never a downgrade, and never past a card's last branch.

    + version: the stack's `driver`: a version, "auto", or a table with a `source`

    **Example:** `driver.installed("581.80")`
    """
    yield from converge(lambda target: [_Driver(target)] if target.plan.driver else [], given(driver=version))


@dataclass(frozen=True)
class _Driver(Resource):
    target: Target

    def changes(self, machine: Machine) -> list[Change]:
        assert self.target.plan.driver
        wanted = self.target.plan.driver.version
        present = Windows.read(machine).reboot_notes.get("driver") or Gpus.read(machine).driver
        if present and versions.compare(present, wanted) >= 0:
            return []
        if present is None:
            return [Change("driver", wanted, "absent", f"{wanted} is not installed")]
        needs = too_old_for(self.target, present) or f"the stack names {wanted}"
        return [Change("driver", wanted, present, f"is {present}, and {needs}")]

    def check(self, machine: Machine) -> None:
        assert self.target.plan.driver
        check_source(self.target.plan.driver.download, self.target.project)
        check_disk(machine, Windows.read(machine).system32, 3000, "The driver")

    def apply(self, machine: Machine) -> None:
        driver = self.target.plan.driver
        assert driver
        self._refuse_if_busy(machine)
        with fetched(machine, driver.download, self.target.project) as path:
            self._refuse_if_busy(machine)
            installers.install(
                machine,
                f"the installer of driver {driver.version}",
                Program(path, ["-s", "-n", "Display.Driver"]),
                mark="driver",
                is_done=lambda: not self.changes(machine),
                reboot_codes=(1,),
                reboot_note=("driver", driver.version),
            )

    def _refuse_if_busy(self, machine: Machine) -> None:
        if Gpus.read(machine).driver and (reasons := reboots.objections(machine, self.target.plan.reboot)):
            raise HostError(
                f"Changing the driver would end every GPU job, and {'; '.join(reasons)}. "
                'Run again when the host is idle, or set "reboot": "always".'
            )
