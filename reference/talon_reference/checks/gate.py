"""Waits for a pull request's CI, and fails with the evidence unless it is green."""

import asyncio
from typing import Protocol

from talon_reference.checks.rules import objection
from talon_reference.checks.shapes import Pull
from talon_reference.checks.snapshot import Snapshot, read_pull, read_snapshot
from talon_reference.checks.unreported import WorkflowFiles, unreported
from talon_reference.checks.verdict import Verdict, judge
from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError

WINDOW_S = 30 * 60
# Only the answers that have changed since the last poll count against the token's hourly quota.
_POLL_S = 30
_RETRY_S = 30
_SETTLING_S = 60
# People close a pull request and reopen it at once, to start its CI again.
_REOPENING_S = 15
_ATTEMPTS = 3
_REASONS = {
    "failed": "checks_failed",
    "pending": "checks_timeout",
    "absent": "checks_unavailable",
    "closed": "pr_closed",
    "incomplete": "pr_incomplete",
}
_TOKEN_ADVICE = (
    ". A private repository needs a classic token with the repo scope, or a GitHub App: "
    "a fine-grained token cannot read checks"
)


class Claimed(WorkflowFiles, Protocol):
    """The pull request that a job names, and the proofs that it is that job's."""

    number: int

    async def refuse_another_repository(self, github: GitHub) -> None: ...

    async def refuse_a_strangers(self, pull: Pull) -> None: ...

    async def missing_work(self, pull: Pull) -> str | None: ...


async def await_green(claimed: Claimed) -> str:
    """Gives the evidence for a green verdict."""
    repo, number = claimed.repo, claimed.number
    try:
        async with GitHub() as github:
            verdict = await _watch(_Reader(github, claimed))
    except GitHubError as error:
        advice = _TOKEN_ADVICE if error.is_refusal else ""
        raise Refusal(
            f"{repo}#{number}: {error}{advice}", reason_code="checks_unreadable"
        ) from None
    evidence = f"{repo}#{number} {verdict.evidence}"
    if verdict.state != "passed":
        raise Refusal(evidence, reason_code=_REASONS[verdict.state])
    return evidence


async def _watch(reader: "_Reader") -> Verdict:
    clock = asyncio.get_running_loop().time
    deadline = clock() + WINDOW_S
    previous = None
    unchanged_since = next_poll = clock()
    while True:
        began = max(clock(), next_poll)  # a timer may fire a hair early
        # The last poll is at the deadline itself, so that CI which ends just in time counts.
        is_last = began >= deadline
        try:
            verdict = await reader.verdict()
        except GitHubError as error:
            if is_last or error.wait_s is None or clock() + error.wait_s > deadline:
                raise
            # Never sooner than GitHub asks.
            await asyncio.sleep(max(error.wait_s, min(_RETRY_S, deadline - clock())))
            continue
        if verdict != previous:
            previous, unchanged_since = verdict, began
        if is_last or verdict.state == "failed":
            return verdict
        next_poll = min(began + _POLL_S, deadline)
        if (hold_s := _hold_s(verdict)) is not None:
            if began >= unchanged_since + hold_s:
                return verdict
            next_poll = min(next_poll, unchanged_since + hold_s)
        await asyncio.sleep(max(0.0, next_poll - clock()))


def _hold_s(verdict: Verdict) -> float | None:
    """How long a verdict must stay the same to be final. None if it never is."""
    if verdict.state == "passed":
        return 0 if verdict.is_firm else _SETTLING_S
    # GitHub takes a moment to show a push as the new head.
    return {"closed": _REOPENING_S, "incomplete": _SETTLING_S}.get(verdict.state)


class _Reader:
    """Gives the verdict on one pull request as it is now."""

    def __init__(self, github: GitHub, claimed: Claimed) -> None:
        self._github, self._claimed, self._repo = github, claimed, claimed.repo
        self._last_mergeable: Pull | None = None

    async def verdict(self) -> Verdict:
        # A snapshot takes several requests. A push, a close or a new base during those would
        # leave a verdict, or a refusal, about a pull request that is no longer so.
        await self._claimed.refuse_another_repository(self._github)
        pull = await self._pull()
        for _ in range(_ATTEMPTS):
            await self._claimed.refuse_a_strangers(pull)
            if pull.is_abandoned:
                return Verdict("closed", f"was closed without being merged, at {pull.head.sha}")
            try:
                snapshot = await read_snapshot(self._github, self._repo, pull, self._last_mergeable)
            except GitHubError as error:
                if not error.is_refusal or _is_same(pull, later := await self._pull()):
                    raise
            else:
                verdict = await self._judge(snapshot)
                if verdict.state not in ("failed", "passed"):
                    return verdict
                later = await self._pull()
                if later == pull or (verdict.state == "failed" and _is_same(pull, later)):
                    return verdict
            pull = later
        raise GitHubError("it kept changing while its checks were being read", wait_s=0)

    async def _judge(self, snapshot: Snapshot) -> Verdict:
        verdict, pull = judge(snapshot), snapshot.pull
        if verdict.state != "passed":
            return verdict
        if missing := await self._claimed.missing_work(pull):
            return Verdict("incomplete", f"{missing}, {verdict.evidence}")
        why = await objection(self._github, self._repo, pull, snapshot.rules, snapshot.doubts)
        if not (why or snapshot.rules.checks):
            why = await unreported(self._github, self._claimed, snapshot)
        return Verdict("pending", f"{verdict.evidence}; {why}") if why else verdict

    async def _pull(self) -> Pull:
        pull = await read_pull(self._github, self._repo, self._claimed.number)
        if pull.is_open and pull.mergeable:
            self._last_mergeable = pull
        return pull


def _is_same(one: Pull, other: Pull) -> bool:
    # This one follows the checks, which may well go on.
    varying = {"mergeable_state"}
    return one.model_dump(exclude=varying) == other.model_dump(exclude=varying)
