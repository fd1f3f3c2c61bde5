"""What GitHub itself makes of a pull request's checks, reviews and rules."""

from collections.abc import Iterator
from typing import NamedTuple

from talon_simulator.github import _rules
from talon_simulator.github.model import Branch, Commit, Pull, Suite

_GOOD = ("success", "neutral", "skipped")
# The jobs of a run that anything else started are not among a pull request's checks.
_EVALUATED_EVENTS = (
    *("push", "pull_request", "pull_request_review", "pull_request_target"),
    *("deployment", "deployment_status", "dynamic"),
)


class Report(NamedTuple):
    name: str
    app_id: int | None
    is_good: bool
    is_final: bool
    suite: Suite | None = None
    """None for a commit status."""

    def meets(self, context: str, app_id: int | None) -> bool:
        is_named = self.name == (context if self.suite else context.lower())
        return is_named and app_id in (None, self.app_id)


def progress_of(commit: Commit, suite: Suite) -> tuple[str, str | None]:
    """A suite's status and conclusion."""
    runs = {(run.name, run.job): run for run in commit.runs if run.suite is suite}.values()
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
    trunk = pull.repository.branches.get(pull.trunk) or Branch(pull.head)
    if is_behind(pull, trunk):
        return "behind"
    if not _may_merge(pull, trunk):
        return "blocked"
    return "clean" if all(it.is_good for it in _judged_reports(pull)) else "unstable"


def is_behind(pull: Pull, trunk: Branch) -> bool:
    return bool(trunk.protection or trunk.ruleset) and trunk.strict and pull.is_behind


def _may_merge(pull: Pull, trunk: Branch) -> bool:
    # A layer of a stack lands only with the layers below it.
    if pull.below and pull.below.state == "open" and not _may_merge(pull.below, trunk):
        return False
    return _meets_checks(pull, trunk) and _meets_reviews(pull, trunk) and meets_rules(pull, trunk)


def _meets_checks(pull: Pull, trunk: Branch) -> bool:
    reports = _judged_reports(pull)
    for context, app_id in [*(trunk.protection or {}).items(), *(trunk.ruleset or {}).items()]:
        if {it.is_good for it in reports if it.meets(context, app_id)} != {True}:
            return False
    return meets_workflows(pull, trunk)


def meets_workflows(pull: Pull, trunk: Branch) -> bool:
    started = {it.workflow: it for it in pull.head.suites if it.by_ruleset}
    return all(
        workflow in started and progress_of(pull.head, started[workflow])[1] in _GOOD
        for workflow in trunk.workflows
    )


def _meets_reviews(pull: Pull, trunk: Branch) -> bool:
    rule = trunk.rules.get("pull_request", {})
    if rule.get("required_review_thread_resolution") and not all(pull.threads):
        return False
    by_name = rule.get("require_code_owner_review") or rule.get("require_last_push_approval")
    counts = (trunk.required_reviews, rule.get("required_approving_review_count", 0), bool(by_name))
    states = list(pull.reviews.values())
    if (rule or trunk.required_reviews) and "CHANGES_REQUESTED" in states:
        return False
    return states.count("APPROVED") >= int(max(counts))


def meets_rules(pull: Pull, trunk: Branch) -> bool:
    effects = {kind: _rules.type_of(kind).blocks for kind in trunk.rules}
    return all(
        blocks == "never" or pull.rule_results.get(kind, blocks == "if broken")
        for kind, blocks in effects.items()
    )


def _judged_reports(pull: Pull) -> list[Report]:
    test_merge = pull.test_merge
    return (list(reports_on(test_merge)) if test_merge else []) or list(reports_on(pull.head))


def reports_on(commit: Commit) -> Iterator[Report]:
    newest = {}
    for run in commit.runs:
        if (suite := run.suite).event in _EVALUATED_EVENTS:
            newest[suite.workflow or suite.id, suite.by_ruleset, suite.event, run.name, run.job] = (
                run
            )
    for run in newest.values():
        is_good, is_final = run.conclusion in _GOOD, run.conclusion is not None
        yield Report(run.name, run.suite.app_id, is_good, is_final, run.suite)
    for context, status in {it.context.lower(): it for it in commit.statuses}.items():
        yield Report(context, status.app_id, status.state == "success", status.state != "pending")
