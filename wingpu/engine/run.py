"""All that one run remembers. It loads little, so that PowerShell can be started before the rest is."""

import collections
import enum
import functools
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from wingpu.engine.journal import Journal

if TYPE_CHECKING:
    from wingpu.target.stacks import Stacks


class Purpose(enum.Enum):
    DEPLOY = "deploy"
    # The other three only look.
    DRY = "dry"
    DOCTOR = "doctor"
    DRIFT = "drift"


class Run:
    def __init__(self, purpose: Purpose = Purpose.DEPLOY) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.purpose = purpose
        self.journals: dict[str, Journal] = collections.defaultdict(Journal)
        # Whether each step comes with the lines that it changes.
        self.shows_diffs = False

    @functools.cached_property
    def stacks(self) -> "Stacks":
        from wingpu.target.stacks import Stacks

        return Stacks(self.project())

    def project(self) -> Path:
        return Path.cwd()
