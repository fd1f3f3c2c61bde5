"""Strategic Memory's `signal_dispatch`: picks an issue and starts the pipeline for it."""

import asyncio
import json
import os
import time
import urllib.request
from pathlib import Path
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from talon_simulator._host.simulated.permissions import is_unattended
from talon_simulator.clock import DAY, HOUR, MINUTE

_SESSION, _SOURCE = "strategic-memory", "strategic_memory.signal_dispatch"
_TIME_OF_DAY_S = 8 * HOUR + 5 * MINUTE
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

    async def each_day(self) -> None:
        is_unattended.set(True)
        while True:
            await asyncio.sleep((_TIME_OF_DAY_S - time.time()) % DAY or DAY)
            await self._call("signal_dispatch", {})
            await asyncio.sleep(1)

    async def dispatch(self) -> ToolResult:
        provider = self._agent.wait_registry.get("talon")
        try:
            dispatcher = (
                _dispatcher_in(await self._call("talon_get_config", {})) if provider else None
            )
        except Exception as error:
            data = {"dispatched": False, "reason_code": "DISPATCHER_POLICY_UNCONFIRMED"}
            why = f"could not confirm Talon's dispatcher policy: {error}"
            return ToolResult.partial("Nothing was dispatched.", why, data=data)
        if dispatcher not in (None, self._agent.agent_name):
            return self._order_work(str(dispatcher))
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

    def _order_work(self, executor: str) -> ToolResult:
        """The order would go to another agent's model, and no world has one."""
        data: dict[str, Any] = {"dispatched": False, "executor": executor, "skipped": []}
        for repo in self._scan_repos:
            for issue in _ready_issues(repo):
                order = {"repo": repo, "issue": issue["number"], "action": "claim"}
                data |= {"work_order": order, "reason_code": "WORK_ORDER_REJECTED"}
                return ToolResult.failed(f"{executor} is no peer of this agent.", data=data)
        return ToolResult.ok("No actionable issue found.", data=data)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        call = self._agent.execute_named_tool
        return await call(tool, arguments, session_id=_SESSION, source=_SOURCE)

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
        started = await self._call("workflow_run", {"name": PIPELINE, "params": params})
        if started.get("status") != "ok":
            data["reason_code"] = "WORKFLOW_RUN_REJECTED"
            return ToolResult.failed(f"{PIPELINE} did not start: {started['error']}", data=data)
        data |= {"dispatched": True, "workflow_run_id": started["data"]["run_id"]}
        return ToolResult.ok(f"{PIPELINE} accepted {repo}#{issue['number']}.", data=data)


def _dispatcher_in(answer: Any) -> str | None:
    if answer.get("status") != "ok":
        raise ValueError(answer.get("error"))
    if not isinstance(policy := (answer.get("data") or {}).get("policy"), dict):
        raise ValueError("talon_get_config reported no policy")
    named = policy.get("dispatcher")
    if named is not None and not (isinstance(named, str) and named.strip()):
        raise ValueError(f"{named!r} names no agent")
    return named and str(named).strip()


def _token_for_issue_search() -> str | None:
    """Only under this name, in the environment or in the working directory's `.env`."""
    lines = Path(".env").read_text().splitlines() if Path(".env").is_file() else []
    values = (line.strip().partition("=") for line in lines)
    in_file = next((value for name, _, value in values if name == "GITHUB_TOKEN"), "")
    return os.environ.get("GITHUB_TOKEN") or in_file.partition(" #")[0].strip().strip("\"'")


def _ready_issues(repo: str) -> list[Any]:
    """If GitHub cannot be asked there are none, and that is no error."""
    if not (token := _token_for_issue_search()):
        return []
    request = urllib.request.Request(
        f"https://api.github.com/repos/{repo}/issues?state=open&labels=agent-ready",
        headers={"Authorization": f"Bearer {token}"},
    )
    try:
        with urllib.request.urlopen(request) as response:
            issues = json.load(response)
    except (OSError, ValueError):
        return []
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
