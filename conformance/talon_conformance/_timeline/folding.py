"""Tells once what a story repeats."""

import re
from typing import NamedTuple

from talon_conformance._timeline.times import clock_text

_LONGEST_CYCLE, _FEWEST_FOLDED = 8, 3
_VARYING = re.compile(r"\b[0-9a-f-]*\d[0-9a-f-]*\b")


class Line(NamedTuple):
    at: float
    text: str
    style: str = ""
    agent: str = ""


def folded(lines: list[Line]) -> list[Line]:
    """Lines that differ only in numbers and ids count as the same, unless two agents acted."""
    shapes = [line.agent + _VARYING.sub("0", line.text) for line in lines]
    kept, start = [], 0
    while start < len(lines):
        cycles = ((size, _repeats(shapes, start, size)) for size in range(1, _LONGEST_CYCLE + 1))
        size, repeats = max(cycles, key=lambda it: it[0] * it[1])
        if repeats < 2 or size * repeats < _FEWEST_FOLDED:
            size, repeats = 1, 0
        kept += lines[start : start + size]
        start += size * (repeats + 1)
        if repeats:
            what = "that line" if size == 1 else f"those {size} lines"
            until = clock_text(lines[start - 1].at)
            said = f"… and the like of {what} {repeats} more times, until {until}"
            kept.append(Line(lines[start - size * repeats].at, said, "dim"))
    return kept


def _repeats(shapes: list[str], start: int, size: int) -> int:
    cycle, count = shapes[start : start + size], 0
    while shapes[start + size * (count + 1) : start + size * (count + 2)] == cycle:
        count += 1
    return count


def as_text(lines: list[Line]) -> list[Line]:
    """Each with its time in front."""
    width = len(clock_text(lines[-1].at)) if lines else 0
    return [it._replace(text=f"{clock_text(it.at):>{width}}  {it.text}") for it in lines]
