"""Sends requests to the loop in `scripts/loop.ps1`.

The wire is ASCII, so no code page can alter it. A message is JSON, then any bytes in base64: on a line of their own in
a request, and after a tab in a reply.
"""

import itertools
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pybase64
from pyinfra import logger

from wingpu.model.errors import HostError
from wingpu.model.text import last_lines
from wingpu.remote import library
from wingpu.remote.channel import Channel, ConnectionLostError
from wingpu.remote.clixml import plain_errors

Mode = Literal["auto", "persistent", "oneshot"]

REPLY_MARK = b"@wingpu "
TOO_OLD_MARK = b"@wingpu-too-old "
CONSTRAINED_MARK = b"@wingpu-constrained "
MAX_REPLY_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
BULK_BYTES = 2**20
HANDSHAKE_SECONDS = 40
RETRY_PAUSES = (0, 1, 3, 10)
POWERSHELL = r"WindowsPowerShell\v1.0\powershell.exe"


class ScriptError(HostError):
    """A script ran, and threw."""


class LoopError(ConnectionLostError):
    """WinRM works, but PowerShell ended or went silent without a reply."""


@dataclass(frozen=True)
class Request:
    script: str
    arguments: Mapping[str, object] = field(default_factory=dict, repr=False)
    payload: bytes = field(default=b"", repr=False)
    lock: Mapping[str, object] | None = None
    seconds: float = 600
    repeatable: bool = True


@dataclass(frozen=True)
class Reply:
    value: Any = None
    payload: bytes = b""
    error: str | None = None


class Session:
    """One PowerShell for all requests or, where that fails, one for each batch."""

    def __init__(self, channel: Channel, mode: Mode = "auto", meanwhile: Callable[[], object] = lambda: None) -> None:
        """`meanwhile` is work for the control machine to do while PowerShell starts."""
        self.mode = mode
        self._meanwhile = meanwhile
        self._channel = channel
        self._ids = itertools.count(1)
        self._running = False
        self._sent: set[str] = set()
        self._unread = bytearray()

    def open(self) -> None:
        hello = [Request("hello", seconds=HANDSHAKE_SECONDS)]
        try:
            try:
                (reply,) = self._repeating(hello, final=LoopError)
            except LoopError as error:
                if self.mode != "auto":
                    raise
                logger.debug("Falling back to one PowerShell per request: %r", error)
                self.mode = "oneshot"
                (reply,) = self._repeating(hello, final=LoopError)
            if reply.error:
                raise HostError(reply.error)
            if not reply.value["is_administrator"]:
                raise HostError(
                    "This logon has no administrator rights.",
                    "Use an administrator; for a local one, set LocalAccountTokenFilterPolicy to 1 on the host.",
                )
        except LoopError as error:
            raise HostError(
                str(error),
                "\n  Start Windows PowerShell on the host to see what stops it. "
                "Look at its antivirus, at AppLocker, and at the quota MaxMemoryPerShellMB.",
            ) from None
        except HostError:
            self.close()
            raise
        if self.mode == "auto":
            self.mode = "persistent"

    def close(self) -> None:
        self._running = False
        self._channel.close()

    def quotas(self) -> dict[str, int]:
        return self._channel.quotas()

    def call(self, *requests: Request) -> Reply:
        """The reply to the last request, or else the first error."""
        replies = self.call_all(requests)
        for reply in replies:
            if reply.error is not None:
                raise ScriptError(reply.error)
        return replies[-1]

    def call_all(self, requests: Sequence[Request]) -> list[Reply]:
        """Run several requests in one round trip. Each reply carries its own error."""
        if all(request.repeatable for request in requests):
            return self._repeating(requests)
        return [self._once(request) for request in requests]

    def _repeating(self, requests: Sequence[Request], final: type[Exception] | tuple[()] = ()) -> list[Reply]:
        """After a loss, start a new PowerShell and run the requests again."""
        pauses = iter(RETRY_PAUSES)
        while True:
            try:
                return self._exchange(requests)
            except ConnectionLostError as error:
                self.close()
                if isinstance(error, final) or (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    def _once(self, request: Request) -> Reply:
        """After a loss, ask the same PowerShell again. It knows the id, and only repeats its answer."""
        if self.mode == "oneshot":
            return self._once_alone(request)
        if not self._running:
            self._repeating([Request("hello")])
        id_, pauses = next(self._ids), iter(RETRY_PAUSES)
        # The empty line ends whatever part of an earlier try has arrived.
        message = b"\r\n" + self._encode(id_, request)
        while True:
            try:
                self._channel.send(message)
                return self._read_reply(id_, request)
            except ConnectionLostError as error:
                if isinstance(error, LoopError) or (pause := next(pauses, None)) is None:
                    self.close()
                    raise
                self._unread.clear()
                time.sleep(pause)

    def _once_alone(self, request: Request) -> Reply:
        """A PowerShell that has answered one request has ended, so nobody could be asked again."""
        try:
            return self._exchange([request])[0]
        except ConnectionLostError:
            self.close()
            raise

    def _exchange(self, requests: Sequence[Request]) -> list[Reply]:
        oneshot = self.mode == "oneshot"
        lines = [] if self._running else [self._start(oneshot)]
        ids = [next(self._ids) for _ in requests]
        for id_, request in zip(ids, requests, strict=True):
            # The host works on one large request while the next is on its way.
            if lines and len(lines[-1]) > BULK_BYTES:
                self._channel.send(b"".join(lines))
                lines.clear()
            lines.append(self._encode(id_, request))
        self._channel.send(b"".join(lines), end=oneshot)
        if not self._running:
            self._meanwhile()
        replies = [self._read_reply(id_, request) for id_, request in zip(ids, requests, strict=True)]
        self._running = not oneshot
        return replies

    def _start(self, oneshot: bool) -> bytes:
        if oneshot:
            arguments = library.powershell_arguments("start_oneshot")
        else:
            arguments = library.powershell_arguments("start_persistent", "-InputFormat", "None")
        self._channel.start(POWERSHELL, arguments)
        self._sent.clear()
        self._unread.clear()
        loop = library.standalone("loop") + library.source("loop")
        self._sent.update(library.libraries("loop"))
        return pybase64.b64encode(loop.encode()) + b"\r\n"

    def _encode(self, id_: int, request: Request) -> bytes:
        scripts = [request.script, "lock"] if request.lock else [request.script]
        needed = dict.fromkeys(name for script in scripts for name in (*library.libraries(script), script))
        header = {
            "id": id_,
            "sources": [{"name": n, "text": library.source(n)} for n in needed if n not in self._sent],
            "script": request.script,
            "arguments": request.arguments,
            "lock": request.lock,
            "bytes": len(request.payload),
        }
        self._sent.update(needed)
        return b"".join([json.dumps(header).encode(), b"\r\n", pybase64.b64encode(request.payload), b"\r\n"])

    def _read_reply(self, id_: int, request: Request) -> Reply:
        deadline = time.monotonic() + request.seconds
        stderr, exit_code = b"", None
        while True:
            while (end := self._unread.find(b"\n")) >= 0:
                line = bytes(self._unread[:end])
                del self._unread[: end + 1]
                if reply := _decode(line, id_):
                    return reply
            if exit_code is not None:
                said = last_lines(plain_errors(stderr.decode(errors="replace")), 10)
                raise LoopError(f"PowerShell ended with code {exit_code} before it answered:\n{said}")
            if time.monotonic() > deadline:
                raise LoopError(f'PowerShell did not finish "{request.script}" in {request.seconds:g} s.')
            if len(self._unread) > MAX_REPLY_BYTES:
                self.close()
                raise HostError(f"The host's answer is over the limit of {MAX_REPLY_BYTES >> 20} MB.")
            output = self._channel.receive()
            self._unread += output.stdout
            stderr, exit_code = (stderr + output.stderr)[:MAX_ERROR_BYTES], output.exit_code


def _decode(line: bytes, id_: int) -> Reply | None:
    """The reply in this line. Other lines are what profiles and programs wrote to the console."""
    if TOO_OLD_MARK in line[:40]:
        version = line.partition(TOO_OLD_MARK)[2].strip().decode(errors="replace")
        raise HostError(
            f"The host has PowerShell {version}, and wingpu needs 5.1.",
            "Install Windows Management Framework 5.1 there.",
        )
    if CONSTRAINED_MARK in line[:40]:
        raise HostError(
            "PowerShell on the host runs in Constrained Language mode, in which wingpu's scripts cannot work.",
            "Exempt this administrator from the script rules of AppLocker or App Control, "
            "or remove the machine variable __PSLockdownPolicy.",
        )
    if not line.startswith(REPLY_MARK):
        return None
    header, _, payload = line.removeprefix(REPLY_MARK).partition(b"\t")
    try:
        fields = json.loads(header)
        if fields["id"] != id_:
            return None
        return Reply(fields["value"], pybase64.b64decode(payload), fields["error"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise LoopError("The host's answer was garbled.") from None
