"""Watches a pull request's CI until it is green, or cannot become so."""

import asyncio
import time
from dataclasses import dataclass, field

import httpx

from . import github, snapshot
from .errors import Refusal
from .github import Transient, Unreadable
from .snapshot import Check

WINDOW_SECONDS = 30 * 60
LOOK_SECONDS = 15
CHECKS_SHOWN = 50


@dataclass
class Evidence:
    """What is known so far, so that even a read that fails can name the commit."""

    repo: str
    pr: int
    sha: str = "an unknown commit"
    required: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    async def refresh(self, client: httpx.AsyncClient) -> None:
        self.sha, base = await snapshot.head_and_base(client, self.repo, self.pr)
        self.checks = await snapshot.check_runs(client, self.repo, self.sha)
        self.checks += await snapshot.statuses(client, self.repo, self.sha)
        self.required = await snapshot.required_names(client, self.repo, base)

    def verdict(self) -> str:
        """What the answer would be if the window closed now."""
        results = [] if self.required else [check.passed for check in self.checks]
        for name in self.required:
            results += [check.passed for check in self.checks if check.meets(name)] or [None]
        if False in results:
            return "checks_failed"
        if None in results:
            return "checks_timeout"
        return "green" if results else "checks_unavailable"

    def __str__(self) -> str:
        worst_first = sorted(self.checks, key=lambda it: (False, None, True).index(it.passed))
        count = max(CHECKS_SHOWN, sum(check.passed is False for check in self.checks))
        checks = [f"{check.name}: {check.word}" for check in worst_first[:count]]
        if len(self.checks) > count:
            checks.append(f"and {len(self.checks) - count} more")
        return (
            f"{self.repo}#{self.pr} at {self.sha}; required: {', '.join(self.required) or 'none'}; "
            f"checks: {', '.join(checks) or 'none'}"
        )


async def await_green(repo: str, pr: int) -> str:
    evidence = Evidence(repo, pr)
    try:
        async with github.connect() as client:
            verdict = await watch(client, evidence)
    except Unreadable as error:
        raise Refusal(f"checks_unreadable: {error}; {evidence}") from error
    if verdict != "green":
        raise Refusal(f"{verdict}: {evidence}")
    return str(evidence)


async def watch(client: httpx.AsyncClient, evidence: Evidence) -> str:
    deadline = time.monotonic() + WINDOW_SECONDS
    while True:
        last = time.monotonic() >= deadline
        try:
            await evidence.refresh(client)
        except Transient:
            if last:
                raise
        else:
            verdict = evidence.verdict()
            if last or verdict in ("green", "checks_failed"):
                return verdict
        await asyncio.sleep(min(LOOK_SECONDS, deadline - time.monotonic()))
