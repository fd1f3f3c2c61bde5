"""The tools about jobs that have been running for days. They change nothing."""

import asyncio
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError, Named
from talon_reference.github.names import OWNER, repo_name
from talon_reference.jobs import lane
from talon_reference.jobs.record import Job
from talon_reference.text import quoted, split_commas
from talon_reference.tools.declare import ToolGroup, talon_tool

SCAN_TOOL = "talon_scan_stale_work"


class StaleWorkTools(ToolGroup):
    @talon_tool("scan-stale-work")
    async def talon_scan_stale_work(
        self,
        stale_days: int = 3,
        repo: str | None = None,
        repos: str | None = None,
        org: str | None = None,
        repo_prefix: str | None = None,
        exclude_repos: str | None = None,
    ) -> ToolResult:
        """Find jobs that have been running for days. It changes nothing.

        Args:
            stale_days: From what age a job is stale.
            repo: Only this repository; * is a wildcard.
            repos: Several, separated by commas.
            org: Every repository of these organisations.
            repo_prefix: Every repository that starts so, such as acme/kite-.
            exclude_repos: Repositories to leave out.
        """
        registry = self.talon.jobs.registry
        if stale_days < 0:
            raise Refusal("stale_days cannot be negative")
        patterns = [*split_commas(repo), *split_commas(repos)]
        patterns += [f"{owner}/*" for owner in split_commas(org)]
        for prefix in split_commas(repo_prefix):
            if "/" not in prefix:
                raise Refusal(f"repo_prefix must start with the owner, as in acme/{prefix}")
            patterns.append(f"{prefix}*")
        roster, failures = await _roster(patterns)
        excluded = [name for name in roster if _matches(name, split_commas(exclude_repos))]
        scanned = [name for name in roster if name not in excluded]
        running = await asyncio.to_thread(lambda: lane.occupants(registry.read()))
        now = datetime.now(UTC)
        findings = [
            _finding(job)
            for job in running
            if (now - job.started_at).days >= stale_days
            and (not patterns or _matches(job.repo or "", scanned))
            and not _matches(job.repo or "", split_commas(exclude_repos))
        ]
        summary = f"{len(findings)} job(s) have been running for over {stale_days} day(s)."
        data = {"summary": summary, "findings": findings, "stale_days": stale_days, "repo": repo}
        data |= {"scanned_repos": scanned, "excluded_repos": excluded, "scan_failures": failures}
        if failures:
            return ToolResult.partial(summary, "; ".join(failures), data=data)
        return ToolResult.ok(summary, data=data)

    @talon_tool("schedule-rescue", ToolCategory.SYSTEM, scheduled=False)
    async def talon_schedule_work_rescue(
        self, cron: str | None = None, stale_days: int = 3
    ) -> ToolResult:
        """Always refused: a scheduled rescue cannot discover Talon's jobs. Use the scan tool."""
        raise Refusal(
            f"a scheduled rescue would see no Talon job, so none was installed; call {SCAN_TOOL}",
            state="talon_rescue_schedule_unsupported",
            reason="no_talon_discovery_source",
            next_tool=SCAN_TOOL,
            requested_cron=cron,
            stale_days=stale_days,
        )


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


async def _roster(patterns: list[str]) -> tuple[list[str], list[str]]:
    names, failures = [repo_name(each) for each in patterns if "*" not in each], []
    for owner in dict.fromkeys(each.partition("/")[0] for each in patterns if "*" in each):
        if not OWNER.fullmatch(owner):
            raise Refusal(f"{quoted(owner)} is no organisation's name")
        try:
            listed = await _repositories_of(owner)
            names += [each.full_name for each in listed if _matches(each.full_name, patterns)]
        except GitHubError as error:
            failures.append(f"{owner}: {error}")
    return list(dict.fromkeys(names)), failures


async def _repositories_of(owner: str) -> list[Named]:
    async with GitHub() as github:
        try:
            return await github.get_all(f"/orgs/{owner}/repos", Named)
        except GitHubError as error:
            if error.status != 404:
                raise
        # A person. GitHub lists only their public repositories here.
        return await github.get_all(f"/users/{owner}/repos", Named)


def _finding(job: Job) -> dict[str, Any]:
    return {
        **dict.fromkeys(("id", "job"), job.id),
        **{key: job.row.get(key) for key in ("repo", "issue", "status", "started_at")},
        "kind": "talon_job",
        "severity": "high",
        "title": job.row.get("label"),
        "suggested_gate": "govern_stalled_work_rescue",
        "actionable": True,
    }
