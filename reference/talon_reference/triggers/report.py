"""What a trigger's relay has seen of its script."""

import contextlib

from pydantic import BaseModel, ValidationError

from talon_reference import files
from talon_reference.triggers.record import Final, Trigger

_REPORT_BYTES = 1 << 20


class Report(BaseModel):
    started: bool = False
    failure: str | None = None
    """Why the script could not be started."""
    exit_code: int | None = None
    count: int = 0
    """Of all its firing lines."""
    recent: list[str] = []
    opener: tuple[int, str] | None = None
    """The number and the text of the first line that came after the agent had taken all."""

    @property
    def own_ending(self) -> Final | None:
        if self.exit_code == 0:
            return "fired"
        return "errored" if self.exit_code is not None or self.failure else None

    def line(self, number: int) -> str | None:
        """Counted from 1. None if it is no longer kept."""
        if self.opener and self.opener[0] == number:
            return self.opener[1]
        from_the_end = self.count - number + 1
        return self.recent[-from_the_end] if 0 < from_the_end <= len(self.recent) else None

    def lines_after(self, taken: int) -> list[str]:
        """Those that are still kept."""
        return self.recent[taken - self.count :] if self.count > taken else []


def report_of(trigger: Trigger) -> Report:
    try:
        return Report.model_validate_json(files.head(trigger.file("report"), _REPORT_BYTES))
    except (FileNotFoundError, ValidationError):
        # The relay has yet to write it, or a power cut has emptied it.
        return Report(count=max(trigger.fire_count, trigger.lines_taken))


def tell_relay_what_is_taken(trigger: Trigger) -> None:
    """So that it keeps the next line, however many follow. Without this it keeps the latest."""
    with contextlib.suppress(OSError):
        files.write_atomically(trigger.file("taken"), b"%d" % trigger.lines_taken)
