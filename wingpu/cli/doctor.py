"""`wingpu doctor`"""

from wingpu.adapter import inventories  # isort: skip

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import click
from pyinfra.api import Host, State

from wingpu.adapter.connector import machine_of
from wingpu.catalog.plan import Plan
from wingpu.cli import detection, options
from wingpu.converge.journal import journal_of
from wingpu.converge.run import target_of
from wingpu.converge.stacks import stacks_of
from wingpu.engine.health import check_host
from wingpu.facts import Gpus, Windows
from wingpu.facts.readiness import Readiness
from wingpu.model.errors import HostError, MismatchError, WingpuError
from wingpu.model.problem import Problem
from wingpu.remote.channel import ConnectionLostError
from wingpu.remote.failures import UnknownNameError
from wingpu.remote.machine import Machine
from wingpu.report import bundle as bundles
from wingpu.report.doctor import Examined, as_text, exit_code
from wingpu.report.drift import port_in, without_address
from wingpu.report.survey import survey_host
from wingpu.stack.userfiles import write_text


@click.command()
@options.inventory
@options.limit
@options.deploy
@click.option(
    "--bundle",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a JSON file for a bug report. It holds no secret.",
)
def doctor(inventory: str, limit: tuple[str, ...], deploy: str, bundle: Path | None) -> int:
    """Say whether a deploy will work on each host and, if not, why and what to do. It changes nothing.

    Exits 0 if all are ready, 2 for any problem, 3 if there is none but a host is unknown, and 1 if it could not run.
    """
    state = detection.load(inventory, limit, deploy, preflight=True)
    results = inventories.visit(state, lambda host: _examine(state, host, deploy, bool(bundle)))
    hosts = []
    for host in inventories.hosts_of(state):
        result = results[host.name]
        examined = _not_examined(host, result) if isinstance(result, HostError) else result
        if bundle:
            examined.facts["connection"] = bundles.connection_facts(host.data.dict())
            examined.facts["stack"] = bundles.stack_facts(stacks_of(state.inventory, state.cwd).of(host).stack)
        hosts.append(examined)
    click.echo(as_text(hosts))
    if bundle:
        write_text(bundle, bundles.as_json(hosts))
        click.echo(f"Wrote {bundle}. It names your hosts and their folders, so read it before you share it.", err=True)
    return exit_code(hosts)


def _examine(state: State, host: Host, deploy: str, with_facts: bool) -> Examined:
    machine, entry = machine_of(host), journal_of(state).hosts[host.name]
    detection.run(deploy)
    state.ops[host].clear()
    problems = entry.preflight.problems() if entry.preflight else []
    for error in entry.exceptions:
        if isinstance(error, ConnectionLostError):
            raise error
        problems.append(Problem.of(error) if isinstance(error, WingpuError) else Problem(entry.errors[-1], ""))
    if host in state.failed_hosts and not entry.errors:
        problems.append(Problem("A fact of the site's own could not be read.", "Run pyinfra with --dry to see which."))
    # What a deploy leaves to a person does not stop it, but is better known beforehand.
    findings = [change for change in entry.found if change.remedy and change.resource != "reboot"]
    problems += [Problem(str(change), change.remedy or "", blocks=False) for change in findings]

    plan = None
    with contextlib.suppress(MismatchError):
        plan = target_of(machine, None).plan
    if not stacks_of(state.inventory, state.cwd).of(host).stack.model_fields_set:
        problems.append(Problem("The host has no stack.", "Give its group a file in group_data.", blocks=False))
    problems += [Problem(warning, "", blocks=False) for warning in (plan.warnings if plan else ())]
    problems += check_host(machine, plan)
    distinct = {problem.cause: problem for problem in sorted(problems, key=lambda problem: problem.blocks)}
    return Examined(host.name, list(distinct.values()), facts=_facts(machine, plan) if with_facts else {})


def _not_examined(host: Host, error: HostError) -> Examined:
    failure = getattr(host.connector, "failure", None)
    cause = without_address((failure or error).cause, "the host")
    cause = "The host" + cause.removeprefix("the host") if cause.startswith("the host") else cause
    port = port_in((failure or error).cause)
    problem = Problem(cause, (failure or error).remedy.strip(), f"wingpu tried port {port}." if port else "")
    if isinstance(failure, UnknownNameError):
        return Examined(host.name, [Problem("Its name is not in DNS.", "Check winrm_hostname, or give an address.")])
    if failure is None or isinstance(failure, ConnectionLostError):
        return Examined(host.name, silence=problem)
    return Examined(host.name, [problem])


def _facts(machine: Machine, plan: Plan | None) -> dict[str, Any]:
    return {
        "mode": machine.session.mode,
        "survey": survey_host(machine).model_dump(mode="json"),
        "product": Windows.read(machine).product,
        "gpus": Gpus.read(machine).to_json(),
        "settings": Readiness.read(machine).to_json(),
        "choices": [dataclasses.asdict(choice) for choice in plan.choices] if plan else None,
    }
