"""Judges one snapshot. Pure: time and retries are the gate's business."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from talon_reference.checks.snapshot import ACTIONS_APP, CheckRun, Requirement, Snapshot
from talon_reference.text import one_line, redact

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
    is_status: bool = False

    def meets(self, wanted: Requirement) -> bool:
        if self.is_status:  # its app is not told, and its context ignores letter case
            return wanted.app_id is None and self.name.lower() == wanted.context.lower()
        return self.name == wanted.context and wanted.app_id in (None, self.app_id)


@dataclass(frozen=True)
class Verdict:
    state: State | Literal["absent"]
    evidence: str


def judge(snapshot: Snapshot) -> Verdict:
    successors = _successors(snapshot)
    checks = _check_runs(snapshot, successors) + _statuses(snapshot)
    if snapshot.required:
        counted = []
        for wanted in snapshot.required:
            meeting = [check for check in checks if check.meets(wanted)]
            counted += meeting or [Check(wanted.context, "never appeared", "pending")]
    else:
        counted = checks + _obstacles(snapshot, successors)
    shown = sorted(dict.fromkeys([*counted, *checks]), key=lambda c: _WORST_FIRST.index(c.state))
    listed = [
        f"{one_line(redact(check.name), 100)}: {check.word}" for check in shown[:_NAMED_CHECKS]
    ]
    if len(shown) > len(listed):
        listed.append(f"and {len(shown) - len(listed)} more")
    required = ", ".join(each.context for each in snapshot.required) or "none, so all count"
    evidence = (
        f"at {snapshot.pull.head.sha}; required: {required}; checks: {', '.join(listed) or 'none'}"
    )
    states = [check.state for check in counted] or ["pending"]
    state = min(states, key=_WORST_FIRST.index)
    is_absent = state == "pending" and not checks and not snapshot.required
    return Verdict("absent" if is_absent else state, evidence)


def _successors(snapshot: Snapshot) -> dict[int | None, list[int | None]]:
    """For each suite, those of the later runs of its workflow for the same event."""
    lines = defaultdict(list)
    for run in sorted(snapshot.workflow_runs, key=lambda run: run.id):
        lines[run.workflow_id, run.event].append(run.check_suite_id)
    return {suite: line[at + 1 :] for line in lines.values() for at, suite in enumerate(line)}


def _suite_of(run: CheckRun) -> int | None:
    return run.check_suite.id if run.check_suite else None


def _check_runs(snapshot: Snapshot, successors: dict[int | None, list[int | None]]) -> list[Check]:
    newest = {
        (_suite_of(run), run.app.id if run.app else None, run.name): run
        for run in sorted(snapshot.runs, key=lambda run: run.id)
    }
    unfinished = {suite.id for suite in snapshot.suites if suite.status != "completed"}
    checks = []
    for (suite, app_id, name), run in newest.items():
        later = successors.get(suite, [])
        if any((each, app_id, name) in newest for each in later):
            continue
        if later and later[-1] in unfinished:
            checks.append(Check(name, "to be run again", "pending", app_id))
        elif run.status != "completed" or not run.conclusion:
            checks.append(Check(name, run.status, "pending", app_id))
        else:
            state: State = "passed" if run.conclusion in _GOOD else "failed"
            checks.append(Check(name, run.conclusion, state, app_id))
    return checks


def _statuses(snapshot: Snapshot) -> list[Check]:
    states: dict[str, State] = {"success": "passed", "pending": "pending"}
    return [
        Check(status.context, status.state, states.get(status.state, "failed"), is_status=True)
        for status in snapshot.statuses
    ]


def _obstacles(snapshot: Snapshot, successors: dict[int | None, list[int | None]]) -> list[Check]:
    """CI that should report, and has no check run to show for it."""
    reporting, found = set(map(_suite_of, snapshot.runs)), []
    for suite in snapshot.suites:
        name, word = f"workflow run of suite {suite.id}", suite.conclusion or suite.status or ""
        if successors.get(suite.id):
            continue
        if suite.status != "completed":
            found.append(Check(name, word, "pending"))
        elif suite.id not in reporting and word not in _GOOD:
            # Someone may yet approve it.
            found.append(Check(name, word, "pending" if word == "action_required" else "failed"))
    has_run = any(run.app and run.app.id == ACTIONS_APP for run in snapshot.runs)
    if snapshot.pull.mergeable is False and not has_run:
        found.append(
            Check("workflows", "not started, as the pull request has a conflict", "pending")
        )
    return found
