"""Ties a run of the engine to pyinfra's state."""

import functools
from collections.abc import Iterator
from pathlib import Path

from pyinfra.api import Host, State

from wingpu.adapter.connector import machine_of
from wingpu.adapter.stacks import InventoryStacks
from wingpu.engine.kinds import Call
from wingpu.engine.run import HostRun, Run
from wingpu.remote.logon import Logons
from wingpu.target.stacks import Stacks


class PyinfraRun(Run):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.logons = Logons()
        # Our calls, by the name of the host and the hash of the operation.
        self.calls: dict[tuple[str, str], Call] = {}
        # The hashes of the operations that are ours, or that are made of ours.
        self.own_operations: set[str] = set()
        self.has_checked_stacks = self.has_shown_plan = False
        self._hosts: dict[str, HostRun] = {}

    @functools.cached_property
    def stacks(self) -> Stacks:
        # A program that uses pyinfra's API sets its folder only after this has been made.
        return Stacks(Path(self.state.cwd or Path.cwd()))

    @functools.cached_property
    def inventory(self) -> InventoryStacks:
        return InventoryStacks(self.state.inventory, self.stacks)

    def hosts(self) -> list[Host]:
        return sorted(filter(self.state.is_host_in_limit, self.state.inventory), key=lambda host: host.name)

    def check_stacks(self) -> None:
        """Raise for a stack that is wrong on any hardware."""
        if not self.has_checked_stacks:
            self.inventory.check_all(self.hosts())
            self.has_checked_stacks = True

    def on(self, host: Host) -> HostRun:
        machine = machine_of(host)
        if host.name not in self._hosts or self._hosts[host.name].machine is not machine:
            data = host.data
            self._hosts[host.name] = HostRun(
                self,
                machine,
                self.inventory.of(host),
                deep=bool(data.get("wingpu_deep")),
                reverify=bool(data.get("reverify")),
                has_preflight=str(data.get("preflight", True)).lower() not in ("false", "0", "no", "off"),
            )
        return self._hosts[host.name]

    def leave(self, host: Host) -> None:
        """Free what was read of a host, once only its journal is needed."""
        self._hosts.pop(host.name, None)

    def after(self, host: Host, op_hash: str) -> Iterator[Call | None]:
        """The operations that are sure to follow, with None for each of the site's own."""
        operations = self.state.ops[host]
        hashes = list(operations)
        for later in hashes[hashes.index(op_hash) + 1 :] if (host.name, op_hash) in self.calls else ():
            call, arguments = self.calls.get((host.name, later)), operations[later].global_arguments
            if call is None or not (arguments.get("_if") or arguments.get("_ignore_errors")):
                yield call


def run_of(state: State) -> PyinfraRun:
    run: PyinfraRun | None = getattr(state, "wingpu", None)
    if run is None:
        run = PyinfraRun(state)
        setattr(state, "wingpu", run)  # noqa: B010
    return run
