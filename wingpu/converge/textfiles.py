"""Small files whose whole content wingpu decides."""

import codecs
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from wingpu.converge.changes import Change, text_diff
from wingpu.facts import Files
from wingpu.facts.files import FileState
from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine

MAX_DIFF_BYTES = 64 * 1024
_BOMS = {
    codecs.BOM_UTF8: ("UTF-8 with a BOM", "utf-8-sig"),
    codecs.BOM_UTF16_LE: ("UTF-16", "utf-16"),
    codecs.BOM_UTF16_BE: ("UTF-16", "utf-16"),
}


@dataclass(frozen=True)
class TextFile:
    path: str
    data: bytes
    # The profile that the file is in. Its owner could have made any folder under it a junction.
    profile: str | None = None
    overwrite: bool = True

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def differences(machine: Machine, files: Sequence[TextFile]) -> list[tuple[TextFile, Change]]:
    if not files:
        return []
    asked = [
        {"path": f.path, "root": f.profile, "sha256": f.sha256, "content": MAX_DIFF_BYTES, "to_change": f.overwrite}
        for f in files
    ]
    found = [(file, _compare(file, state)) for file, state in zip(files, Files.read(machine, asked), strict=True)]
    return [(file, change) for file, change in found if change]


def back_up(machine: Machine, files: Sequence[TextFile]) -> dict[str, str]:
    """Where the present content is kept, for each of these files that exists."""
    kept = machine.change("back_up", files=[{"path": file.path, "root": file.profile} for file in files])
    return {file.path: backup for file, backup in zip(files, kept, strict=True) if backup}


def obstructed(file: TextFile, expected: str, obstacle: str) -> Change:
    remedy = "Ask the profile's owner to close it or move it away, and run again."
    return Change(f"file {file.path}", expected, "unknown", f"is out of reach: {obstacle}", remedy=remedy)


def write(machine: Machine, files: Sequence[TextFile]) -> dict[str, str]:
    """Write each atomically. Returns the backup of each file that was overwritten."""
    backups: dict[str, str] = {}
    for data in dict.fromkeys(file.data for file in files):
        targets = [{"path": file.path, "root": file.profile} for file in files if file.data == data]
        kept = machine.change("write_file", data, targets=targets)
        backups |= {str(target["path"]): backup for target, backup in zip(targets, kept, strict=True) if backup}
    return backups


def _compare(file: TextFile, state: FileState) -> Change | None:
    resource, expected = f"file {file.path}", f"sha256 {file.sha256[:12]}"
    if state.link:
        remedy = "wingpu does not follow links in a profile. Ask its owner to replace the link."
        return Change(resource, expected, f"behind the link {state.link}", f"{state.link} is a link.", remedy=remedy)
    if state.obstacle and (file.overwrite or not state.exists):
        return obstructed(file, expected, state.obstacle)
    if state.is_folder:
        if file.profile is None:
            raise HostError(f"{file.path} is a folder. Name a file in the stack, or move the folder away.")
        return Change(resource, expected, "a folder", "is a folder.", remedy="Ask its owner to move it away.")
    wanted = file.data.decode()
    if not state.exists:
        return Change(resource, expected, "absent", "is missing", text_diff("", wanted))
    if state.sha256 == file.sha256 or not file.overwrite:
        return None
    message, diff = "differs", None
    if (data := state.data) is not None:
        name, encoding = next((kind for bom, kind in _BOMS.items() if data.startswith(bom)), ("", "utf-8"))
        diff = text_diff(data.decode(encoding, errors="replace"), wanted) or None
        message = f"was saved as {name}" if name else message if diff else "differs in its line endings"
    return Change(resource, expected, f"sha256 {(state.sha256 or '')[:12]}", message, diff)
