"""Streams files to and from a host, a piece at a time, and checks their hash."""

import hashlib
from collections.abc import Callable
from typing import IO, Any

from wingpu.errors import HostError
from wingpu.remote.session import Reply, Request

PIECE_BYTES = 3 * 2**20
Call = Callable[[Request], Reply]


def upload(call: Call, source: IO[Any], destination: str) -> str:
    """Write `source` to `destination`, which changes only once all has arrived. Returns the SHA-256."""
    digest, offset = hashlib.sha256(), 0
    while True:
        piece = source.read(PIECE_BYTES)
        data = piece.encode() if isinstance(piece, str) else piece
        digest.update(data)
        sha256 = None if data else digest.hexdigest()
        call(Request("upload", {"path": destination, "offset": offset, "sha256": sha256}, data))
        if sha256:
            return sha256
        offset += len(data)


def download(call: Call, source: str, destination: IO[bytes]) -> None:
    digest, offset = hashlib.sha256(), 0
    while True:
        reply = call(Request("download", {"path": source, "offset": offset, "count": PIECE_BYTES}))
        destination.write(reply.payload)
        digest.update(reply.payload)
        offset += len(reply.payload)
        if reply.value["sha256"] == digest.hexdigest():
            return
        if reply.value["sha256"] or not reply.payload:
            raise HostError(f"{source} changed while it was being read. Try again when nothing writes to it.")
