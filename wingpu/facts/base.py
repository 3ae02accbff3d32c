"""What the values of all facts share."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)

    def to_json(self) -> Any:
        return self.model_dump(mode="json")
