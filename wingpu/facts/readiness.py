"""The policies and settings that decide whether installing will work on a host."""

import datetime
from collections.abc import Sequence
from typing import Any

from wingpu.adapter.connector import ScriptCommand
from wingpu.facts.base import ScriptFact, Value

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


class Readiness(ScriptFact[ReadinessState]):
    def command(self, conda_roots: Sequence[str] = ()) -> ScriptCommand:
        return ScriptCommand("readiness", conda_roots=list(conda_roots))

    @staticmethod
    def parse(answer: Any) -> ReadinessState:
        return ReadinessState.model_validate(answer)
