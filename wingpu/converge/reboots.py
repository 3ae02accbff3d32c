"""Restarts a host, and waits for its new boot."""

import time

from wingpu.facts import Windows
from wingpu.facts.gpus import Activity
from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine

BOOT_SECONDS = 1800


def objections(machine: Machine, policy: str) -> list[str]:
    """Why the people using the host should not be disturbed now."""
    if policy == "always":
        return []
    machine.forget()
    return Activity.read(machine)


def restart(machine: Machine) -> None:
    machine.change("restart")
    wait_for_boot(machine)


def wait_for_boot(machine: Machine) -> None:
    """A host that answers may not have gone down yet. It has booted when our volatile notes are gone."""
    machine.say("Waiting for the host to restart")
    deadline = time.monotonic() + BOOT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(3)
        machine.forget()
        try:
            if not Windows.read(machine).reboot_notes:
                return
        except HostError:
            continue
    raise HostError(
        f"The host did not come back within {BOOT_SECONDS // 60} minutes of its restart. Look at its screen."
    )
