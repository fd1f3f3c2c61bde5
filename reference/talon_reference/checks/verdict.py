"""Judges one snapshot. Pure: time and retries are the gate's business."""

from dataclasses import dataclass
from typing import Literal

from talon_reference.checks.snapshot import Snapshot
from talon_reference.text import one_line

State = Literal["failed", "pending", "passed"]
_WORST_FIRST: tuple[State, ...] = ("failed", "pending", "passed")
_GOOD = ("success", "neutral", "skipped")
_NAMED_CHECKS = 40


@dataclass(frozen=True)
class Check:
    name: str
    word: str
    state: State
    app_id: int | None = None


@dataclass(frozen=True)
class Verdict:
    state: State | Literal["absent"]
    evidence: str


def judge(snapshot: Snapshot) -> Verdict:
    checks = counted = _current_checks(snapshot)
    if snapshot.required:
        counted = []
        for wanted in snapshot.required:
            meeting = [
                check
                for check in checks
                if check.name == wanted.context and wanted.app_id in (None, check.app_id)
            ]
            counted += meeting or [Check(wanted.context, "never appeared", "pending")]
    shown = sorted(dict.fromkeys([*counted, *checks]), key=lambda c: _WORST_FIRST.index(c.state))
    listed = [f"{one_line(check.name, 100)}: {check.word}" for check in shown[:_NAMED_CHECKS]]
    listed += [f"and {len(shown) - len(listed)} more"] if len(shown) > len(listed) else []
    required = ", ".join(each.context for each in snapshot.required) or "none, so all count"
    evidence = f"at {snapshot.sha}; required: {required}; checks: {', '.join(listed) or 'none'}"
    if not checks and not snapshot.required:
        return Verdict("absent", evidence)
    return Verdict(min((check.state for check in counted), key=_WORST_FIRST.index), evidence)


def _current_checks(snapshot: Snapshot) -> list[Check]:
    newest = {
        (run.name, run.app and run.app.id): run for run in sorted(snapshot.runs, key=lambda r: r.id)
    }
    checks = []
    for run in newest.values():
        word = run.conclusion if run.status == "completed" and run.conclusion else None
        state: State = "pending" if word is None else "passed" if word in _GOOD else "failed"
        checks.append(Check(run.name, word or run.status, state, run.app.id if run.app else None))
    states: dict[str, State] = {"success": "passed", "pending": "pending"}
    checks += [Check(s.context, s.state, states.get(s.state, "failed")) for s in snapshot.statuses]
    return checks
