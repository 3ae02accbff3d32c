"""What was read of a host at one time."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, TypeVar, cast

from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine
from wingpu.remote.queries import LocalQuery, Query

T = TypeVar("T")


class Unread(Exception):
    """The snapshot lacks the answer to this query."""

    def __init__(self, query: Query[Any] | LocalQuery[Any]) -> None:
        self.query = query


class Snapshot:
    """It holds answers, and no way to get more. Code that is given only this can touch no host and no disk."""

    def __init__(self, answers: Mapping[str, object]) -> None:
        self._answers = MappingProxyType(dict(answers))

    def read(self, query: Query[T] | LocalQuery[T]) -> T:
        try:
            answer = self._answers[query.key]
        except KeyError:
            raise Unread(query) from None
        if isinstance(answer, HostError):
            raise answer
        return cast(T, answer)


def observe(machine: Machine, think: Callable[[Snapshot], T]) -> T:
    """Run a pure function on a snapshot. If it asks for more than that holds, it runs again on one that has more."""
    while True:
        try:
            return think(Snapshot(machine.answers))
        except Unread as unread:
            machine.prefetch([unread.query])
