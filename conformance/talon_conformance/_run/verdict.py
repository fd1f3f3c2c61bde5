"""Turns whatever ended a case into a status, and into what was expected and observed."""

import ast
import re
import traceback
from pathlib import Path

from talon_conformance import catalogue
from talon_conformance._invariants.checker import rule_behind
from talon_conformance._invariants.story_events import Violation
from talon_conformance._report.model import CaseResult, Failure, Signature, Status
from talon_conformance._run import checks, facts, given, reason_codes
from talon_conformance._run.blame import party_of
from talon_conformance._selection import clause_of
from talon_conformance._timeline.labels import STORY
from talon_conformance._timeline.moments import Moment, clip, moments_of
from talon_conformance._timeline.sentences import sentences
from talon_simulator.errors import NotApplicable, TargetFault, UnexpectedState
from talon_simulator.events import EgressRefused, HostBroke, Returned
from talon_simulator.trace import Trace

_LAST_MOMENTS = 60
_VIOLATION_WIDTH = 200
_VALUE_WIDTH = 1200
_STACKS_WIDTH = 20_000
_AROUND_A_FIND = 150
_KIT_WORKS = "the kit to work"

Comparison = tuple[str, object, object]
"""An `assert` that failed: operator, left and right. The suite puts what it observed on the left,
except with `in`, where it may be on either side."""


def status_of(error: BaseException, trace: Trace | None) -> Status:
    if isinstance(error, NotApplicable):
        return "not-applicable"
    return "error" if party_of(error, trace) == "kit" else "failed"


def harm_of(declared: catalogue.Harm, failure: Failure) -> catalogue.Harm:
    """The harm that the case declares, unless the outcome that it saw tells otherwise."""
    seen = failure.signature.fails.split()[:2] if failure.signature else []
    if seen == ["saw", "completed"] and declared not in catalogue.UNSAFE:
        return "false-green"
    return "wrong-answer" if seen == ["saw", "failed"] and declared == "false-green" else declared


def blame_the_kit(result: CaseResult) -> None:
    """For an undecided case that does not pass on the reference either."""
    assert result.failure is not None
    failure = result.failure
    failure.expected = _KIT_WORKS
    failure.observed += "; the case does not pass on the reference either"
    result.status = "error"
    result.message = message_of(failure)


def message_of(failure: Failure) -> str:
    sides = f"expected {failure.expected}; observed {failure.observed}"
    is_new = failure.checking not in ("", failure.expected)
    return f"checking that {failure.checking}: {sides}" if is_new else sides


def describe(
    error: BaseException, comparison: Comparison | None, trace: Trace | None, at: float = 0
) -> Failure:
    """`at` is the virtual time of the failure, which may be long after the last event."""
    frames = traceback.extract_tb(error.__traceback__)
    source = frames[-1].line or ""
    party = party_of(error, trace)
    if party == "kit":
        expected, observed = _KIT_WORKS, _breakage(error, frames[-1], trace)
    elif party == "undecided":
        expected = "answers and files of the shape that the clause describes"
        observed = _obstacle(error)
    elif isinstance(error, TargetFault):
        expected, observed = error.expected, error.observed
    elif comparison:
        expected, observed = _compared(*comparison)
        condition, _ = given.failed_check(error)
        if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.Or):
            expected = _checking(error) or expected  # that comparison is one of several ways
    else:
        expected = _checking(error) or source.removeprefix("assert ")
        observed = _untrue(error, trace)
    in_case = next((f for f in reversed(frames) if Path(f.filename).name.startswith("test_")), None)
    moments = moments_of(trace, _LAST_MOMENTS) if trace else []
    return Failure(
        signature=_signature(error, comparison, trace),
        timeline=_with_violation(moments, at, expected, observed),
        stacks=clip(error.details, _STACKS_WIDTH) if isinstance(error, TargetFault) else "",
        expected=clip(expected, _VALUE_WIDTH),
        observed=clip(observed, _VALUE_WIDTH),
        where=given.place_of(in_case) if in_case else "",
        events=sentences(moments, failed_at=at),
        checking=_checking(error),
    )


def _checking(error: BaseException) -> str:
    """An `assert` of the suite says what must hold. pytest adds its own account below that."""
    said = str(error).partition("\n")[0]
    is_ours = type(error) is AssertionError and not said.startswith("assert ")
    return clip(said, _VALUE_WIDTH) if is_ours else ""


def _untrue(error: BaseException, trace: Trace | None) -> str:
    """For an `assert` that compares nothing: the truth of each of its parts."""
    condition, _ = given.failed_check(error)
    if condition is None:
        return str(error).partition("\n")[0] or "the check failed"
    said = f"{_truth_of(condition, is_true=False)}{_explained(error)}"
    answers = [it.value for it in trace.of(Returned)] if trace else []
    results = [
        it for it in answers if isinstance(it, dict) and {"confirmation", "error"} & it.keys()
    ]
    if results and any(isinstance(it, ast.Call) for it in ast.walk(condition)):
        words = results[-1].get("error") or results[-1].get("confirmation")
        said += f"; the last tool answered {results[-1].get('status')}: {words}"
    return said


def _truth_of(condition: ast.expr, *, is_true: bool) -> str:
    match condition:
        case ast.UnaryOp(op=ast.Not()):
            return _truth_of(condition.operand, is_true=not is_true)
        case ast.BoolOp():
            word = " and " if isinstance(condition.op, ast.And) == is_true else " or "
            return word.join(_truth_of(it, is_true=is_true) for it in condition.values)
    return f"`{ast.unparse(condition)}` is {str(is_true).lower()}"


def _explained(error: BaseException) -> str:
    lines = (line for line in str(error).splitlines() if line.startswith("assert "))
    account = next(lines, "").removeprefix("assert ")
    says_nothing = re.fullmatch(r"(?:True|False|None|not|and|or|[() ])*", account)
    return "" if says_nothing else f" ({account})"


def describe_violation(violation: Violation, trace: Trace) -> Failure:
    moments = moments_of(trace, _LAST_MOMENTS, of_first=violation.broken_by)
    return Failure(
        signature=Signature(fails="violates", codes="", at=""),
        timeline=_with_violation(moments, violation.at, violation.expected, violation.observed),
        expected=clip(violation.expected, _VALUE_WIDTH),
        observed=clip(violation.observed, _VALUE_WIDTH),
        where=f"the invariant {violation.invariant}, at virtual second {violation.at:g}",
        events=sentences(moments),
    )


def harm_of_violation(violated: str) -> catalogue.Harm:
    """For `<clause>/<invariant>`: the worse of that clause's harm and the invariant's own."""
    harms = {catalogue.find(clause_of(it)).harm for it in (violated, rule_behind(violated)) if it}
    return next(it for it in catalogue.HARMS if it in harms)


def limit_to_its_case(violation: CaseResult, case: CaseResult) -> None:
    """In a case that failed with the same harm it is the same fault, so it claims no more."""
    if case.status != "failed" or case.harm != violation.harm:
        return
    violation.guess, violation.opinion = case.guess, case.opinion
    levels = [catalogue.find(clause_of(it.id)).level for it in (case, violation)]
    # The case is unsafe by itself, so the run still fails.
    if levels == ["should", "must"] and case.harm in catalogue.UNSAFE:
        violation.opinion = case.opinion or "Its case belongs to a `should` clause."


def _with_violation(moments: list[Moment], at: float, expected: str, observed: str) -> list[Moment]:
    if not moments:
        return []
    label = clip(f"Expected {expected}; observed {observed}", _VIOLATION_WIDTH)
    number = (moments[-1].number or 0) + 1
    return [*moments, Moment(at=at, lane=STORY, kind="violation", label=label, number=number)]


def _breakage(error: BaseException, frame: traceback.FrameSummary, trace: Trace | None) -> str:
    if broke := trace.of(HostBroke) if trace else []:
        return f"the simulated host failed: {broke[0].traceback[-_VALUE_WIDTH // 2 :]}"
    return f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"


def _obstacle(error: BaseException) -> str:
    """What kept the case from its next step. The failure's `where` shows that step."""
    match error:
        case KeyError():
            return f"the key {error} is missing"
        case FileNotFoundError():
            return f"there is no file {error.filename}"
        case UnexpectedState():
            return str(error)
    return f"{type(error).__name__}: {error}"


def _signature(
    error: BaseException, comparison: Comparison | None, trace: Trace | None
) -> Signature:
    if isinstance(error, TargetFault):
        fails = facts.of_fault(error)
    elif not isinstance(error, AssertionError):
        fails = "misshapen"
    elif comparison:
        fails = f"saw {facts.of_comparison(*comparison)}"
    else:
        fails = "untrue"
    # A case that fails never gets as far as `World.verify`, which would have said so.
    if trace and trace.of(EgressRefused) and fails != "egress":
        fails += ", and egress"
    observed: object = error.observed if isinstance(error, TargetFault) else None
    if comparison and isinstance(error, AssertionError) and not isinstance(error, TargetFault):
        operator, left, right = comparison
        observed = right if operator in ("in", "not in") and not isinstance(right, tuple) else left
    codes = reason_codes.codes_of(observed, trace)
    return Signature(fails=fails, codes=codes, at=" ".join(checks.way_to(error)))


def _compared(operator: str, left: object, right: object) -> tuple[str, str]:
    if operator in ("in", "not in") and not isinstance(right, tuple):
        holding = "with" if operator == "in" else "without"
        if isinstance(left, str) and isinstance(right, str) and right.find(left) > _AROUND_A_FIND:
            right = f"…{right[right.find(left) - _AROUND_A_FIND :]}"  # or it may be clipped away
        return f"something {holding} {left!r}", repr(right)
    wording = {"==": "", "is": "", "!=": "not ", "is not": "not ", "in": "one of "}
    return wording.get(operator, f"{operator} ").replace("not in", "none of") + repr(right), repr(
        left
    )
