"""Runs an installer, and deals with what installers do to a machine."""

import dataclasses
import time
from collections.abc import Callable, Sequence

from wingpu.converge import reboots
from wingpu.facts import MachineEnvironment, Windows
from wingpu.facts.records import Record, read_record, write_record
from wingpu.facts.windows import expand
from wingpu.model import lists
from wingpu.model.errors import HostError
from wingpu.remote import jobs
from wingpu.remote.machine import Machine

REBOOT_DUE, REBOOT_STARTED = 3010, 1641
# Windows Installer's and Visual Studio's codes for "another installation is running".
BUSY = (1618, 1001)
BUSY_PAUSES = (5, 30, 60, 120, 240)
PATH_RECORD = "path-before-installer"


class PathRecord(Record):
    value: str
    expand: bool


def install(
    machine: Machine,
    title: str,
    program: jobs.Program,
    *,
    mark: str,
    is_done: Callable[[], bool],
    reboot_codes: Sequence[int] = (REBOOT_DUE,),
    reboot_note: tuple[str, str] | None = None,
    undo: Callable[[], None] = lambda: None,
    guard_path: bool = True,
    seconds: float = 2 * 3600,
) -> None:
    """`is_done` reads the host. An installer that exits 0 and leaves it false has failed.

    After a failure, `undo` gives up our claim, or we would take what someone then installs by hand for our own.
    """
    restore_path(machine)
    if guard_path and (path := MachineEnvironment.read(machine).get("PATH")):
        write_record(machine, PATH_RECORD, PathRecord(value=path.value, expand=path.expand))
    machine.say(f"Running {title}")
    job = jobs.Job(title, program, seconds, (0, REBOOT_STARTED, *reboot_codes), mark)
    notes = dict.fromkeys((REBOOT_STARTED, *reboot_codes), reboot_note or (mark, title))
    try:
        result = _run_when_free(machine, dataclasses.replace(job, boot_notes=notes))
        if result.exit_code == REBOOT_STARTED:
            reboots.wait_for_boot(machine)
    except jobs.JobError:
        restore_path(machine)
        undo()
        raise
    restore_path(machine)
    if not is_done():
        undo()
        raise HostError(
            f"{title} ended with exit code {result.exit_code}, but did not install what it should. "
            f"Its log, in {result.folder}, ends:\n{result.log_end}"
        )


def _run_when_free(machine: Machine, job: jobs.Job) -> jobs.Result:
    for pause in BUSY_PAUSES:
        try:
            return jobs.run(machine, job)
        except jobs.JobError as error:
            if error.result.exit_code not in BUSY:
                raise
        machine.say(f"Another installation is running. Trying again in {pause} s.")
        time.sleep(pause)
    return jobs.run(machine, job)


def restore_path(machine: Machine) -> None:
    """Put back the entries that an installer dropped. The record outlasts a run that dies meanwhile."""
    before = read_record(machine, PATH_RECORD, PathRecord)
    if before is None:
        return
    variables, windows = MachineEnvironment.read(machine), Windows.read(machine)
    now = variables.get("PATH")
    value, lost = lists.restored(
        before.value, now.value if now else "", lambda e: lists.plain_key(expand(e, variables, windows))
    )
    if lost or (now and before.expand and not now.expand):
        update = {
            "name": now.name if now else "Path",
            "before": now and now.value,
            "value": value,
            "expand": before.expand,
        }
        machine.change("set_variables", variables=[update])
        machine.say(
            f"Warning: the installer damaged PATH. Put back its kind and {len(lost)} lost entries: "
            f"{';'.join(lost)[:300]}"
        )
    write_record(machine, PATH_RECORD, None)
