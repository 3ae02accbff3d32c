"""The policies and settings that decide whether installing will work on a host."""

import datetime

from wingpu.facts.base import Value
from wingpu.remote.queries import Query, script

SMART_APP_CONTROL_ON, SMART_APP_CONTROL_UNDECIDED = 1, 2


class Proxy(Value):
    name: str
    # Its host and port. None where the variable cannot be read as an address.
    server: str | None


class ReadinessState(Value):
    smart_app_control: int
    execution_policy: str
    forbids_md5: bool
    # On mains power. Zero is never, and None is unknown.
    sleep_seconds: int | None
    time: datetime.datetime
    proxies: list[Proxy]
    # Whether the host's own settings may send these tools elsewhere than we would look.
    pip_has_settings: bool
    conda_has_settings: bool


def readiness(*conda_roots: str) -> Query[ReadinessState]:
    return script("readiness", ReadinessState.model_validate, conda_roots=list(conda_roots))
