"""Runs the preflight over a host's operations, which pyinfra would reveal only one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from pyinfra import context, logger

from wingpu.adapter import fleet
from wingpu.converge.journal import HostJournal, journal_of
from wingpu.engine.needs import Need
from wingpu.model.errors import HostError
from wingpu.model.problem import Problem
from wingpu.model.text import printable
from wingpu.remote.channel import ConnectionLostError
from wingpu.remote.machine import Machine

if TYPE_CHECKING:
    from wingpu.engine.preflight import Preflight

Needs = Callable[[], Iterable[Need]]


def guarded(needs: Needs) -> Iterator[Need]:
    """What stops us from learning the needs is itself a problem, and hides no other."""
    try:
        yield from needs()
    except ConnectionLostError:
        raise
    except HostError as error:
        yield Problem.of(error)


def is_on() -> bool:
    return str(context.host.data.get("preflight", True)).lower() not in ("false", "0", "no", "off")


def while_detecting(machine: Machine, needs: Iterable[Need]) -> None:
    """Add one operation's needs. A problem fails the host, whose later operations still add theirs."""
    state, host = context.state, context.host
    journal = journal_of(state)
    entry = journal.hosts[host.name]
    entry.preflight = entry.preflight or _preflight(machine)
    known = {problem.cause for problem in entry.preflight.problems()}
    is_certain = not any(
        op_hash not in journal.own_operations and operation.operation_meta.will_change
        for op_hash, operation in state.ops[host].items()
    )
    entry.preflight.add(needs, is_certain=is_certain)
    problems = entry.preflight.problems()
    _warn(machine, entry, problems)
    if not any(problem.blocks for problem in problems):
        return
    for problem in problems:
        for line in printable(str(problem)).split("\n") if problem.blocks and problem.cause not in known else ():
            logger.error("%s%s", host.print_prefix, line)
    entry.errors = [error for error in entry.errors if error != entry.refusal]
    entry.refusal = printable(_refusal(problems, entry))
    entry.errors.append(entry.refusal)
    fleet.fail_host(state, context.inventory.get_host(host.name))


def before_a_change(machine: Machine, own: Needs, needs_of: Callable[[object], Iterable[Need]]) -> None:
    """Raise unless this operation and those after it have all that they need."""
    state, host = context.state, context.host
    entry = journal_of(state).hosts[host.name]
    current, operations = host.current_op_hash or "", state.ops[host]
    if current in entry.cleared:
        return
    preflight, is_certain = _preflight(machine), True
    preflight.add(guarded(own))
    hashes = list(operations)
    is_alone = current not in hashes or operations[current].global_arguments.get("_ignore_errors")
    for op_hash in [] if is_alone else hashes[hashes.index(current) + 1 :]:
        arguments = operations[op_hash].global_arguments
        if op_hash not in entry.upcoming:
            is_certain = False
        elif not (arguments.get("_if") or arguments.get("_ignore_errors")):
            preflight.add(needs_of(entry.upcoming[op_hash]()), is_certain=is_certain)
            entry.cleared |= {op_hash} if is_certain else set()
    problems = preflight.problems()
    _warn(machine, entry, problems)
    if any(problem.blocks for problem in problems):
        entry.cleared.clear()
        raise HostError(_refusal(problems, entry))


def _preflight(machine: Machine) -> "Preflight":
    # A converged host need not wait for this to load.
    from wingpu.engine.preflight import Preflight

    return Preflight(machine)


def _warn(machine: Machine, entry: HostJournal, problems: Sequence[Problem]) -> None:
    for text in (f"Warning: {problem}" for problem in problems if not problem.blocks):
        if text not in entry.said:
            entry.said.add(text)
            machine.say(text)


def _refusal(problems: Sequence[Problem], entry: HostJournal) -> str:
    headline = "wingpu stopped here" if entry.applied else "wingpu changed nothing on this host"
    lines = [str(problem).replace("\n", "\n  ") for problem in problems if problem.blocks]
    return "\n  ".join([f"{headline}, because the run would fail:", *lines])
