"""Strategic Memory's `signal_dispatch`: picks an issue and starts the pipeline for it."""

import json
import os
import urllib.request
from typing import Any

from kestrel_sdk.tools.result import ToolResult

PIPELINE = "fleet_coding_pipeline"
_ENGINE_OWNS = {"agent-analyzing", "agent-clarifying", "agent-claimed", "agent-blocked"}


class DailyDispatch:
    """Sovereigns that predate `finished_runs` and `workspace_readiness` do not ask for them.

    A release is deployed on a Sovereign of its own age, so this asks where the provider offers.
    """

    def __init__(self, agent: Any, scan_repos: list[str]) -> None:
        self.contributed: set[str] = set()
        self._agent = agent
        self._scan_repos = scan_repos

    async def dispatch(self) -> ToolResult:
        provider = self._agent.wait_registry.get("talon")
        history = {"complete": True, "runs": []}
        if hasattr(provider, "finished_runs"):
            try:
                history = await provider.finished_runs()
            except Exception as error:
                history = {"reason": str(error)}
        if history.get("complete") is not True:
            data = {"dispatched": False, "reason_code": "RUN_HISTORY_UNCONFIRMED"}
            why = f"could not confirm Talon's run history: {history.get('reason')}"
            return ToolResult.partial("Nothing was dispatched.", why, data=data)
        skipped: list[dict[str, Any]] = []
        for repo in self._scan_repos:
            for issue in _ready_issues(repo):
                reason = _awaits_answer(history["runs"], repo, issue["number"])
                reason = reason or await _lacks_workspace(provider, repo)
                if not reason:
                    return await self._start(repo, issue, skipped)
                skipped.append({"repo": repo, "issue_number": issue["number"], "reason": reason})
        data = {"dispatched": False, "skipped": skipped}
        return ToolResult.ok("No actionable issue found.", data=data)

    async def _start(self, repo: str, issue: Any, skipped: list[dict[str, Any]]) -> ToolResult:
        data: dict[str, Any] = {"dispatched": False, "skipped": skipped}
        if PIPELINE not in self.contributed:
            return ToolResult.failed(f"No feature contributes {PIPELINE}.", data=data)
        params = {
            "repo": repo,
            "issue": issue["number"],
            "issue_title": issue["title"],
            "priority": "normal",
            "context": "Open issue from backlog scan",
        }
        started = await self._agent.execute_named_tool(
            "workflow_run",
            {"name": PIPELINE, "params": params},
            session_id="scheduler",
            source="strategic_memory.signal_dispatch",
        )
        if started["status"] != "ok":
            return ToolResult.failed(f"{PIPELINE} did not start: {started['error']}", data=data)
        data |= {"dispatched": True, "workflow_run_id": started["data"]["run_id"]}
        return ToolResult.ok(f"{PIPELINE} accepted {repo}#{issue['number']}.", data=data)


def _ready_issues(repo: str) -> list[Any]:
    request = urllib.request.Request(
        f"https://api.github.com/repos/{repo}/issues?state=open&labels=agent-ready",
        headers={"Authorization": f"Bearer {os.environ.get('GITHUB_TOKEN')}"},
    )
    with urllib.request.urlopen(request) as response:
        issues = json.load(response)
    return [
        issue
        for issue in issues
        if _ENGINE_OWNS.isdisjoint(label["name"] for label in issue["labels"])
    ]


def _awaits_answer(runs: Any, repo: str, number: int) -> str | None:
    own = [run for run in runs if (run["repo"], str(run["issue"])) == (repo, str(number))]
    latest: dict[str, Any] = max(own, key=lambda run: str(run["completed_at"]), default={})
    return "unanswered_question" if latest.get("disposition") in ("blocked", "clarifying") else None


async def _lacks_workspace(provider: Any, repo: str) -> str | None:
    if not hasattr(provider, "workspace_readiness"):
        return None
    readiness = await provider.workspace_readiness(repo)
    return None if readiness["provisioned"] else str(readiness["reason"])
