"""Finds the password for a host."""

import getpass
import os
import sys
import threading

from pydantic import SecretStr

from wingpu.model.errors import HostError
from wingpu.remote.settings import Settings

VARIABLE = "WINGPU_PASSWORD"
KEYRING_SERVICE = "wingpu"


class Passwords:
    """Asks the keyring, or the user, once for each account."""

    def __init__(self, *, may_prompt: bool = True) -> None:
        self._may_prompt = may_prompt
        self._known: dict[str, str | None] = {}
        # While one host waits for the keyring, the others would each go on to a prompt of their own.
        self._asking = threading.Lock()

    def find(self, settings: Settings) -> SecretStr | None:
        """Try the inventory, a file, the environment, the keyring and then a prompt."""
        if settings.password is not None or not settings.needs_password:
            return settings.password
        if settings.password_file:
            try:
                return SecretStr(settings.password_file.read_text("utf-8-sig").rstrip("\r\n"))
            except (OSError, UnicodeError):
                raise HostError(
                    f"winrm_password_file names {settings.password_file}, which cannot be read as text. "
                    "Put the password in that file, or remove the setting."
                ) from None
        with self._asking:
            password = os.environ.get(VARIABLE) or self._stored_or_typed(settings.username or "")
        if not password:
            raise HostError(
                f'There is no password for "{settings.username}". Set the variable {VARIABLE}, '
                f"or store it with: keyring set {KEYRING_SERVICE} {settings.username}"
            )
        return SecretStr(password)

    def _stored_or_typed(self, username: str) -> str | None:
        if username in self._known:
            return self._known[username]
        # Importing keyring scans for back ends, which most runs need not wait for.
        import keyring.errors

        try:
            password = keyring.get_password(KEYRING_SERVICE, username)
        except keyring.errors.KeyringError:
            password = None
        if not password and self._may_prompt and sys.stdin.isatty():
            password = getpass.getpass(f"WinRM password for {username}: ")
        self._known[username] = password
        return password
