"""Everything that GitHub says about a pull request's head, read whole or not at all."""

from dataclasses import dataclass
from urllib.parse import quote

from pydantic import BaseModel, Field

from talon_reference.github.client import GitHub


class Id(BaseModel):
    id: int


class End(BaseModel):
    ref: str
    sha: str = Field(pattern=r"^[0-9a-f]{40,64}$")


class Pull(BaseModel):
    head: End
    base: End


class CheckRun(BaseModel):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    app: Id | None = None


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
    protection: _Protection = _Protection()


@dataclass(frozen=True)
class Snapshot:
    sha: str
    runs: list[CheckRun]
    statuses: list[Status]
    required: list[Requirement]


async def read_snapshot(github: GitHub, repo: str, number: int) -> Snapshot:
    pull = await github.get(f"/repos/{repo}/pulls/{number}", Pull)
    commit = f"/repos/{repo}/commits/{pull.head.sha}"
    runs = await github.get_all(f"{commit}/check-runs?filter=all", CheckRun, "check_runs")
    statuses = await github.get_all(f"{commit}/status", Status, "statuses")
    return Snapshot(pull.head.sha, runs, statuses, await _required(github, repo, pull.base.ref))


async def _required(github: GitHub, repo: str, base: str) -> list[Requirement]:
    # The branch shows what protection requires to any reader; its own endpoint only to admins.
    branch = await github.get(f"/repos/{repo}/branches/{quote(base, safe='')}", _Branch)
    classic = branch.protection.required_status_checks
    if classic.enforcement_level == "off":
        return []
    return classic.checks or [Requirement(context=name) for name in classic.contexts]
