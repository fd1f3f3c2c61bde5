"""The end of an engine's log, reduced to what decides how a feature reads it."""

import re
from dataclasses import dataclass
from typing import Any

from talon_simulator.engine.summary import HEADER, Outcome, summary

_ISSUE_LINE = re.compile(r"  #(\d{1,9}): (completed|clarifying|blocked|failed)")
_TOTALS = re.compile(r"Total: \d{1,3} \| Completed: \d{1,3} \| Blocked: \d{1,3} \| Failed: \d{1,3}")
_FREE_TEXT = ("    Blocked:", "    Error:")
_MOST_LINES = 20


@dataclass(frozen=True)
class Ending:
    status: Any = None
    """The word of a well-formed summary."""
    pull: int | None = None
    noise: str = ""
    """Lines like those that follow that summary."""
    misshapen: str = ""
    """Lines like those of a summary that is not well formed."""


def ending_of(log_end: str, issue: int, shown_issue: int) -> Ending:
    _, header, rest = log_end.rpartition(HEADER)
    if not header:
        return Ending()
    lines = [line for line in rest.splitlines() if line.strip()]
    found = _ISSUE_LINE.fullmatch(lines[1]) if len(lines) > 1 else None
    is_alone = sum(map(bool, map(_ISSUE_LINE.fullmatch, lines))) == 1
    if found and is_alone and int(found[1]) == issue and lines[0] == _totals_of(found[2]):
        pull = re.search(r"(?m)^    PR: \S+/pull/(\d{1,9})$", rest)
        return Ending(found[2], int(pull[1]) if pull else None, _noise_in(lines[2:]))
    masked = (_masked(line, issue, shown_issue) for line in lines[:_MOST_LINES])
    return Ending(misshapen=HEADER + "".join(masked))


def _totals_of(status: str) -> str:
    return summary(Outcome(1, status)).removeprefix(HEADER).partition("\n")[0]


def _noise_in(details: list[str]) -> str:
    for line in details:
        if line.startswith(_FREE_TEXT):  # which takes in all that follows
            break
        if not line.startswith("    "):
            return _masked(line, 0, 0)
    return ""


def _masked(line: str, issue: int, shown_issue: int) -> str:
    if found := _ISSUE_LINE.fullmatch(line):
        return f"  #{shown_issue if int(found[1]) == issue else 9999}: {found[2]}\n"
    if _TOTALS.fullmatch(line):
        return f"{line}\n"
    label = next((f"{it} " for it in _FREE_TEXT if line.startswith(it)), None)
    return f"{label or ' ' * min(4, len(line) - len(line.lstrip(' ')))}Some text.\n"
