"""Turns whatever ended a case into a status, and into what was expected and observed."""

import traceback
from pathlib import Path

from talon_conformance import _files
from talon_conformance._report.model import Failure, Status
from talon_conformance._timeline.moments import STORY, Moment, clip, moments_of
from talon_simulator.errors import NotApplicable, TargetFault
from talon_simulator.trace import Trace

_LAST_EVENTS, _LAST_MOMENTS = 8, 60
_EVENT_WIDTH = 200
_VALUE_WIDTH = 1200

Comparison = tuple[str, object, object]
"""An `assert` that failed: operator, left and right. The suite puts what it observed on the left,
except with `in`, where it may be on either side."""


def status_of(error: BaseException) -> Status:
    if isinstance(error, NotApplicable):
        return "not-applicable"
    return "failed" if isinstance(error, AssertionError) or _is_misshapen(error) else "error"


def _is_misshapen(error: BaseException) -> bool:
    """A case's own line tripped over an answer. Every case runs clean on the reference."""
    frames = traceback.extract_tb(error.__traceback__)
    in_case = bool(frames) and Path(frames[-1].filename).parent == _files.SUITE
    return in_case and isinstance(error, LookupError | TypeError | ValueError | AttributeError)


def describe(error: BaseException, comparison: Comparison | None, trace: Trace | None) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    source = frames[-1].line or ""
    if isinstance(error, TargetFault):
        expected, observed = error.expected, error.observed
    elif _is_misshapen(error):
        expected = "an answer of the shape that the clause describes"
        observed = f"{type(error).__name__}: {error}"
    elif not isinstance(error, AssertionError):
        expected = "the kit to work"
        observed = f"{type(error).__name__}: {error} ({frames[-1].filename}:{frames[-1].lineno})"
    elif comparison:
        expected, observed = _compared(*comparison)
    else:
        # Of pytest's explanation, only the case's own message or the bare value is of use.
        expected = source.removeprefix("assert ").partition(', "')[0].partition(', f"')[0]
        observed = str(error).partition("\n")[0].removeprefix("assert ")
    in_case = next((f for f in reversed(frames) if Path(f.filename).name.startswith("test_")), None)
    lines = trace.normalised(last=_LAST_EVENTS) if trace else []
    timeline = moments_of(trace, _LAST_MOMENTS) if trace else []
    if timeline:
        label = clip(f"Expected {expected}; observed {observed}", _EVENT_WIDTH)
        timeline.append(Moment(at=timeline[-1].at, lane=STORY, kind="violation", label=label))
    return Failure(
        timeline=timeline,
        expected=clip(expected, _VALUE_WIDTH),
        observed=clip(observed, _VALUE_WIDTH),
        where=f"{Path(in_case.filename).name}:{in_case.lineno}: {in_case.line}" if in_case else "",
        events=[clip(line, _EVENT_WIDTH) for line in lines],
    )


def _compared(operator: str, left: object, right: object) -> tuple[str, str]:
    if operator in ("in", "not in") and not isinstance(right, tuple):
        holding = "with" if operator == "in" else "without"
        return f"something {holding} {left!r}", repr(right)
    wording = {"==": "", "is": "", "!=": "not ", "is not": "not ", "in": "one of "}
    return wording.get(operator, f"{operator} ").replace("not in", "none of") + repr(right), repr(
        left
    )
