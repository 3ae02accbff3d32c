"""`wingpu survey`"""

from wingpu.adapter import inventories  # isort: skip

import click

from wingpu.adapter.connector import machine_of
from wingpu.cli import options
from wingpu.model.errors import HostError
from wingpu.report import survey as report
from wingpu.report import terminal


@click.command()
@options.inventory
@options.limit
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of the table.")
def survey(inventory: str, limit: tuple[str, ...], as_json: bool, as_csv: bool) -> int:
    """List what the hosts have. It needs no stack, and changes nothing.

    Exits 3 if a host could not be read, so it is also the check of your connections.
    """
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    results = inventories.visit(inventories.load(inventory, limit), lambda host: report.survey_host(machine_of(host)))
    hosts = [
        report.HostSurvey(name=name, error=str(r)) if isinstance(r, HostError) else r for name, r in results.items()
    ]
    if as_json or as_csv:
        click.echo(report.as_json(hosts) if as_json else report.as_csv(hosts), nl=as_json)
    else:
        terminal.print_survey(hosts)
    return 3 if any(host.error for host in hosts) else 0
