"""The NVIDIA driver."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wingpu.converge import installers, reboots
from wingpu.converge.changes import Change, Resource
from wingpu.converge.fetch import fetched
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target, too_old_for
from wingpu.engine.needs import Need, Room
from wingpu.facts import Gpus, Windows
from wingpu.model import versions
from wingpu.model.errors import HostError
from wingpu.model.problem import Problem
from wingpu.remote.channel import ConnectionLostError
from wingpu.remote.jobs import Program
from wingpu.remote.machine import Machine


@operation("NVIDIA driver")
def installed(version: Any = None) -> Commands:
    """Install a driver. It is never a downgrade, and never past a card's last branch.

    + version: the stack's `driver`: a version, "auto", or a table with a `source`

    **Example:** `driver.installed("581.80")`
    """
    return converge(lambda target: [_Driver(target)] if target.plan.driver else [], given(driver=version))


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

    def needs(self, machine: Machine) -> Iterator[Need]:
        assert self.target.plan.driver
        yield self.target.fetch(self.target.plan.driver.download)
        yield Room("the driver", Windows.read(machine).system32, 1500, scratch=1500)
        if self.target.plan.reboot == "never":
            yield Problem(
                "A new driver usually needs a reboot, and verification fails until then.",
                'Restart the host after the deploy and run it again, or set "reboot": "if-idle".',
                blocks=False,
            )
        try:
            self._refuse_if_busy(machine)
        except ConnectionLostError:
            raise
        except HostError as error:
            # They may have left by the time that the deploy gets here.
            yield Problem.of(error).as_warning()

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
                f"Changing the driver would end every GPU job, and {'; '.join(reasons)}.",
                'Run again when the host is idle, or set "reboot": "always".',
            )
