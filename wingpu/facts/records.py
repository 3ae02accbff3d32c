"""What wingpu noted on a host. A record saves work or shows ownership; it never stands in for the thing."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel

from wingpu.adapter.connector import ScriptCommand
from wingpu.facts.base import ScriptFact, Value
from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine

FORMAT = 1


class Record(BaseModel):
    format: int = FORMAT


R = TypeVar("R", bound=Record)


class RecordState(Value):
    texts: dict[str, str]
    unfinished: list[str]


class Records(ScriptFact[RecordState]):
    def command(self) -> ScriptCommand:
        return ScriptCommand("records")

    @staticmethod
    def parse(answer: Any) -> RecordState:
        texts = {record["name"].lower(): record["text"] for record in answer["records"]}
        return RecordState(texts=texts, unfinished=[mark.lower() for mark in answer["unfinished"]])


def parse_record(text: str | None, kind: type[R]) -> R | None:
    """A damaged record counts as none: wingpu then owns nothing, and so deletes nothing."""
    try:
        fields = json.loads(text or "")
        if fields["format"] > FORMAT:
            raise HostError(f"A newer wingpu manages this host (record format {fields['format']}). Upgrade wingpu.")
        return kind.model_validate(fields)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def read_record(machine: Machine, name: str, kind: type[R]) -> R | None:
    return parse_record(Records.read(machine).texts.get(name.lower()), kind)


def write_record(machine: Machine, name: str, record: Record | None) -> None:
    text = json.dumps(record.model_dump(mode="json")) if record else None
    machine.change("write_state", path=rf"records\{name.lower()}.json", text=text)


def is_unfinished(machine: Machine, mark: str) -> bool:
    return mark.lower() in Records.read(machine).unfinished


def set_unfinished(machine: Machine, mark: str, unfinished: bool) -> None:
    machine.change("write_state", path=rf"unfinished\{mark}", text="" if unfinished else None)
