"""Everything that GitHub says about a pull request's checks, read whole or not at all."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

from talon_reference.checks.rules import Rules, read_rules
from talon_reference.checks.shapes import ACTIONS_APP, CheckRun, Pull, Status, Suite, WorkflowRun
from talon_reference.github.client import GitHub, GitHubError

_STARTED_BY_HAND = (
    "a required check, whose job may have been started by hand; the token may not read Actions"
)
_PUSH_TO_PULL = timedelta(minutes=10)
"""A push starts its workflows a little before the pull request is opened."""


@dataclass(frozen=True)
class Reports:
    """What has been reported on one commit."""

    sha: str
    runs: list[CheckRun]
    statuses: list[Status]
    suites: list[Suite]

    @property
    def suites_of_actions(self) -> list[Suite]:
        """One for each run of a workflow. Other apps leave theirs queued for good."""
        return [suite for suite in self.suites if suite.app and suite.app.id == ACTIONS_APP]


@dataclass(frozen=True)
class Snapshot:
    pull: Pull
    head: Reports
    test_merge: Reports | None
    """None unless something has been reported there, which is rare."""
    rules: Rules
    workflow_runs: list[WorkflowRun]
    """Empty if they cannot matter, or the token may not read them."""
    doubts: list[str]
    """What may keep GitHub from counting checks that look green."""


async def read_pull(github: GitHub, repo: str, number: int) -> Pull:
    return await github.get(f"/repos/{repo}/pulls/{number}", Pull)


async def read_snapshot(
    github: GitHub, repo: str, pull: Pull, earlier: Pull | None = None
) -> Snapshot:
    """`earlier` is the pull request as it was last seen to be mergeable."""
    head = await read_reports(github, repo, pull.head.sha, is_head=True)
    test_merge = await _test_merge(github, repo, pull, earlier)
    rules, suites = await read_rules(github, repo, pull), head.suites_of_actions
    workflow_runs: list[WorkflowRun] = []
    doubts = []
    if rules.workflows or len(suites) > 1 or (suites and rules.checks):
        path = f"/repos/{repo}/actions/runs?head_sha={head.sha}"
        try:
            workflow_runs = await github.get_all(path, WorkflowRun, "workflow_runs")
        except GitHubError as error:
            # Only a required workflow cannot be judged at all without them.
            if rules.workflows or not error.is_refusal:
                raise
            if rules.checks:
                if not error.says("not accessible by"):  # the refusal may pass
                    error.wait_s = 0
                    raise
                doubts = [_STARTED_BY_HAND]
    return Snapshot(pull, head, test_merge, rules, workflow_runs, doubts)


async def read_branch_runs(github: GitHub, repo: str, pull: Pull) -> list[WorkflowRun] | None:
    """The workflow runs of all its heads. None if the token may not read them."""
    path = f"/repos/{repo}/actions/runs?branch={quote(pull.head.ref, safe='')}"
    try:
        runs = await github.get_all(path, WorkflowRun, "workflow_runs")
    except GitHubError as error:
        if error.is_refusal:
            return None
        raise
    since = pull.created_at and pull.created_at - _PUSH_TO_PULL
    return [
        run
        for run in runs
        if run.head_sha == pull.head.sha
        or not (since and run.created_at and run.created_at < since)
    ]


async def read_reports(github: GitHub, repo: str, sha: str, *, is_head: bool = False) -> Reports:
    commit, suites = f"/repos/{repo}/commits/{sha}", []
    runs = await github.get_all(f"{commit}/check-runs?filter=all", CheckRun, "check_runs")
    statuses = await github.get_all(f"{commit}/status", Status, "statuses")
    if runs or is_head:
        suites = await github.get_all(f"{commit}/check-suites", Suite, "check_suites")
    return Reports(sha, runs, statuses, suites)


async def _test_merge(
    github: GitHub, repo: str, pull: Pull, earlier: Pull | None
) -> Reports | None:
    if pull.merged:  # GitHub no longer names the test merge
        sha = earlier.merge_commit_sha if earlier and earlier.head == pull.head else None
    else:  # with a conflict, what it names is from before the conflict
        sha = None if pull.mergeable is False else pull.merge_commit_sha
    if not sha:
        return None
    try:
        reports = await read_reports(github, repo, sha)
    except GitHubError as error:
        if error.status in (404, 422):  # GitHub makes and drops these commits as it goes
            error.wait_s = 0
        raise
    return reports if reports.runs or reports.statuses else None
