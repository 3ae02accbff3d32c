"""Reads the records of format 1, which hosts kept before they had a ledger, as claims."""

from collections.abc import Iterator, Mapping

from pydantic import BaseModel, ConfigDict

from wingpu.facts.records import Record, parse_record
from wingpu.model.claims import Claim, OwnedFile


class _File(BaseModel):
    model_config = ConfigDict(defer_build=True)

    path: str
    sha256: str
    stamp: str | None = None
    owned: bool = True
    backup: str | None = None
    profile: str | None = None


class _Record(Record):
    """The keys of every kind of record."""

    version: str = ""
    origin: str = ""
    files: list[_File] = []
    # Config files that were about to be written.
    claims: list[_File] = []
    owned: bool = False
    components: list[str] = []
    root: str = ""
    prefix: str = ""
    value: str = ""
    expand: bool = False


def claims_of_records(texts: Mapping[str, str]) -> Iterator[Claim]:
    for name, text in texts.items():
        if record := parse_record(text, _Record):
            yield from _claims(name, record)


def _claims(name: str, record: _Record) -> Iterator[Claim]:
    kind, _, rest = name.partition("-")
    files = {
        file.path.lower(): OwnedFile(
            path=file.path, written=file.sha256, stamp=file.stamp, backup=file.backup, owned=file.owned
        )
        for file in record.files
    }
    placed = {"version": record.version, "origin": record.origin}
    if kind == "files":
        for file in record.claims:
            known = files.get(file.path.lower()) or OwnedFile(path=file.path, backup=file.backup)
            files[file.path.lower()] = known.model_copy(update={"pending": file.sha256})
        yield from (Claim(key=f"file {path}", owned=True, files=(file,)) for path, file in files.items())
    elif kind == "cudnn":
        place = f"env {rest.removeprefix('env-')}" if rest.startswith("env-") else rest
        yield Claim(key=f"cudnn {place}", owned=True, files=tuple(files.values()), details=placed)
    elif kind == "mxnet":
        yield Claim(key="mxnet", owned=True, files=tuple(files.values()), details=placed)
    elif kind == "cuda":
        yield Claim(key=f"cuda {rest}", owned=record.owned, details={"components": record.components})
    elif kind == "conda":
        yield Claim(key=f"conda {record.root}".lower(), owned=True, details={"distribution": rest})
    elif kind == "env":
        yield Claim(key=f"env {rest}", owned=True, details={"making": record.prefix})
    elif kind == "r":
        yield Claim(key=f"r package {rest}", details={"origin": record.origin})
    elif kind == "path":
        yield Claim(key="installer path", details={"value": record.value, "expand": record.expand})
