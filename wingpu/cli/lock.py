"""`wingpu lock`"""

from wingpu.adapter import inventories  # isort: skip

from dataclasses import dataclass
from pathlib import Path

import click
from pyinfra.api import Host, State

from wingpu.adapter.connector import machine_of
from wingpu.artifacts.locks.file import FILE_NAME, Lock, read_lock, write_lock
from wingpu.artifacts.locks.update import Wanted, update
from wingpu.catalog.plan import Plan
from wingpu.cli import options
from wingpu.converge.stacks import stacks_of
from wingpu.converge.target import find_target
from wingpu.facts import CondaEnv
from wingpu.model.errors import HostError
from wingpu.model.text import printable


@dataclass(frozen=True)
class Surveyed:
    plans: list[Plan]
    wanted: list[Wanted]
    unknown: list[str]


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def read_plans(state: State, upstream: bool) -> Surveyed:
    """Resolve each host's plan for the hardware that it has."""
    stacks = stacks_of(state.inventory, state.cwd)
    stacks.check_all(inventories.hosts_of(state))

    def read(host: Host) -> tuple[Plan, list[Wanted]]:
        machine = machine_of(host)
        target = find_target(machine, stacks.of(host), asks_indexes=not upstream)
        envs = [env for env in target.plan.envs if env.present]
        states = [CondaEnv.read(machine, target.env_prefix(machine, env)) for env in envs]
        return target.plan, [
            Wanted(host.name, env, target.plan.mirror, found) for env, found in zip(envs, states, strict=True)
        ]

    surveyed = Surveyed([], [], [])
    for name, result in inventories.visit(state, read).items():
        if isinstance(result, HostError):
            say(f"{name} keeps what it had, since it could not be planned: {result}")
            surveyed.unknown.append(name)
        else:
            surveyed.plans.append(result[0])
            surveyed.wanted.extend(result[1])
    if not surveyed.plans:
        raise HostError("No host could be planned, so nothing was written.")
    return surveyed


@click.command()
@options.inventory
@options.limit
@click.option("--upgrade", is_flag=True, help="Solve again even where the lock still fits.")
@options.upstream
def lock(inventory: str, limit: tuple[str, ...], upgrade: bool, upstream: bool) -> None:
    """Pin every conda and pip package, with its hash, in wingpu.lock. Hosts that are off keep their entries."""
    state = inventories.load(inventory, limit)
    surveyed = read_plans(state, upstream)
    planned = {host.name for host in inventories.hosts_of(state)} - set(surveyed.unknown)
    new = update(read_lock(Path.cwd()) or Lock(), surveyed.wanted, planned, say, upgrade=upgrade, upstream=upstream)
    write_lock(Path.cwd(), new)
    say(
        f"{FILE_NAME} pins {sum(len(env.conda) + len(env.pip) for env in new.envs)} packages, for {len(new.envs)} envs."
    )
