"""The lines that end a deploy: for each host, what changed, what failed and why, and what was verified."""

from pyinfra.api import Host, State

from wingpu.converge.changes import repairable
from wingpu.converge.journal import Journal, journal_of
from wingpu.model.text import names_text, printable


def summary(state: State) -> str:
    journal = journal_of(state)
    if not (journal.hosts or state.activated_hosts):
        return ""
    hosts = sorted(filter(state.is_host_in_limit, state.inventory), key=lambda host: host.name)
    return printable(
        "\n".join(["", "--> Summary:", *(line for host in hosts for line in _lines(state, journal, host)), ""])
    )


def _lines(state: State, journal: Journal, host: Host) -> list[str]:
    entry = journal.hosts[host.name]
    changed = [change.resource for change in (entry.applied if state.is_executing else repairable(entry.found))]
    changed = [name for name in changed if state.is_executing or name != "verification"]
    is_finished = True
    for op_hash, operation in state.ops[host].items():
        meta = operation.operation_meta
        is_finished &= meta.is_complete()
        is_detected = state.check_for_changes and not state.is_executing
        if op_hash not in journal.own_operations and (
            meta.did_change() if meta.is_complete() else is_detected and meta.will_change
        ):
            changed += state.op_meta[op_hash].names
    has_failed = host in state.failed_hosts or not (host in state.activated_hosts or not entry.errors)
    parts = ["FAILED"] if has_failed else [] if is_finished or not state.is_executing else ["INTERRUPTED"]
    if changed:
        parts.append(
            f"{'changed' if state.is_executing else 'would change'} {names_text(list(dict.fromkeys(changed)), 6)}"
        )
    elif not has_failed:
        parts.append("no changes")
    if state.is_executing:
        parts.append(entry.verification or "not verified")
    if entry.reboot_due:
        parts.append("a reboot is due")
    causes = [
        f"      {line}"
        for error in dict.fromkeys(entry.errors)
        for line in error.split("\n")
        if not line.startswith("  |")
    ]
    return [f"    {host.name}: {'; '.join(parts)}", *causes]
