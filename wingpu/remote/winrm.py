"""A channel over a WinRM shell."""

import contextlib
import time
import uuid
import warnings
from collections.abc import Iterator
from typing import cast
from xml.etree.ElementTree import ParseError

import certifi
import pybase64
import requests
import xmltodict
from pydantic import SecretStr
from winrm import exceptions
from winrm.protocol import Protocol

from wingpu.errors import HostError
from wingpu.remote.channel import ConnectionLostError, Output
from wingpu.remote.settings import Settings
from wingpu.text import shortened

# Base64 and the SOAP wrapping grow these to just under the envelopes of 500 KB and, on Windows 7, 150 KB.
LARGE_SEND_BYTES, SMALL_SEND_BYTES = 376_000, 108_000
# How long the host may hold a request, and how much longer we wait for its reply.
OPERATION_SECONDS, GRACE_SECONDS = 20, 10
# Windows drops an idle TCP connection after two minutes, and the sealing context goes with it.
IDLE_SECONDS = 60
# A shell faults after 1,500 commands.
COMMANDS_PER_SHELL = 1000
KNOCK_SECONDS = 5
ACCESS_DENIED = 5
_SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
_NO_ID = str(uuid.UUID(int=0))


class RejectedError(HostError):
    """The host refused the credentials. Trying again could lock the account."""


class _Protocol(Protocol):
    """Writes the envelope of a command's input once. pywinrm would write it, and scan the data, for every piece."""

    _written_for: tuple[str, str, bool] | None = None

    def send_command_input(self, shell_id: str, command_id: str, stdin_input: str | bytes, end: bool = False) -> None:
        assert isinstance(stdin_input, bytes)
        if self._written_for != (shell_id, command_id, end):
            self._written_for, self._envelope = (shell_id, command_id, end), self._write(shell_id, command_id, end)
        head, closing, tail = self._envelope.replace(_NO_ID, str(uuid.uuid4()), 1).encode().rpartition(b"</rsp:Stream>")
        self.send_message(cast(str, b"".join([head, pybase64.b64encode(stdin_input), closing, tail])))

    def _write(self, shell_id: str, command_id: str, end: bool) -> str:
        envelope = self.build_wsman_header(f"{_SHELL}/Send", f"{_SHELL}/cmd", shell_id, _NO_ID)
        stream = {"@CommandId": command_id, "@Name": "stdin", "@End": str(end).lower(), "@xmlns:rsp": _SHELL}
        return xmltodict.unparse({"env:Envelope": {**envelope, "env:Body": {"rsp:Send": {"rsp:Stream": stream}}}})


class WinRMChannel:
    def __init__(self, settings: Settings, password: SecretStr | None) -> None:
        self._settings = settings
        self._password = password
        self._protocol: Protocol | None = None
        self._last_used = 0.0
        self._shell = ""
        self._command = ""
        self._commands = 0
        self._send_bytes = LARGE_SEND_BYTES

    def knock(self) -> None:
        """Find out, in seconds and without credentials, whether anything answers."""
        settings = self._settings
        trust = (str(settings.ca_bundle) if settings.ca_bundle else True) if settings.verify_tls else False
        try:
            with requests.Session() as session, warnings.catch_warnings(action="ignore"):
                session.trust_env = False
                session.post(settings.endpoint, timeout=KNOCK_SECONDS, verify=trust, allow_redirects=False)
        except (requests.RequestException, OSError, ValueError) as error:
            raise explain(error, settings) from None

    def open_shell(self) -> None:
        if not self._shell:
            with self._request() as protocol:
                self._shell = protocol.open_shell(codepage=65001, idle_timeout="PT7200S")

    def start(self, program: str, arguments: list[str]) -> None:
        if self._commands >= COMMANDS_PER_SHELL:
            self.close()
        self.open_shell()
        with self._request() as protocol:
            if self._command:
                protocol.cleanup_command(self._shell, self._command)
                self._command = ""
            self._command = protocol.run_command(
                self._shell, program, arguments, console_mode_stdin=False, skip_cmd_shell=True
            )
            self._commands += 1

    def send(self, data: bytes, *, end: bool = False) -> None:
        start = 0
        while start < len(data):
            piece = data[start : start + self._send_bytes]
            with self._request() as protocol:
                try:
                    protocol.send_command_input(
                        self._shell, self._command, piece, end=end and start + len(piece) == len(data)
                    )
                    start += len(piece)
                except (exceptions.WSManFaultError, exceptions.WinRMTransportError, requests.ConnectionError) as error:
                    if len(piece) <= SMALL_SEND_BYTES:
                        raise
                    # The host may take only small envelopes. After a refusal, we know that nothing arrived.
                    self._send_bytes = SMALL_SEND_BYTES
                    if isinstance(error, requests.ConnectionError):
                        raise
                    self._drop_protocol()

    def receive(self) -> Output:
        with self._request() as protocol:
            try:
                stdout, stderr, code, done = protocol.get_command_output_raw(self._shell, self._command)
            except exceptions.WinRMOperationTimeoutError:
                return Output()
        return Output(stdout, stderr, code if done else None)

    def close(self) -> None:
        shell, self._shell, self._command, self._commands = self._shell, "", "", 0
        if shell:
            with contextlib.suppress(HostError), self._request() as protocol:
                protocol.close_shell(shell, close_session=False)
        self._drop_protocol()

    @contextlib.contextmanager
    def _request(self) -> Iterator[Protocol]:
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self._drop_protocol()
        try:
            self._protocol = self._protocol or self._new_protocol()
            yield self._protocol
        except Exception as error:
            # After a failed handshake, a reused Protocol would send its next message unencrypted.
            self._drop_protocol()
            raise explain(error, self._settings) from None
        self._last_used = time.monotonic()

    def _drop_protocol(self) -> None:
        if self._protocol:
            self._protocol.transport.close_session()
        self._protocol = None

    def _new_protocol(self) -> Protocol:
        settings = self._settings
        protocol = _Protocol(
            settings.endpoint,
            transport=settings.transport,
            username=settings.username,
            password=self._password.get_secret_value() if self._password else None,
            ca_trust_path=str(settings.ca_bundle) if settings.ca_bundle else certifi.where(),
            cert_pem=str(settings.client_certificate) if settings.client_certificate else None,
            cert_key_pem=str(settings.client_key) if settings.client_key else None,
            server_cert_validation="validate" if settings.verify_tls else "ignore",
            message_encryption="auto" if settings.ssl else "always",
            operation_timeout_sec=OPERATION_SECONDS,
            read_timeout_sec=OPERATION_SECONDS + GRACE_SECONDS,
            proxy=None,
        )
        # requests would search the environment for a proxy at every message.
        protocol.transport.build_session().trust_env = False
        return protocol


def explain(error: Exception, settings: Settings) -> HostError:
    """Turn whatever pywinrm, requests or an authentication library raised into a cause and a remedy."""
    address, text = settings.address, str(error)
    if isinstance(error, exceptions.AuthenticationError):
        return RejectedError(
            f'{address} rejected the credentials of "{settings.username}". Check the user name and '
            f"password, and that the host allows {settings.transport} logons."
        )
    if isinstance(error, exceptions.WSManFaultError) and error.wsman_fault_code == ACCESS_DENIED:
        return HostError(
            f'{address} accepted the password of "{settings.username}" and denied access. Use an '
            "administrator; for a local one, set LocalAccountTokenFilterPolicy to 1 on the host."
        )
    if isinstance(error, requests.exceptions.SSLError):
        if "CERTIFICATE_VERIFY_FAILED" in text or "match" in text:
            return HostError(
                f"The certificate of {address} is not trusted, or is for another name. Set winrm_ca_bundle "
                "to the PEM file of its issuer, and winrm_hostname to a name in the certificate."
            )
        return ConnectionLostError(f"TLS failed with {address}. Check that winrm_port is an HTTPS listener.")
    if isinstance(error, requests.exceptions.Timeout):
        return ConnectionLostError(f"{address} does not answer. Check that it is on, and its firewall.")
    if isinstance(error, requests.exceptions.ConnectionError):
        if "NameResolutionError" in text:
            return ConnectionLostError(f'The name "{settings.hostname}" is unknown. Check winrm_hostname.')
        if "NewConnectionError" in text:
            return ConnectionLostError(
                f"Nothing accepts connections at {address}. Check that the host is on, that WinRM is "
                "enabled there, and winrm_port."
            )
        return ConnectionLostError(f"{address} dropped the connection. Check winrm_port and winrm_ssl.")
    if isinstance(error, ParseError):
        return ConnectionLostError(f"What answers at {address} is not WinRM. Check winrm_port.")
    return ConnectionLostError(f"WinRM failed at {address}: {type(error).__name__}: {shortened(text, 300)}")
