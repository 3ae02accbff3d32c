"""Turns resources into pyinfra operations. A failure fails its own host and no other."""

import functools
import inspect
import traceback
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, cast

from pyinfra import context, logger
from pyinfra.api import Host, State, StringCommand
from pyinfra.api import operation as pyinfra_operation
from pyinfra.api.arguments_typed import PyinfraOperation
from pyinfra.api.exceptions import DeployError
from pyinfra.connectors.util import CommandOutput, OutputLine

from wingpu.adapter import fleet, shortcuts
from wingpu.adapter.connector import machine_of
from wingpu.converge import lookahead
from wingpu.converge.changes import Change, Resource, repairable
from wingpu.converge.journal import HostJournal, journal_of
from wingpu.converge.stacks import stacks_of
from wingpu.converge.target import Target, find_target
from wingpu.engine.needs import Need
from wingpu.facts import Gpus
from wingpu.facts.records import read_record
from wingpu.model.errors import HostError, MismatchError, StackError, WingpuError
from wingpu.model.text import printable
from wingpu.probes.fingerprint import RECORD, Verified
from wingpu.remote.machine import Machine

P = ParamSpec("P")
Commands = Iterable[StringCommand]
Resources = Callable[[Target], Iterable[Resource]]
MAX_LINES_SHOWN = 12

_targets: weakref.WeakKeyDictionary[Machine, dict[int, Target]] = weakref.WeakKeyDictionary()


def operation(title: str) -> Callable[[Callable[P, Commands]], PyinfraOperation[P]]:
    """pyinfra's `operation` with a default name. Without one it would print the arguments, secrets included."""

    def decorate(function: Callable[P, Commands]) -> PyinfraOperation[P]:
        @functools.wraps(function)
        def commands(*arguments: P.args, **options: P.kwargs) -> Generator[StringCommand, None, None]:
            yield from function(*arguments, **options)

        inner: Any = pyinfra_operation()(commands)
        own_keys = inspect.signature(function).parameters.keys()

        @functools.wraps(inner)
        def named(*arguments: Any, **options: Any) -> Any:
            state, host = context.state, context.host
            fleet.check_stacks(state)
            shortcuts.index_deploy_file(state.current_deploy_filename or "")
            meta = inner(*arguments, **{"name": title, **options})
            own_options = {key: value for key, value in options.items() if key in own_keys}
            work = functools.partial(cast(Any, function), *arguments, **own_options)
            journal_of(state).hosts[host.name].upcoming[host.op_hash_order[-1]] = work
            return meta

        return cast(PyinfraOperation[P], named)

    return decorate


def given(**keys: Any) -> Mapping[str, Any] | None:
    """The stack keys that an operation was called with, or None to use the host's stack."""
    return {key: value for key, value in keys.items() if value is not None} or None


def with_presence(wanted: Any, present: bool) -> Any:
    if present:
        return wanted
    return {**(wanted if isinstance(wanted, Mapping) else {"version": wanted} if wanted else {}), "present": False}


@dataclass(frozen=True)
class Work:
    """What one call of an operation does. Making it touches no host, so its needs can be asked ahead of its turn."""

    commands: Callable[[Machine, Target], Iterable[StringCommand]]
    keys: Mapping[str, Any] | None
    needs: Callable[[Machine, Target], Iterable[Need]]

    def __iter__(self) -> Iterator[StringCommand]:
        return _on_host(self.commands, self.keys)


def converge(resources: Resources, keys: Mapping[str, Any] | None = None) -> Work:
    """A command for each resource that differs from the plan."""

    def needs(machine: Machine, target: Target) -> Iterator[Need]:
        for resource in resources(target):
            yield from lookahead.guarded(functools.partial(_needs_of_resource, machine, resource))

    def execute(machine: Machine, target: Target) -> Iterator[StringCommand]:
        entry, is_checked = journal_of(context.state).hosts[machine.name], not lookahead.is_on()
        # What one resource changes can settle the next, so each is read in its turn.
        for resource in resources(target):
            found = resource.changes(machine)
            if repairable(found) and not is_checked:
                lookahead.before_a_change(machine, lambda: needs(machine, target), _needs_of_work)
                is_checked = True
            if changes := _note(machine, entry, found, context.state):
                yield _Apply(resource, changes)

    def detect(machine: Machine, target: Target) -> Iterator[StringCommand]:
        journal = journal_of(context.state)
        entry, arguments = journal.hosts[machine.name], context.host.current_op_global_arguments
        is_optional = arguments and (arguments.get("_ignore_errors") or arguments.get("_if"))
        looks_ahead = lookahead.is_on() and not journal.is_drift_check and not is_optional
        differing, has_failed = [], False
        for resource in resources(target):
            try:
                found = resource.changes(machine)
            except MismatchError:
                if not looks_ahead:
                    raise
                # The preflight meets it again, and reports it with all the rest.
                found, has_failed = [], True
            entry.found += found
            if changes := _note(machine, entry, found, context.state):
                differing.append(_Apply(resource, changes))
        if looks_ahead and (differing or has_failed):
            lookahead.while_detecting(machine, needs(machine, target))
        yield from differing

    return Work(
        lambda machine, target: (execute if context.state.is_executing else detect)(machine, target), keys, needs
    )


def _needs_of_resource(machine: Machine, resource: Resource) -> Iterable[Need]:
    return resource.needs(machine) if repairable(resource.changes(machine)) else ()


def _needs_of_work(work: object) -> Iterable[Need]:
    assert isinstance(work, Work)
    machine = machine_of(context.host)
    return lookahead.guarded(lambda: work.needs(machine, target_of(machine, work.keys)))


def _on_host(
    commands: Callable[[Machine, Target], Iterable[StringCommand]], keys: Mapping[str, Any] | None
) -> Iterator[StringCommand]:
    state, host = context.state, context.host
    journal = journal_of(state)
    journal.own_operations.add(host.current_op_hash or "")
    entry = journal.hosts[host.name]
    if not state.is_executing and host in state.failed_hosts and entry.errors != [entry.refusal]:
        return
    try:
        machine = machine_of(host)
        yield from commands(machine, target_of(machine, keys))
    except Exception as error:
        if isinstance(error, StackError) and not state.is_executing:
            raise DeployError(printable(str(error))) from None
        text = _failure_text(error)
        if isinstance(error, MismatchError) and journal.is_drift_check:
            if (mismatch := _mismatch(machine_of(host), text)) not in entry.found:
                entry.found.append(mismatch)
            return
        entry.errors.append(text)
        entry.exceptions.append(error)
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
        resource.apply(machine)
        machine.forget()
        if left := repairable(resource.changes(machine)):
            still = "\n".join(f"  {change} (expected {change.expected}, found {change.actual})" for change in left[:5])
            raise HostError(f"The change ended without an error, and yet the host still differs:\n{still}")
    return changes


def target_of(machine: Machine, keys: Mapping[str, Any] | None) -> Target:
    state, host = context.state, context.host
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
