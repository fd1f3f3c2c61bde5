"""The work that the host's daily dispatch would find, looked for as the host does it."""

import asyncio
import os
from datetime import datetime
from typing import Any, NamedTuple

import yaml
from dotenv import dotenv_values
from pydantic import AwareDatetime, BaseModel

from talon_reference import files
from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.github.names import repo_name
from talon_reference.host import Host

_NO_TOKEN = "The daily dispatch finds issues only with a token in GITHUB_TOKEN; set that too."
_LARGEST_STRATEGY = 8 << 20
_NOT_FOR_DISPATCH = {
    "epic",
    *(f"agent-{state}" for state in ("analyzing", "clarifying", "claimed", "blocked", "failed")),
}


class Scan(NamedTuple):
    repos: list[str]
    sovereign: str = ""
    """The login whose issues are left alone. Without one, every assigned issue is."""


class _Label(BaseModel):
    name: str


class _Person(BaseModel):
    login: str


class _Issue(BaseModel):
    number: int
    updated_at: AwareDatetime
    labels: list[_Label]
    assignees: list[_Person] | None = None
    pull_request: Any = None

    def is_eligible(self, sovereign: str) -> bool:
        logins = {person.login.lower() for person in self.assignees or ()}
        is_taken = sovereign.lower() in logins if sovereign else bool(logins)
        labels = (label.name.lower() for label in self.labels)
        return not (is_taken or self.pull_request) and _NOT_FOR_DISPATCH.isdisjoint(labels)


def read_scan(host: Host) -> Scan:
    path = host.state_directory and host.state_directory / "STRATEGY.yaml"
    try:
        strategy = path and yaml.safe_load(files.head(path, _LARGEST_STRATEGY))
    except FileNotFoundError:
        strategy = None
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise Refusal(
            f"The daily dispatch cannot read scan_repos in STRATEGY.yaml; mend that: {error}"
        ) from None
    match strategy:
        case {"morning_signal_config": {"scan_repos": list(repos)} as config}:
            return Scan(list(map(str, repos)), str(config.get("sovereign_login") or "").strip())
    return Scan([])


def _token_of_the_dispatch() -> str | None:
    return os.environ.get("GITHUB_TOKEN") or dotenv_values(".env").get("GITHUB_TOKEN")


async def ready_issues(scan: Scan, runs: list[dict[str, Any]]) -> tuple[list[str], dict[str, str]]:
    """Each as `owner/name#number`; and, by repository, why it could not be asked."""
    if not (token := await asyncio.to_thread(_token_of_the_dispatch)):
        return [], {"*": _NO_TOKEN}
    ready, failures = [], {}
    async with GitHub(token.strip()) as github:
        for repo in scan.repos:
            try:
                path = f"/repos/{repo_name(repo)}/issues?state=open&labels=agent-ready"
                issues = await github.get_all(path, _Issue)
            except (GitHubError, Refusal) as error:
                # A bad token is one trouble, however many repositories there are.
                key = "*" if getattr(error, "status", None) == 401 else repo
                failures[key] = (
                    f"The daily dispatch cannot ask GitHub for issues: {error}. Check scan_repos, "
                    "and the token in GITHUB_TOKEN; restart the agent after a change."
                )
                continue
            eligible = [issue for issue in issues if issue.is_eligible(scan.sovereign)]
            served = await asyncio.to_thread(_served, repo, eligible, runs)
            ready += [f"{repo}#{it.number}" for it in eligible if it.number not in served]
    return ready, failures


def _served(repo: str, issues: list[_Issue], runs: list[dict[str, Any]]) -> set[int]:
    """Those for which a job has given a pull request or a question since they last changed."""
    changed_at, served = {issue.number: issue.updated_at for issue in issues}, set()
    for run in runs:
        if run["issue"] in changed_at and str(run["repo"]).lower() == repo.lower():
            has_result = run["disposition"] in ("completed", "blocked", "clarifying")
            if has_result and _is_after(run["completed_at"], changed_at[run["issue"]]):
                served.add(run["issue"])
    return served


def _is_after(date: str | None, other: datetime) -> bool:
    try:
        return datetime.fromisoformat(date or "") >= other
    except (ValueError, TypeError):  # no date, or one without a time zone
        return False
