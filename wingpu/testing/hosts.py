"""Turns an inventory's hosts into testinfra hosts."""

from collections.abc import Sequence
from typing import Any
from unittest import mock

import testinfra.host
from pyinfra.api import Host

from wingpu.adapter.connector import machine_of
from wingpu.converge.stacks import stacks_of
from wingpu.converge.target import Target, find_target
from wingpu.testing.backend import WingpuBackend
from wingpu.testing.modules import MODULES


def load_hosts(inventory: str, limits: Sequence[str]) -> list[Host]:
    # pyinfra's loader would patch all of pytest for gevent, too late for modules that hold on to ssl.
    with mock.patch("gevent.monkey.patch_all"):
        from wingpu.adapter import inventories

    state = inventories.load(inventory, limits)
    hosts = inventories.hosts_of(state)
    stacks_of(state.inventory, state.cwd).check_all(hosts)
    return hosts


def connect(inventory_host: Host) -> testinfra.host.Host:
    machine_of(inventory_host)
    host = testinfra.host.Host(WingpuBackend(inventory_host))
    host.backend.set_host(host)
    for name, module in MODULES.items():
        setattr(host, name, module.get_module(host))
    return host


def target_of(host: Any) -> Target:
    inventory_host = host.backend.inventory_host
    state = inventory_host.state
    return find_target(host.backend.machine, stacks_of(state.inventory, state.cwd).of(inventory_host))
