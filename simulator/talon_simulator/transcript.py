"""The target's own side of a story: its tracebacks, its log and its output.

None of it is in the trace, so none of it can decide a verdict.
"""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from talon_simulator.clock import Clock

__all__ = ["Raised", "Transcript"]

_MOST_RECORDS, _MOST_EXCEPTIONS, _MOST_OUTPUT_BYTES = 10_000, 100, 1 << 20


@dataclass(frozen=True)
class Raised:
    """An exception that passed through the target's code."""

    how: str
    """Where it ended up: it reached the host, was logged, or ended a task."""
    summary: str
    """Its type and its message."""
    place: str
    """The innermost line of the target's on its way, as `path:number`."""
    text: str
    """Its traceback, from the target's first frame on."""


class Transcript:
    """`world.transcript`."""

    def __init__(
        self,
        clock: Clock,
        *,
        echoes: bool = False,
        debugs: bool = False,
        in_source: Callable[[str], str] = str,
    ) -> None:
        self.in_source = in_source
        """Internal: makes the paths in a text point into the target's folder."""
        self.exceptions: deque[Raised] = deque(maxlen=_MOST_EXCEPTIONS)
        """The latest ones, in order."""
        self.log: deque[str] = deque(maxlen=_MOST_RECORDS)
        """The latest records of the target's log, from DEBUG up, each with its virtual time."""
        self._clock = clock
        self._echoes = echoes
        self._debugs = debugs
        self._echoed: dict[Path, int] = {}

    def output(self) -> str:
        """The end of what the hosts wrote to standard output and standard error."""
        return "".join(
            self._text_from(path, max(0, path.stat().st_size - _MOST_OUTPUT_BYTES))
            for path in self._echoed
            if path.exists()
        )

    def follow(self, output: Path) -> None:
        """Internal: a host writes to this file."""
        self._echoed.setdefault(output, 0)

    def echo_output(self) -> None:
        """Internal: pass on what the hosts have written since the last time."""
        for path, start in self._echoed.items() if self._echoes else ():
            self._echoed[path] = path.stat().st_size
            _show(self._text_from(path, start))

    def add_record(self, level: str, text: str) -> None:
        """Internal: the target has logged this."""
        self.log.append(f"{self._clock.seconds:g}s {level} {text}")
        if self._echoes:
            self.echo_output()
            _show(f"{self.log[-1]}\n")

    def add_exception(self, raised: Raised) -> None:
        """Internal: the target has raised this."""
        raised = replace(
            raised, place=self.in_source(raised.place), text=self.in_source(raised.text)
        )
        self.exceptions.append(raised)
        if self._echoes:
            self.echo_output()
            _show(f"{raised.text}\n")

    def converse(self, shown: str, *, wants_a_line: bool) -> str | None:
        """Internal: be the terminal of a debugger in a host. None if nobody is there."""
        if not self._debugs or sys.__stdin__ is None:
            return None
        self.echo_output()
        _show(self.in_source(shown))
        return (sys.__stdin__.readline() or None) if wants_a_line else ""

    def _text_from(self, path: Path, start: int) -> str:
        with path.open("rb") as file:
            file.seek(start)
            return self.in_source(file.read().decode(errors="replace"))


def _show(text: str) -> None:
    # Not `sys.stdout`, which pytest and the kit's own runner redirect.
    print(text, end="", file=sys.__stdout__, flush=True)
