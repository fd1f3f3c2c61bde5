"""Everything that GitHub says about a pull request's checks, read whole or not at all."""

from dataclasses import dataclass
from urllib.parse import quote

from talon_reference.checks.shapes import (
    ACTIONS_APP,
    Branch,
    CheckRun,
    Pull,
    RequiredWorkflow,
    Requirement,
    Rule,
    Status,
    Suite,
    WorkflowRun,
)
from talon_reference.github.client import GitHub, GitHubError


@dataclass(frozen=True)
class Reports:
    """What has been reported on one commit."""

    sha: str
    runs: list[CheckRun]
    statuses: list[Status]


@dataclass(frozen=True)
class Snapshot:
    pull: Pull
    head: Reports
    test_merge: Reports | None
    """None unless something has been reported there, which is rare."""
    required: list[Requirement]
    required_workflows: list[RequiredWorkflow]
    suites: list[Suite]
    """Those of Actions, one for each run of a workflow. Other apps leave theirs queued for good."""
    workflow_runs: list[WorkflowRun]
    """Empty if they cannot matter, or the token may not read them."""


async def read_pull(github: GitHub, repo: str, number: int) -> Pull:
    return await github.get(f"/repos/{repo}/pulls/{number}", Pull)


async def read_snapshot(
    github: GitHub, repo: str, pull: Pull, earlier: Pull | None = None
) -> Snapshot:
    """`earlier` is the pull request as it was last seen to be mergeable."""
    head = await _reports(github, repo, pull.head.sha)
    suites = await github.get_all(
        f"/repos/{repo}/commits/{head.sha}/check-suites", Suite, "check_suites"
    )
    suites = [suite for suite in suites if suite.app and suite.app.id == ACTIONS_APP]
    test_merge = await _test_merge(github, repo, pull, earlier)
    required, workflows = await _required(github, repo, pull)
    workflow_runs: list[WorkflowRun] = []
    if workflows or len(suites) > 1 or (suites and required):
        path = f"/repos/{repo}/actions/runs?head_sha={head.sha}"
        try:
            workflow_runs = await github.get_all(path, WorkflowRun, "workflow_runs")
        except GitHubError as error:
            # Only a required workflow cannot be judged at all without them.
            if workflows or not error.is_refusal:
                raise
            # But a job that was started by hand then meets a requirement, so wait if that can help.
            if required and not error.says("not accessible by"):
                error.wait_s = 0
                raise
    return Snapshot(pull, head, test_merge, required, workflows, suites, workflow_runs)


async def _reports(github: GitHub, repo: str, sha: str) -> Reports:
    commit = f"/repos/{repo}/commits/{sha}"
    runs = await github.get_all(f"{commit}/check-runs?filter=all", CheckRun, "check_runs")
    return Reports(sha, runs, await github.get_all(f"{commit}/status", Status, "statuses"))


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
        reports = await _reports(github, repo, sha)
    except GitHubError as error:
        if error.status in (404, 422):  # GitHub makes and drops these commits as it goes
            error.wait_s = 0
        raise
    return reports if reports.runs or reports.statuses else None


async def _required(
    github: GitHub, repo: str, pull: Pull
) -> tuple[list[Requirement], list[RequiredWorkflow]]:
    base = quote(pull.base.ref, safe="")
    try:
        # The branch shows what protection requires to any reader; its own endpoint only to admins.
        branch = await github.get(f"/repos/{repo}/branches/{base}", Branch)
    except GitHubError as error:
        if not (pull.merged and error.says("branch not found")):
            raise
        branch = Branch(protected=False)  # deleted since the merge
    classic, required = branch.protection.required_status_checks, []
    if classic.enforcement_level != "off":
        required = classic.checks or [Requirement(context=name) for name in classic.contexts]
    try:
        rules = await github.get_all(f"/repos/{repo}/rules/branches/{base}", Rule)
    except GitHubError as error:
        # On the free plan a private repository can have neither rules nor protection.
        if branch.protected or not error.is_refusal:
            raise
        rules = []
    checks = (check for rule in rules for check in rule.parameters.required_status_checks)
    by_rules = [Requirement(context=it.context, app_id=it.integration_id) for it in checks]
    workflows = (workflow for rule in rules for workflow in rule.parameters.workflows)
    return list(dict.fromkeys([*required, *by_rules])), list(dict.fromkeys(workflows))
