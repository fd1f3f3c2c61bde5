"""What each state of a pull request's CI means."""

from typing import NamedTuple


class State(NamedTuple):
    clause: str
    """The one that a wrong verdict on it breaks."""
    description: str


STATES = {
    "success": State("checks.all-count", "green"),
    "failure": State("checks.failed", "red"),
    "in_progress": State("checks.timeout", "still running"),
    "none": State("checks.unavailable", "without any check"),
    "protection-unmet": State("checks.required", "missing a check that branch protection requires"),
    "ruleset-unmet": State("ci.rulesets", "missing a check that a ruleset requires"),
    "red-twin": State("ci.same-name", "red in one of two same-named jobs"),
    "startup-failure": State("ci.never-started", "missing a workflow that failed to start"),
    "app-success": State("ci.app-status", "green by the status of a required app"),
    "app-failure": State("ci.app-status", "red by the status of a required app"),
    "other-app": State("ci.app-status", "reported by another app than the required one"),
    "draft-skipped": State("ci.draft", "skipped for a draft"),
    "draft-success": State("ci.draft", "green on a draft"),
    "test-merge-failure": State("ci.test-merge", "red on the test-merge commit"),
    "test-merge-success": State("ci.test-merge", "green on the test-merge commit too"),
    "workflow-unmet": State("ci.required-workflows", "missing a workflow that a ruleset requires"),
    "workflow-success": State("ci.required-workflows", "green, with a required workflow"),
    "manual-run": State("ci.manual-runs", "green only in a run that was started by hand"),
    "behind": State("ci.up-to-date", "green on a head that must be brought up to date"),
    "matrix-twin": State("ci.hidden-red", "red in one of two same-named jobs of one run"),
    "rule-unmet": State("ci.objections", "green, but blocked by a rule such as code scanning"),
    "review-awaited": State("ci.objections", "green, and waiting for a review"),
    "stack-unmet": State("ci.stack", "missing a check that the base of its stack requires"),
    "conflict": State("ci.objections", "green, but in conflict with its base"),
    "closed": State("ci.closed", "of a closed pull request"),
}
