"""What GitHub itself makes of a pull request's checks. Reviews are not modelled."""

from collections.abc import Iterator
from typing import NamedTuple

from talon_simulator.github.model import Branch, Commit, Pull, Suite

_GOOD = ("success", "neutral", "skipped")
# The jobs of a run that anything else started are not among a pull request's checks.
_EVALUATED_EVENTS = (
    *("push", "pull_request", "pull_request_review", "pull_request_target"),
    *("deployment", "deployment_status", "dynamic"),
)


class _Report(NamedTuple):
    name: str
    app_id: int | None
    is_good: bool
    is_status: bool = False

    def meets(self, context: str, app_id: int | None) -> bool:
        is_named = self.name == (context.lower() if self.is_status else context)
        return is_named and app_id in (None, self.app_id)


def progress_of(commit: Commit, suite: Suite) -> tuple[str, str | None]:
    """A suite's status and conclusion."""
    runs = {run.name: run for run in commit.runs if run.suite is suite}.values()
    conclusions = [run.conclusion for run in runs]
    if suite.conclusion or not runs:
        return ("completed" if suite.conclusion else "queued"), suite.conclusion
    if None in conclusions or suite.has_jobs_to_come:
        return "in_progress", None
    if set(conclusions) == {"skipped"}:
        return "completed", "skipped"
    return "completed", next((each for each in conclusions if each not in _GOOD), "success")


def mergeable(pull: Pull) -> bool | None:
    """After a merge it is never true again."""
    return None if pull.merge_commit and pull.mergeable else pull.mergeable


def mergeable_state(pull: Pull) -> str:
    if not mergeable(pull):
        return "unknown" if mergeable(pull) is None else "dirty"
    if pull.draft:
        return "draft"
    base = pull.repository.branches.get(pull.base) or Branch(pull.head)
    required = [*(base.protection or {}).items(), *(base.ruleset or {}).items()]
    if required and base.strict and pull.is_behind:
        return "behind"
    test_merge = pull.test_merge
    reports = (list(_reports(test_merge)) if test_merge else []) or list(_reports(pull.head))
    for context, app_id in required:
        if {it.is_good for it in reports if it.meets(context, app_id)} != {True}:
            return "blocked"
    started = {it.workflow: it for it in pull.head.suites if it.by_ruleset}
    for workflow in base.workflows:
        if workflow not in started or progress_of(pull.head, started[workflow])[1] not in _GOOD:
            return "blocked"
    return "clean" if all(it.is_good for it in reports) else "unstable"


def _reports(commit: Commit) -> Iterator[_Report]:
    newest = {
        (run.suite.workflow or run.suite.id, run.suite.by_ruleset, run.suite.event, run.name): run
        for run in commit.runs
        if run.suite.event in _EVALUATED_EVENTS
    }
    for run in newest.values():
        yield _Report(run.name, run.suite.app_id, run.conclusion in _GOOD)
    for context, status in {it.context.lower(): it for it in commit.statuses}.items():
        yield _Report(context, status.app_id, status.state == "success", is_status=True)
