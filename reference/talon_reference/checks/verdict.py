"""Judges one snapshot. Pure: time and retries are the gate's business."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

from talon_reference.checks.shapes import (
    ACTIONS_APP,
    CheckRun,
    RequiredWorkflow,
    Requirement,
    Suite,
    WorkflowRun,
)
from talon_reference.checks.snapshot import Reports, Snapshot
from talon_reference.text import one_line

State = Literal["failed", "pending", "passed"]
Successors = dict[int | None, list[int | None]]
_WORST_FIRST: tuple[State, ...] = ("failed", "pending", "passed")
_GOOD = ("success", "neutral", "skipped")
_NAMED_CHECKS = 40
# GitHub holds only the jobs of these events against a requirement. `dynamic` is its own CodeQL.
_EVALUATED_EVENTS = (
    *("push", "pull_request", "pull_request_review", "pull_request_target"),
    *("deployment", "deployment_status", "merge_group", "dynamic"),
)
_RULESET_EVENTS = ("pull_request", "pull_request_target", "merge_group")


@dataclass(frozen=True)
class Check:
    name: str
    word: str
    state: State
    app_id: int | None = None
    is_status: bool = False
    is_evaluated: bool = True
    on_test_merge: bool = False

    def is_named(self, context: str) -> bool:
        return self.name.lower() == context.lower() if self.is_status else self.name == context

    def meets(self, wanted: Requirement) -> bool:
        is_of_the_app = wanted.app_id in (None, self.app_id)
        return self.is_evaluated and self.is_named(wanted.context) and is_of_the_app

    def __str__(self) -> str:
        where = " on the test merge" if self.on_test_merge else ""
        aside = "" if self.is_evaluated else " (of a run that meets no requirement)"
        return f"{one_line(self.name, 100)}: {self.word}{where}{aside}"


@dataclass(frozen=True)
class Verdict:
    state: State | Literal["absent", "closed", "incomplete"]
    evidence: str
    is_firm: bool = field(default=False, compare=False)
    """If it has passed: whether nothing that is still to come could change that."""


def judge(snapshot: Snapshot) -> Verdict:
    successors = _successors(snapshot)
    checks = _checks(snapshot, snapshot.head, successors)
    if snapshot.test_merge and not snapshot.pull.is_being_tried:
        on_test_merge = _checks(snapshot, snapshot.test_merge, successors)
        checks += [replace(check, on_test_merge=True) for check in on_test_merge]
    if snapshot.rules.checks:
        counted = [
            it for wanted in snapshot.rules.checks for it in _meeting(snapshot, wanted, checks)
        ]
    else:
        counted = checks + _obstacles(snapshot, successors)
    counted += [_required_workflow(snapshot, wanted) for wanted in snapshot.rules.workflows]
    has_skipped = any(check.word.startswith("skipped") for check in checks)
    counted += _holds(snapshot, has_skipped)

    evidence = _evidence(snapshot, [*counted, *checks])
    states: list[State] = [check.state for check in counted] or ["pending"]
    state = min(states, key=_WORST_FIRST.index)
    expects_some = snapshot.rules.checks or snapshot.rules.workflows or snapshot.test_merge
    if state == "pending" and not checks and not expects_some:
        return Verdict("absent", evidence)
    # With nothing required, one quick bot could pass a head whose CI has yet to register. Skipped
    # jobs may be about to run, if this was a draft a moment ago.
    is_firm = bool(snapshot.rules.checks) and not has_skipped and not snapshot.pull.is_being_tried
    return Verdict(state, evidence, is_firm)


def outside_results(snapshot: Snapshot, reports: Reports) -> dict[int | str | None, list[Check]]:
    """Those of CI outside Actions, by the app of a check run or the context of a status."""
    found: dict[int | str | None, list[Check]] = defaultdict(list)
    for check in _checks(snapshot, reports, {}):
        if check.is_status or check.app_id != ACTIONS_APP:
            found[check.name.lower() if check.is_status else check.app_id].append(check)
    return found


def _evidence(snapshot: Snapshot, checks: list[Check]) -> str:
    shown = sorted(dict.fromkeys(checks), key=lambda check: _WORST_FIRST.index(check.state))
    listed = [str(check) for check in shown[:_NAMED_CHECKS]]
    if len(shown) > len(listed):
        listed.append(f"and {len(shown) - len(listed)} more")
    names = [each.context for each in snapshot.rules.checks] or ["none, so all count"]
    names += [f"the workflow {each.path}" for each in snapshot.rules.workflows]
    commits = f"at {snapshot.head.sha}"
    if snapshot.test_merge:
        commits += f", with the test merge {snapshot.test_merge.sha}"
    return f"{commits}; required: {', '.join(names)}; checks: {', '.join(listed) or 'none'}"


def _meeting(snapshot: Snapshot, wanted: Requirement, checks: list[Check]) -> list[Check]:
    meeting = [check for check in checks if check.meets(wanted)]
    # Once the test merge has any report, GitHub looks for every requirement there.
    on_test_merge = any(check.on_test_merge for check in checks)
    if any(check.on_test_merge == on_test_merge for check in meeting):
        return meeting
    if snapshot.pull.would_merge:
        # An app without a logo cannot be told from a person. But GitHub would merge, and it knows.
        unsigned = [it for it in checks if it.is_status and it.app_id is None]
        if named := [check for check in unsigned if check.is_named(wanted.context)]:
            return meeting + named
    missing = Check(wanted.context, "never appeared", "pending", on_test_merge=on_test_merge)
    if wanted.app_id is not None:
        missing = replace(missing, word=f"{missing.word} from app {wanted.app_id}")
    return [*meeting, missing]


def _holds(snapshot: Snapshot, has_skipped: bool) -> list[Check]:
    """What keeps green checks from proving that the pull request may be merged."""
    pull, reasons = snapshot.pull, []
    if pull.is_open and pull.draft and has_skipped:
        # Even beside a required job that passed: one that sums up others passes when they skip.
        reasons.append("a draft, whose skipped jobs may run once it is ready")
    if pull.is_open and pull.mergeable_state == "behind":
        reasons.append("behind a base that requires checks on an up-to-date head")
    if pull.is_open and (pull.mergeable is False or pull.mergeable_state == "dirty"):
        reasons.append("in conflict with its base")
    if snapshot.test_merge and pull.is_being_tried:
        reasons.append("waiting for GitHub to make its test merge anew")
    return [Check("the pull request", reason, "pending") for reason in reasons]


def _required_workflow(snapshot: Snapshot, wanted: RequiredWorkflow) -> Check:
    runs = [run for run in snapshot.workflow_runs if _is_run_of(run, wanted)]
    if not runs:
        return Check(wanted.path, "never ran", "pending")
    newest = max(runs, key=lambda run: run.id)
    return whole_run(wanted.path, newest.status, newest.conclusion)


def _is_run_of(run: WorkflowRun, wanted: RequiredWorkflow) -> bool:
    # A pull request can add a file with the path of another repository's workflow.
    is_own_file = run.repository is not None and run.repository.id == wanted.repository_id
    is_genuine = is_own_file or "/required_workflows/" in run.workflow_url
    # GitHub may put the file's repository before its path, and a ref after it.
    has_the_path = f"/{run.path.partition('@')[0]}".endswith(f"/{wanted.path}")
    return is_genuine and has_the_path and run.event in _RULESET_EVENTS


def whole_run(name: str, status: str | None, conclusion: str | None) -> Check:
    word = conclusion or status or ""
    if status != "completed" or word == "action_required":  # someone may yet approve it
        return Check(name, word, "pending")
    return Check(name, word, "passed" if word in _GOOD else "failed")


def _successors(snapshot: Snapshot) -> Successors:
    """For each suite, those of the later runs of its workflow for the same event."""
    lines = defaultdict(list)
    for run in sorted(snapshot.workflow_runs, key=lambda run: run.id):
        lines[run.workflow_id, run.event].append(run.check_suite_id)
    return {suite: line[at + 1 :] for line in lines.values() for at, suite in enumerate(line)}


def _suite_of(run: CheckRun) -> int | None:
    return run.check_suite.id if run.check_suite else None


def _checks(snapshot: Snapshot, reports: Reports, successors: Successors) -> list[Check]:
    return _check_runs(snapshot, reports, successors) + _statuses(reports)


def _check_runs(snapshot: Snapshot, reports: Reports, successors: Successors) -> list[Check]:
    named = defaultdict(list)
    for run in sorted(reports.runs, key=lambda run: run.id):
        named[_suite_of(run), run.app.id if run.app else None, run.name].append(run)
    suites = {suite.id: suite for suite in reports.suites}
    unfinished = {suite.id for suite in reports.suites if suite.status != "completed"}
    ignored = {
        run.check_suite_id for run in snapshot.workflow_runs if run.event not in _EVALUATED_EVENTS
    }
    with_a_red_job = {
        suite
        for (suite, _, _), runs in named.items()
        if any(state == "failed" for _, state in _standing(runs, suites.get(suite or 0)))
    }
    checks = []
    for (suite, app_id, name), runs in named.items():
        later = successors.get(suite, [])
        again = [run for each in later for run in named.get((each, app_id, name), [])]
        for word, state in _standing(runs, suites.get(suite or 0)):
            # A run that skipped the job has not shown that it passes now.
            if any(state != "failed" or run.conclusion != "skipped" for run in again):
                continue
            if word == "skipped" and suite in with_a_red_job and app_id == ACTIONS_APP:
                # GitHub skips a job if one that it needs has failed, and counts that as a pass.
                word, state = "skipped beside a red job", "failed"
            if later and later[-1] in unfinished:
                word, state = "to be run again", "pending"
            elif later and word == "cancelled" and not again:
                continue  # as a matrix job that was cancelled before it got its name
            checks.append(Check(name, word, state, app_id, is_evaluated=suite not in ignored))
    return checks


def _standing(runs: list[CheckRun], suite: Suite | None) -> list[tuple[str, State]]:
    """Of the same-named check runs of one suite, oldest first.

    Nothing tells a rerun from another job of that name. So an earlier one that did not pass is
    replaced only once GitHub calls the whole suite good.
    """
    *earlier, newest = map(_result, runs)
    if suite and suite.status == "completed" and suite.conclusion in _GOOD:
        return [newest]
    hidden = [(word, state) for word, state in earlier if state != "passed"]
    if suite and suite.status != "completed":
        return [newest, *((f"{word} earlier in its run", "pending") for word, _ in hidden)]
    return [newest, *hidden]


def _result(run: CheckRun) -> tuple[str, State]:
    if run.status != "completed" or not run.conclusion:
        return run.status, "pending"
    return run.conclusion, "passed" if run.conclusion in _GOOD else "failed"


def _statuses(reports: Reports) -> list[Check]:
    states: dict[str, State] = {"success": "passed", "pending": "pending"}
    return [
        Check(it.context, it.state, states.get(it.state, "failed"), it.app_id, is_status=True)
        for it in reports.statuses
    ]


def _obstacles(snapshot: Snapshot, successors: Successors) -> list[Check]:
    """The workflow runs that have not passed, and have no red job to show for it."""
    told = {_suite_of(run) for run in snapshot.head.runs if _result(run)[1] == "failed"}
    found = []
    for suite in snapshot.head.suites_of_actions:
        if (suite.status == "completed" and suite.id in told) or successors.get(suite.id):
            continue
        whole = whole_run(f"workflow run of suite {suite.id}", suite.status, suite.conclusion)
        if whole.state != "passed":
            found.append(whole)
    return found
