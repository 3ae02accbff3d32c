"""WinRM's HTTP side: NTLM, sealed messages and HTTPS. It listens on loopback only, since Wine confines nothing."""

import base64
import contextlib
import ipaddress
import os
import re
import socket
import ssl
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import spnego
from spnego.exceptions import SpnegoError

from wingpu.sandbox.cache import SandboxError
from wingpu.sandbox.shells import Shells

_PROTOCOL = "application/HTTP-SPNEGO-session-encrypted"
_SOAP = "application/soap+xml;charset=UTF-8"
_BOUNDARY = b"--Encrypted Boundary"
_STREAM = b"Content-Type: application/octet-stream\r\n"
MAX_BODY_BYTES = 8 * 2**20
_ntlm_users = threading.Lock()


class DropConnection(Exception):
    """Raised by a test's hook: the TCP connection closes with no reply."""


class LoopbackServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: str, port: int, handler: Any) -> None:
        if not ipaddress.ip_address(address).is_loopback:
            raise SandboxError(f"{address} is not a loopback address. The sandbox confines nothing.")
        try:
            super().__init__((address, port), handler)
        except OSError as error:
            raise SandboxError(
                f"Cannot listen on {address}:{port} ({error.strerror}). If another project's sandbox runs, "
                "stop it there with: wingpu sandbox down"
            ) from None

    def server_bind(self) -> None:
        # HTTPServer would look its own name up in DNS.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        self.server_port = self.server_address[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError | DropConnection):
            super().handle_error(request, client_address)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class WinRMServer(LoopbackServer):
    def __init__(
        self, address: str, port: int, shells: Shells, users_file: Path, certificate: Path | None = None
    ) -> None:
        super().__init__(address, port, _Handler)
        self.shells = shells
        self.users_file = users_file
        self.latency = 0.0
        self.cleartext_bodies = 0
        self.rejected_logons = 0
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if certificate else None
        if self.tls and certificate:
            self.tls.load_cert_chain(certificate)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120
    server: WinRMServer
    # NTLM authenticates the TCP connection, and there is one handler for each.
    _ntlm: Any = None

    def setup(self) -> None:
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self) -> None:
        with contextlib.suppress(OSError):
            super().finish()
        if self.server.tls:
            self.request.close()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if length > MAX_BODY_BYTES:
            self.close_connection = True
            return self._reply(413)
        body = self.rfile.read(length)
        time.sleep(self.server.latency)
        sealed = self.headers.get("Content-Type", "").startswith("multipart/encrypted")
        cleartext = bool(body) and not sealed and not self.server.tls
        self.server.cleartext_bodies += cleartext
        challenge = self._authenticate()
        if not (self._ntlm and self._ntlm.complete):
            return self._reply(400) if sealed else self._reply(401, challenge=challenge)
        if cleartext:
            return self._reply(401, challenge="Negotiate")
        if not body:
            return self._reply(200)
        status, answer = self.server.shells.handle(self._unseal(body) if sealed else body)
        if not sealed:
            return self._reply(status, answer)
        kind = f'multipart/encrypted;protocol="{_PROTOCOL}";boundary="Encrypted Boundary"'
        return self._reply(status, self._seal(answer), kind)

    def _authenticate(self) -> str:
        """Take the next step of the handshake, and return the WWW-Authenticate header."""
        scheme, _, encoded = self.headers.get("Authorization", "").partition(" ")
        if scheme not in ("Negotiate", "NTLM"):
            return "Negotiate"
        token = base64.b64decode(encoded)
        # pyspnego takes its users from this variable alone.
        with _ntlm_users:
            os.environ["NTLM_USER_FILE"] = str(self.server.users_file)
            try:
                if token[8:9] == b"\x01" or not self._ntlm:
                    self._ntlm = spnego.server(protocol="ntlm", options=spnego.NegotiateOptions.use_ntlm)
                answer = self._ntlm.step(token)
            except SpnegoError:
                self.server.rejected_logons += 1
                self._ntlm = answer = None
            finally:
                del os.environ["NTLM_USER_FILE"]
        return f"{scheme} {base64.b64encode(answer).decode()}" if answer else "Negotiate"

    def _unseal(self, body: bytes) -> bytes:
        head, _, rest = body.partition(_STREAM)
        (signature_length,) = struct.unpack_from("<i", rest)
        stated = re.search(rb"Length=(\d+)", head)
        start = 4 + signature_length
        return bytes(self._ntlm.unwrap_winrm(rest[4:start], rest[start : start + int(stated[1] if stated else 0)]))

    def _seal(self, message: bytes) -> bytes:
        signature, data, _ = self._ntlm.wrap_winrm(message)
        head = f"\tContent-Type: {_PROTOCOL}\r\n\tOriginalContent: type={_SOAP};Length={len(message)}\r\n"
        parts = [_BOUNDARY, b"\r\n", head.encode(), _BOUNDARY, b"\r\n\t", _STREAM]
        return b"".join([*parts, struct.pack("<i", len(signature)), signature, data, _BOUNDARY, b"--\r\n"])

    def _reply(self, status: int, body: bytes = b"", kind: str = _SOAP, challenge: str = "") -> None:
        self.send_response(status)
        if challenge:
            self.send_header("WWW-Authenticate", challenge)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
