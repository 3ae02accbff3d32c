"""Turns resources into pyinfra operations. A failure fails its own host and no other."""

import functools
import traceback
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, cast

from pyinfra import context, logger
from pyinfra.api import Host, State, StringCommand
from pyinfra.api import operation as pyinfra_operation
from pyinfra.api.arguments_typed import PyinfraOperation
from pyinfra.api.exceptions import DeployError
from pyinfra.connectors.util import CommandOutput, OutputLine

from wingpu import shortcuts
from wingpu.converge import fleet
from wingpu.converge.changes import Change, Resource, repairable
from wingpu.converge.journal import HostJournal, journal_of
from wingpu.converge.stacks import stacks_of
from wingpu.converge.target import Target, find_target
from wingpu.errors import HostError, MismatchError, StackError, WingpuError
from wingpu.facts import Gpus
from wingpu.facts.records import read_record
from wingpu.probes.fingerprint import RECORD, Verified
from wingpu.remote.connector import machine_of
from wingpu.remote.machine import Machine
from wingpu.text import printable

P = ParamSpec("P")
Commands = Generator[StringCommand, None, None]
Resources = Callable[[Target], Iterable[Resource]]
MAX_LINES_SHOWN = 12

_targets: weakref.WeakKeyDictionary[Machine, dict[int, Target]] = weakref.WeakKeyDictionary()


def operation(title: str) -> Callable[[Callable[P, Commands]], PyinfraOperation[P]]:
    """pyinfra's `operation` with a default name. Without one it would print the arguments, secrets included."""

    def decorate(function: Callable[P, Commands]) -> PyinfraOperation[P]:
        inner: Any = pyinfra_operation()(function)

        @functools.wraps(inner)
        def named(*arguments: Any, **options: Any) -> Any:
            fleet.check_stacks(context.state)
            shortcuts.index_deploy_file(context.state.current_deploy_filename or "")
            return inner(*arguments, **{"name": title, **options})

        return cast(PyinfraOperation[P], named)

    return decorate


def given(**keys: Any) -> Mapping[str, Any] | None:
    """The stack keys that an operation was called with, or None to use the host's stack."""
    return {key: value for key, value in keys.items() if value is not None} or None


def with_presence(wanted: Any, present: bool) -> Any:
    if present:
        return wanted
    return {**(wanted if isinstance(wanted, Mapping) else {"version": wanted} if wanted else {}), "present": False}


def converge(resources: Resources, keys: Mapping[str, Any] | None = None) -> Commands:
    """Yield a command for each resource that differs from the plan."""

    def commands(machine: Machine, target: Target) -> Iterator[StringCommand]:
        state, host = context.state, context.host
        journal = journal_of(state)
        entry = journal.hosts[host.name]
        if state.is_executing:
            # What one resource changes can settle the next, so each is read in its turn.
            for resource in resources(target):
                if changes := _note(machine, entry, resource.changes(machine), state):
                    yield _Apply(resource, changes)
            return
        differing = []
        for resource in resources(target):
            found = resource.changes(machine)
            entry.found += found
            if changes := _note(machine, entry, found, state):
                if not journal.is_drift_check:
                    resource.check(machine)
                differing.append(_Apply(resource, changes))
        yield from differing

    yield from on_host(commands, keys)


def on_host(commands: Callable[[Machine, Target], Iterable[StringCommand]], keys: Mapping[str, Any] | None) -> Commands:
    state, host = context.state, context.host
    journal = journal_of(state)
    journal.own_operations.add(host.current_op_hash or "")
    entry = journal.hosts[host.name]
    if not state.is_executing and host in state.failed_hosts:
        return
    try:
        machine = machine_of(host)
        yield from commands(machine, _target(machine, state, host, keys))
    except Exception as error:
        if isinstance(error, StackError) and not state.is_executing:
            raise DeployError(printable(str(error))) from None
        text = _failure_text(error)
        if isinstance(error, MismatchError) and journal.is_drift_check:
            if (mismatch := _mismatch(machine_of(host), text)) not in entry.found:
                entry.found.append(mismatch)
            return
        entry.errors.append(text)
        arguments: Mapping[str, Any] = host.current_op_global_arguments or {}
        if state.is_executing or arguments.get("_ignore_errors"):
            yield _Failure(text)
        else:
            for line in text.split("\n"):
                logger.error("%s%s", host.print_prefix, line)
            fleet.fail_host(state, context.inventory.get_host(host.name))


def apply(machine: Machine, resource: Resource) -> list[Change]:
    """Change a resource, read it again, and return what was changed."""
    # Taking the lock may wait for an earlier run's job, which may do the work for us.
    machine.lock()
    changes = repairable(resource.changes(machine))
    if changes:
        resource.check(machine)
        resource.apply(machine)
        machine.forget()
        if left := repairable(resource.changes(machine)):
            still = "\n".join(f"  {change} (expected {change.expected}, found {change.actual})" for change in left[:5])
            raise HostError(f"The change ended without an error, and yet the host still differs:\n{still}")
    return changes


def _target(machine: Machine, state: State, host: Host, keys: Mapping[str, Any] | None) -> Target:
    checked = stacks_of(state.inventory, state.cwd).of(host, keys)
    known = _targets.setdefault(machine, {})
    if id(checked) not in known:
        known[id(checked)] = find_target(machine, checked, deep=bool(host.data.get("wingpu_deep")))
        for warning in known[id(checked)].plan.warnings:
            say_once(machine, f"Warning: {warning}")
    return known[id(checked)]


def say_once(machine: Machine, text: str) -> None:
    said = journal_of(context.state).hosts[machine.name].said
    if text not in said:
        said.add(text)
        machine.say(text)


def _note(machine: Machine, entry: HostJournal, changes: list[Change], state: State) -> list[Change]:
    """Show the changes, and return those that a deploy repairs."""
    ours = repairable(changes)
    for change in changes:
        if change.remedy:
            say_once(machine, f"Warning: {change} {change.remedy}")
    for change in ours[:MAX_LINES_SHOWN] if not state.config.DIFF else ours:
        machine.say(str(change))
        if state.config.DIFF:
            say_once(
                machine,
                change.diff or f"  - {change.resource}: {change.actual}\n  + {change.resource}: {change.expected}",
            )
    if len(ours) > MAX_LINES_SHOWN and not state.config.DIFF:
        machine.say(f"and {len(ours) - MAX_LINES_SHOWN} more; --diff shows them all")
    return ours


def _mismatch(machine: Machine, text: str) -> Change:
    """As drift, a host that can no longer take its stack. Where a new driver is the cause, that is what drifted."""
    cause, _, remedy = text.rpartition("\n  ") if "\n  " in text else text.partition(". ")
    last = read_record(machine, RECORD, Verified)
    if last and last.driver and (driver := Gpus.read(machine).driver) and driver != last.driver and driver in cause:
        return Change("driver", last.driver, driver, f"is {driver}, so {cause}", remedy=remedy)
    return Change("plan", "a host that can take its stack", cause, cause, remedy=remedy)


def _failure_text(error: Exception) -> str:
    if isinstance(error, WingpuError):
        return printable(str(error))
    logger.debug("%s", printable(traceback.format_exc()))
    return printable(
        f"wingpu met something that it did not expect: {type(error).__name__}: {error}. --debug shows where."
    )


def _failed(text: str) -> tuple[bool, CommandOutput]:
    return False, CommandOutput([OutputLine("stderr", line) for line in text.split("\n")])


class _Failure(StringCommand):
    def __init__(self, text: str) -> None:
        super().__init__("wingpu:fail")
        self.text = text

    def execute(self, state: State, host: Host, connector_arguments: Any) -> tuple[bool, CommandOutput]:
        # pyinfra shows a failed command's output only when it is not already showing all output.
        for line in self.text.split("\n") if state.print_output else ():
            logger.error("%s%s", host.print_prefix, line)
        return _failed(self.text)


class _Apply(StringCommand):
    def __init__(self, resource: Resource, changes: list[Change]) -> None:
        super().__init__(printable(f"wingpu: {changes[0]}"))
        self.resource = resource

    def execute(self, state: State, host: Host, connector_arguments: Any) -> tuple[bool, CommandOutput]:
        entry = journal_of(state).hosts[host.name]
        try:
            entry.applied += apply(machine_of(host), self.resource)
        except Exception as error:
            entry.errors.append(_failure_text(error))
            return _Failure(entry.errors[-1]).execute(state, host, connector_arguments)
        return True, CommandOutput([])
