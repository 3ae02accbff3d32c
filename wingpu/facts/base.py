"""A fact is a script that only reads, and a pure parser of its answer."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict
from pyinfra.api import FactBase

from wingpu.adapter.connector import ScriptCommand
from wingpu.remote.machine import Machine, Query

T = TypeVar("T")


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)

    def to_json(self) -> Any:
        return self.model_dump(mode="json")


class ScriptFact(FactBase[T]):
    abstract = True

    @staticmethod
    def parse(answer: Any) -> T:
        raise NotImplementedError

    def process(self, output: list[str]) -> T:
        return self.parse(json.loads(output[0]))

    @classmethod
    def query(cls, *arguments: Any) -> Query[T]:
        command = cls().command(*arguments)
        assert isinstance(command, ScriptCommand)
        return Query(command.request, cls.parse)

    @classmethod
    def read(cls, machine: Machine, *arguments: Any) -> T:
        """Unlike `host.get_fact`, this raises when the host cannot be read, and reads only once."""
        return machine.read(cls.query(*arguments))
