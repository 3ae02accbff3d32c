"""`wingpu drift`"""

from wingpu.adapter import inventories  # isort: skip

import inspect
from pathlib import Path

import click
from pyinfra.api import Host, State

from wingpu.cli import detection, options
from wingpu.converge.changes import Change
from wingpu.converge.journal import journal_of
from wingpu.model.errors import HostError
from wingpu.remote import credentials
from wingpu.report import formats
from wingpu.report.drift import HostReport, Report
from wingpu.stack.userfiles import write_text

OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command()
@options.inventory
@options.limit
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--junit", type=OUTPUT, help="Also write JUnit XML.")
@click.option("--html", type=OUTPUT, help="Also write a self-contained page.")
@click.option("--deep", is_flag=True, help="Hash every file afresh.")
@options.deploy
def drift(
    inventory: str,
    limit: tuple[str, ...],
    as_json: bool,
    junit: Path | None,
    html: Path | None,
    deep: bool,
    deploy: str,
) -> int:
    """Report how the hosts differ from their stacks. It changes nothing, and never prompts.

    Exits 0 if all are in sync, 2 for any drift, 3 if there is none but a host is unknown, and 1 if it could not run.
    """
    credentials.forbid_prompts()
    state = detection.load(inventory, limit, deploy, wingpu_deep=deep)
    journal = journal_of(state)
    journal.is_drift_check = True

    results = inventories.visit(state, lambda host: _detect(state, host, deploy))
    hosts = []
    for name, result in results.items():
        entry = journal.hosts[name]
        errors = [*entry.errors, *([str(result)] if isinstance(result, HostError) else [])]
        unchecked = [] if isinstance(result, HostError) else result
        hosts.append(HostReport(name, list(dict.fromkeys(entry.found)), next(iter(errors), None), unchecked))
    report = Report(inventory, deploy, hosts)

    if as_json:
        click.echo(formats.as_json(report))
    else:
        # By now it has been loaded, while the first PowerShell started.
        from wingpu.report import terminal

        terminal.print_drift(report)
    if junit:
        write_text(junit, formats.as_junit(report))
    if html:
        write_text(html, formats.as_html(report))
    return report.exit_code


def _detect(state: State, host: Host, deploy: str) -> list[str]:
    """Run the deploy's own detection. Returns the site's operations that cannot be compared."""
    detection.run(deploy)
    journal, unchecked = journal_of(state), []
    if host in state.failed_hosts and not journal.hosts[host.name].errors:
        raise HostError("A fact of the site's own could not be read. Run pyinfra with --dry to see which.")
    for op_hash, operation in state.ops[host].items():
        if op_hash in journal.own_operations or not operation.operation_meta.will_change:
            continue
        name = ", ".join(sorted(state.op_meta[op_hash].names))
        # One such as server.shell runs every time, so that it would run says nothing of the host.
        if getattr(inspect.getclosurevars(operation.command_generator).nonlocals.get("func"), "is_idempotent", True):
            journal.hosts[host.name].found.append(
                Change(f"operation {name}", "no change", "a change", "would change the host")
            )
        else:
            unchecked.append(name)
    state.ops[host].clear()
    return unchecked
