"""A trigger's record in `triggers.json`."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, BaseModel

from talon_reference.jobs.supervised import Supervised

Final = Literal["fired", "errored", "timed_out", "cancelled", "terminated"]


class Wake(BaseModel):
    """What a session is still to be told. It is stored first, and removed with its receipt."""

    id: str
    status: Literal["signalled", "missed"] | Final
    """A `missed` one is not sent by itself, but as a row of the session's notice."""
    text: str
    lines: int = 0
    """How many firing lines it stands for."""
    unconfirmed: int = 0
    """How many of those an earlier agent may have sent, without living to store the receipt."""


class Trigger(Supervised, frozen=True):
    noun: ClassVar[str] = "trigger"

    name: str
    session: str | None = None
    language: str
    script_file: str
    persistent: bool
    resources: list[dict[str, str]]
    started_at: AwareDatetime
    deadline: AwareDatetime
    status: Literal["running"] | Final
    stopping_as: Final | None = None
    """Stored before the first signal, so that the exit which that causes is not taken for news."""
    exit_code: int | None = None
    end_note: str | None = None
    fire_count: int = 0
    """Set at its end. Until then the relay's report has the count."""
    lines_taken: int = 0
    """How many of its firing lines have been put into wakes."""
    end_is_untold: bool = False
    wake: Wake | None = None

    @property
    def live(self) -> bool:
        return self.status == "running"

    @property
    def is_settled(self) -> bool:
        """It has ended, and its session has been told all."""
        has_lines = self.fire_count > self.lines_taken
        return not (self.live or self.wake or self.end_is_untold or has_lines)

    def file(self, kind: str) -> Path:
        """Its `report`, `bell` or `taken`, which lie beside its log."""
        return Path(self.log_path or self.id).with_suffix(f".{kind}")


def wake_field(wake: Wake | None) -> dict[str, Any]:
    """The change to a record that stores this wake."""
    return {"wake": wake and wake.model_dump()}
