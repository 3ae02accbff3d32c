"""One connected host, as facts and operations see it."""

import contextlib
import dataclasses
import getpass
import json
import os
import socket
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from wingpu.model.errors import HostError
from wingpu.remote import jobs
from wingpu.remote.session import Reply, Request, ScriptError, Session

T = TypeVar("T")
LOCK_SECONDS = 300


@dataclass(frozen=True)
class Query(Generic[T]):
    """A script that only reads, and the parser of its answer."""

    request: Request
    parse: Callable[[Any], T]

    @property
    def key(self) -> str:
        return json.dumps([self.request.script, self.request.arguments])


@dataclass(frozen=True)
class Ran:
    exit_code: int
    stdout: list[str]
    stderr: list[str]


class Machine:
    """Remembers what it read until something changes, and locks the host at the first change."""

    def __init__(self, name: str, session: Session, say: Callable[[str], None]) -> None:
        self.name = name
        self.session = session
        self.say = say
        self._answers: dict[str, Reply] = {}
        self._parsed: dict[str, object] = {}
        self._locked = False
        self._lock: dict[str, object] = {
            "token": uuid.uuid4().hex,
            "user": _user_name(),
            "controller": socket.gethostname(),
            "process": os.getpid(),
            "seconds": LOCK_SECONDS,
            "replace": None,
        }

    def read(self, query: Query[T]) -> T:
        """The answer, or an error: a fact that cannot be read never passes for an absent one."""
        key = query.key
        if key not in self._parsed:
            self.prefetch([query])
            reply = self._answers[key]
            if reply.error is not None:
                raise ScriptError(f"Could not read the host's {query.request.script}: {reply.error}")
            self._parsed[key] = query.parse(reply.value)
        return cast(T, self._parsed[key])

    def prefetch(self, queries: Sequence[Query[Any]]) -> None:
        missing = {query.key: query.request for query in queries if query.key not in self._answers}
        if missing:
            self._answers.update(zip(missing, self.session.call_all(list(missing.values())), strict=True))

    def forget(self) -> None:
        self._answers.clear()
        self._parsed.clear()

    def run_powershell(
        self,
        text: str,
        *,
        stdin: Sequence[str] = (),
        directory: str | None = None,
        variables: Mapping[str, str] | None = None,
        seconds: int = 0,
    ) -> Ran:
        """Run a user's own command. It may do anything, so it is never sent twice."""
        self.forget()
        pairs = [{"name": name, "value": str(value)} for name, value in (variables or {}).items()]
        values = {"text": text, "stdin": stdin, "directory": directory, "variables": pairs, "seconds": seconds}
        patience = seconds + 60 if seconds else float("inf")
        return Ran(**self.session.call(Request("exec", values, seconds=patience, repeatable=False)).value)

    def change(self, script: str, payload: bytes = b"", /, **arguments: object) -> Any:
        return self.call_locked(Request(script, arguments, payload)).value

    def call_locked(self, *requests: Request) -> Reply:
        self.lock()
        self.forget()
        return self.session.call(*(dataclasses.replace(request, lock=self._lock) for request in requests))

    def lock(self) -> None:
        """Take the host, and wait for any job that an interrupted run left running."""
        if self._locked:
            return
        state = self.session.call(Request("lock", self._lock)).value
        holder = state["holder"]
        if holder and holder["controller"] == self._lock["controller"] and _has_ended(holder["process"]):
            state = self.session.call(Request("lock", {**self._lock, "replace": holder["token"]})).value
            holder = state["holder"]
        if holder:
            raise HostError(
                f"{holder['user']} on {holder['controller']} is changing this host. Wait for that run to "
                f"end; if it has died, its lock lapses within {LOCK_SECONDS // 60} minutes."
            )
        self._locked = True
        self.forget()
        for job_id in self.change("job_list"):
            jobs.wait(self, job_id, "a job that an earlier run started")

    def unlock(self) -> None:
        if self._locked:
            self._locked = False
            with contextlib.suppress(HostError):
                self.session.call(Request("unlock", self._lock, repeatable=False))

    def close(self) -> None:
        self.unlock()
        self.session.close()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run as a user that has no name.
        return "someone"


def _has_ended(process: int) -> bool:
    # On Windows, signal 0 is Ctrl-C and not a probe.
    if os.name == "nt":
        return False
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    return False
