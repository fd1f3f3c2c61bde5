"""Everything that GitHub says about a pull request's head, read whole or not at all."""

from dataclasses import dataclass
from urllib.parse import quote

from pydantic import BaseModel, Field

from talon_reference.github.client import GitHub, GitHubError

ACTIONS_APP = 15368


class Id(BaseModel):
    id: int


class End(BaseModel):
    ref: str
    sha: str = Field(pattern=r"^[0-9a-f]{40,64}$")


class Pull(BaseModel):
    head: End
    base: End
    mergeable: bool | None = None


class CheckRun(BaseModel):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    app: Id | None = None
    check_suite: Id | None = None


class Suite(BaseModel):
    id: int
    status: str | None = None
    conclusion: str | None = None
    app: Id | None = None


class WorkflowRun(BaseModel):
    id: int
    workflow_id: int
    event: str
    check_suite_id: int | None = None


class Status(BaseModel):
    context: str
    state: str


class Requirement(BaseModel, frozen=True):
    context: str
    app_id: int | None = None


class _RequiredChecks(BaseModel):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[Requirement] = []


class _Protection(BaseModel):
    required_status_checks: _RequiredChecks = _RequiredChecks()


class _Branch(BaseModel):
    protected: bool
    protection: _Protection = _Protection()


class _RuleCheck(BaseModel):
    context: str
    integration_id: int | None = None


class _RuleParameters(BaseModel):
    required_status_checks: list[_RuleCheck] = []


class _Rule(BaseModel):
    parameters: _RuleParameters = _RuleParameters()


@dataclass(frozen=True)
class Snapshot:
    pull: Pull
    runs: list[CheckRun]
    statuses: list[Status]
    required: list[Requirement]
    suites: list[Suite]
    """Those of Actions, one for each run of a workflow. Other apps leave theirs queued for good."""
    workflow_runs: list[WorkflowRun]
    """Empty if the token may not read them."""


async def read_pull(github: GitHub, repo: str, number: int) -> Pull:
    return await github.get(f"/repos/{repo}/pulls/{number}", Pull)


async def read_snapshot(github: GitHub, repo: str, pull: Pull) -> Snapshot:
    commit = f"/repos/{repo}/commits/{pull.head.sha}"
    runs = await github.get_all(f"{commit}/check-runs?filter=all", CheckRun, "check_runs")
    statuses = await github.get_all(f"{commit}/status", Status, "statuses")
    suites = await github.get_all(f"{commit}/check-suites", Suite, "check_suites")
    suites = [suite for suite in suites if suite.app and suite.app.id == ACTIONS_APP]
    workflow_runs = await _workflow_runs(github, repo, pull.head.sha) if len(suites) > 1 else []
    required = await _required(github, repo, quote(pull.base.ref, safe=""))
    return Snapshot(pull, runs, statuses, required, suites, workflow_runs)


async def _workflow_runs(github: GitHub, repo: str, sha: str) -> list[WorkflowRun]:
    try:
        return await github.get_all(
            f"/repos/{repo}/actions/runs?head_sha={sha}", WorkflowRun, "workflow_runs"
        )
    except GitHubError as error:
        if not error.is_refusal:
            raise
        return []


async def _required(github: GitHub, repo: str, base: str) -> list[Requirement]:
    # The branch shows what protection requires to any reader; its own endpoint only to admins.
    branch = await github.get(f"/repos/{repo}/branches/{base}", _Branch)
    classic, required = branch.protection.required_status_checks, []
    if classic.enforcement_level != "off":
        required = classic.checks or [Requirement(context=name) for name in classic.contexts]
    try:
        rules = await github.get_all(f"/repos/{repo}/rules/branches/{base}", _Rule)
    except GitHubError as error:
        # On the free plan a private repository can have neither rules nor protection.
        if branch.protected or not error.is_refusal:
            raise
        rules = []
    checks = (check for rule in rules for check in rule.parameters.required_status_checks)
    by_rules = [Requirement(context=it.context, app_id=it.integration_id) for it in checks]
    return list(dict.fromkeys([*required, *by_rules]))
