"""The one comparison that deploy, --dry and drift all use."""

import abc
import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from wingpu.engine.needs import Need
from wingpu.model.text import shortened
from wingpu.remote.machine import Machine

MAX_DIFF_LINES = 200


@dataclass(frozen=True)
class Change:
    resource: str
    expected: str
    actual: str
    message: str
    diff: str | None = None
    # What a person must do, where a deploy will not repair it.
    remedy: str | None = None

    def __str__(self) -> str:
        return f"{self.resource}: {self.message}"


class Resource(abc.ABC):
    """Something on a host that wingpu keeps as the plan wants it."""

    @abc.abstractmethod
    def changes(self, machine: Machine) -> list[Change]:
        """How the host differs. Only reads, and is right while earlier operations have yet to run."""

    def needs(self, machine: Machine) -> Iterable[Need]:
        """What `apply` will need. Like `changes`, it only reads, and is right before earlier operations have run."""
        return ()

    @abc.abstractmethod
    def apply(self, machine: Machine) -> None:
        """Repair what `changes` finds."""


def repairable(changes: list[Change]) -> list[Change]:
    return [change for change in changes if change.remedy is None]


def text_diff(actual: str, expected: str) -> str:
    lines = list(difflib.unified_diff(actual.splitlines(), expected.splitlines(), "actual", "expected", lineterm=""))
    more = [f"... and {len(lines) - MAX_DIFF_LINES} more lines"] if len(lines) > MAX_DIFF_LINES else []
    return "\n".join([*(shortened(line, 500) for line in lines[:MAX_DIFF_LINES]), *more])
