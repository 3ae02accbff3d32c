"""Sets of files that wingpu takes from archives, places all at once, and keeps a record of."""

import ntpath
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from wingpu.artifacts import local
from wingpu.converge.fetch import check_disk
from wingpu.facts import Files
from wingpu.facts.records import Record, read_record, write_record
from wingpu.model.errors import HostError
from wingpu.remote import jobs
from wingpu.remote.machine import Machine
from wingpu.remote.session import Request
from wingpu.stack.values import windows_path


class PlacedFile(BaseModel):
    path: str
    sha256: str
    stamp: str | None = None
    # False for a file that was there already, with the right content.
    owned: bool = True
    backup: str | None = None


class Placed(Record):
    version: str = ""
    # Identifies the archives that the files came from.
    origin: str = ""
    files: list[PlacedFile] = []


@dataclass(frozen=True)
class Member:
    archive: str
    name: str
    size: int
    text: str = ""

    @property
    def parts(self) -> list[str]:
        return self.name.replace("\\", "/").split("/")


def members(machine: Machine, archive: str, read: str = "") -> list[Member]:
    """The files of a zip file or folder on the host, with the text of those whose names match `read`."""
    listed = machine.session.call(Request("archive", {"path": archive, "read": read, "limit": local.MAX_MEMBERS})).value
    found = [Member(archive, **member) for member in listed]
    if sum(member.size for member in found) > local.MAX_UNPACKED_BYTES:
        raise HostError(f"{ntpath.basename(archive)} would unpack to over {local.MAX_UNPACKED_BYTES >> 30} GB.")
    for member in found:
        if ".." in member.parts or ":" in member.name or not member.parts[0]:
            raise HostError(
                f"{ntpath.basename(archive)} holds {member.name!r}, which leads outside it. Do not trust it."
            )
    return found


def damage(machine: Machine, placed: Placed, deep: bool) -> dict[str, str]:
    """Each placed file that is "missing" or "changed"."""
    asked = [{"path": file.path, "stamp": None if deep else file.stamp, "sha256": file.sha256} for file in placed.files]
    return {
        file.path: "changed" if state.exists else "missing"
        for file, state in zip(placed.files, Files.read(machine, asked), strict=True)
        if state.sha256 != file.sha256
    }


def place(machine: Machine, title: str, record: str, files: Mapping[str, Member], version: str, origin: str) -> None:
    """Put each member at its path, and take away the files that this record placed before and no longer has."""
    for path in files:
        try:
            windows_path(path)
        except ValueError as error:
            raise HostError(f"{title}: {error}") from None
    check_disk(machine, next(iter(files)), sum(member.size for member in files.values()) >> 20, title)
    earlier = {
        file.path.lower(): file for file in (read_record(machine, record, Placed) or Placed()).files if file.owned
    }
    entries = []
    for path, member in files.items():
        ours = earlier.pop(path.lower(), None)
        source = {"archive": member.archive, "member": member.name, "size": member.size}
        entries.append({"path": path, **source, "ours": ours and ours.sha256, "backup": ours and ours.backup})
    obsolete = [{"path": file.path, "sha256": file.sha256, "backup": file.backup} for file in earlier.values()]
    arguments = {"files": entries, "obsolete": obsolete, "record": record.lower(), "version": version, "origin": origin}
    jobs.run(machine, jobs.Job(f"Placing {title}", jobs.Script("place", arguments)))


def remove(machine: Machine, record: str) -> None:
    """Take away what this record placed, unless it has changed since, and put back what that replaced."""
    owned = [file for file in (read_record(machine, record, Placed) or Placed()).files if file.owned]
    machine.change("remove_files", files=[{**file.model_dump(), "root": None} for file in owned])
    write_record(machine, record, None)
