"""Proof that the machine works."""

import datetime
from collections.abc import Iterator
from typing import Any

from pyinfra import context
from pyinfra.api import StringCommand

from wingpu.converge import precedence
from wingpu.converge.changes import Change
from wingpu.converge.journal import journal_of
from wingpu.converge.run import Commands, Work, operation, say_once
from wingpu.converge.target import Target, too_old_for
from wingpu.engine.needs import Need, Scripts
from wingpu.facts import Gpus, Windows
from wingpu.facts.records import read_record, write_record
from wingpu.model.errors import HostError
from wingpu.probes.check import LEVELS
from wingpu.probes.fingerprint import RECORD, Verified, fingerprint
from wingpu.probes.levels import verify_up_to
from wingpu.remote.machine import Machine


@operation("Verification")
def working(stack: Any = None, again: bool = False) -> Commands:
    """Verify the host up to the stack's level, unless the last result still stands. A pass is not a change.

    + stack: what to verify, where it is not the host's stack
    + again: verify even if nothing has changed, as `--data reverify=true` does

    **Example:** `verify.working({"envs": {"torch": {"frameworks": {"torch": "2.11"}}}, "verify": "import"})`
    """

    def commands(machine: Machine, target: Target) -> Iterator[StringCommand]:
        journal = journal_of(context.state)
        entry = journal.hosts[machine.name]
        entry.reboot_due = Windows.read(machine).is_reboot_due
        rivals = precedence.findings(machine, target)
        for rival in rivals:
            say_once(machine, f"Warning: {rival} {rival.remedy}")
        last = read_record(machine, RECORD, Verified)
        doubt = _doubt(machine, target, last) if target.plan.level else None
        if not context.state.is_executing:
            # Whatever else has drifted has made the verification stale too, which would be no news.
            others = [change for change in entry.found if change.resource != "reboot"]
            is_news = doubt and (doubt.resource == "driver" or not (others or rivals))
            is_told = doubt and any(change.resource == doubt.resource for change in entry.found)
            entry.found += [*rivals, *([doubt] if doubt and is_news and not is_told else [])]
            if doubt:
                machine.say(f"Will verify up to {target.plan.level}, because {doubt.resource} {doubt.message}")
        elif target.plan.level:
            if last is None or doubt or again or context.host.data.get("reverify"):
                last = _verify(machine, target)
            entry.verification = _summary(last)
            if last.failure:
                raise HostError(last.failure)
            machine.say(entry.verification.capitalize())
        yield from ()

    return Work(commands, stack, _needs)


def _needs(machine: Machine, target: Target) -> Iterator[Need]:
    if target.plan.level:
        yield Scripts()


def _doubt(machine: Machine, target: Target, last: Verified | None) -> Change | None:
    """Why the last result does not stand."""
    expected, driver = f"passed up to {target.plan.level}", Gpus.read(machine).driver
    if last is None:
        return Change("verification", expected, "none", "has never run")
    if last.driver and driver and last.driver != driver:
        return Change(
            "driver",
            last.driver,
            driver,
            f"is {driver}, and {too_old_for(target, driver) or f'was verified as {last.driver}'}",
        )
    if last.failure:
        return Change("verification", expected, "failed", f"failed: {last.failure}")
    if last.fingerprint != fingerprint(machine, target):
        return Change("verification", expected, "stale", "is stale: the machine or its stack has changed since")
    if not 0 <= last.age_days + 1 <= target.plan.verify.max_age_days + 1:
        return Change(
            "verification",
            expected,
            f"{last.age_days:.0f} days old",
            f"is over {target.plan.verify.max_age_days:g} days old",
        )
    return None


def _verify(machine: Machine, target: Target) -> Verified:
    assert target.plan.level
    machine.lock()
    machine.say(f"Verifying up to {target.plan.level}")
    before = fingerprint(machine, target)
    outcome = verify_up_to(machine, target, target.plan.level)
    for note in outcome.notes:
        machine.say(note)
    verified = Verified(
        fingerprint=before,
        time=datetime.datetime.now(datetime.UTC),
        driver=Gpus.read(machine).driver,
        passed=list(outcome.passed),
        failure="\n".join(outcome.failures) or None,
    )
    write_record(machine, RECORD, verified)
    return verified


def _summary(verified: Verified) -> str:
    missed = [level for level in LEVELS if level not in verified.passed]
    parts = [f"verified: {', '.join(verified.passed)}"] if verified.passed else []
    return "; ".join(parts + ([f"not verified: {', '.join(missed)}"] if missed else []))
