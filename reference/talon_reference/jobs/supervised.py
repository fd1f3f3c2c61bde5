"""What a job and a trigger have in common: a process group, its files, and a stored record."""

import json
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, Field

from talon_reference import files
from talon_reference.text import MARGIN_BYTES, end_of

_TAIL_BYTES = 64 << 10
StoredPath = Annotated[str | None, Field(pattern=r"^[^\x00]*$")]


class Supervised(BaseModel, frozen=True):
    """A typed view of a record. Keys that it does not name are kept as they are."""

    noun: ClassVar[str]
    """What messages call it. Its registry is named for that too."""

    id: str
    record: Any = Field(repr=False)
    pgid: int | None = Field(default=None, lt=1 << 31)
    log_path: StoredPath = None
    exit_path: StoredPath = None
    identity_path: StoredPath = None

    @classmethod
    def of(cls, job_id: str, record: object) -> Self:
        fields = record if isinstance(record, dict) else {}
        return cls.model_validate({**fields, "id": job_id, "record": record})

    @property
    def live(self) -> bool:
        raise NotImplementedError

    @cached_property
    def encoded(self) -> bytes:
        """`"id": {...}`, as it stands in the registry."""
        return json.dumps({self.id: self.record})[1:-1].encode()

    def log_tail(self, lines: int) -> str:
        """Raises `OSError` if the log is lost."""
        output = files.tail(self.log_path or "", _TAIL_BYTES + MARGIN_BYTES)
        return end_of(output, _TAIL_BYTES, lines)
