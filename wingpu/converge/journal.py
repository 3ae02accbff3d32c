"""What one run of pyinfra learned of each host, for the summary and the drift report."""

import collections
import weakref
from dataclasses import dataclass, field

from pyinfra.api import State

from wingpu.converge.changes import Change


@dataclass
class HostJournal:
    found: list[Change] = field(default_factory=list)
    applied: list[Change] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    verification: str | None = None
    reboot_due: bool = False
    said: set[str] = field(default_factory=set)


@dataclass
class Journal:
    hosts: dict[str, HostJournal] = field(default_factory=lambda: collections.defaultdict(HostJournal))
    # Set by `wingpu drift`, which only looks.
    is_drift_check: bool = False
    # The operations that are wingpu's own, as against a site's.
    own_operations: set[str] = field(default_factory=set)


_journals: weakref.WeakKeyDictionary[State, Journal] = weakref.WeakKeyDictionary()


def journal_of(state: State) -> Journal:
    if state not in _journals:
        _journals[state] = Journal()
    return _journals[state]
