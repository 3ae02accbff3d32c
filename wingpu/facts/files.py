"""Files on a host."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from wingpu.adapter.connector import ScriptCommand
from wingpu.facts.base import ScriptFact, Value

_DEFAULTS = {"root": None, "stamp": None, "sha256": None, "hash": True, "content": 0, "to_change": False}


class FileState(Value):
    stamp: str | None = None
    sha256: str | None = None
    is_folder: bool = False
    link: str | None = None
    content: str | None = None
    # Why a file in a profile cannot be read, made or changed.
    obstacle: str | None = None

    @property
    def exists(self) -> bool:
        return self.stamp is not None

    @property
    def data(self) -> bytes | None:
        return None if self.content is None else base64.b64decode(self.content)


class Files(ScriptFact[list[FileState]]):
    """The state of each path, in order. A table in place of a path takes the options of `scripts/files.ps1`."""

    def command(self, paths: str | Sequence[str | Mapping[str, object]]) -> ScriptCommand:
        tables = [
            {"path": path} if isinstance(path, str) else path for path in ([paths] if isinstance(paths, str) else paths)
        ]
        return ScriptCommand("files", files=[{**_DEFAULTS, **table} for table in tables])

    @staticmethod
    def parse(answer: Any) -> list[FileState]:
        return [FileState.model_validate(state) for state in answer]


class Listing(ScriptFact[dict[str, str]]):
    """The stamp of each file that matches a pattern, in the order of the folders. Only local drives are read."""

    def command(self, folders: Sequence[str], patterns: Sequence[str]) -> ScriptCommand:
        distinct: dict[str, str] = {}
        for folder in folders:
            # A share cannot be read from a remote logon, and trying can take minutes.
            if re.match(r"[A-Za-z]:\\", folder):
                distinct.setdefault(folder.rstrip("\\").lower(), folder.rstrip("\\"))
        return ScriptCommand("listing", folders=list(distinct.values()), patterns=list(patterns))

    @staticmethod
    def parse(answer: Any) -> dict[str, str]:
        return {item["path"]: item["stamp"] for item in answer}


class Folders(ScriptFact[list[str]]):
    """Which of these folders exist under which of these roots."""

    def command(self, roots: Sequence[str], folders: Sequence[str]) -> ScriptCommand:
        return ScriptCommand("folders", roots=list(roots), folders=list(folders))

    @staticmethod
    def parse(answer: Any) -> list[str]:
        return list(answer)
