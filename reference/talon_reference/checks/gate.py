"""Waits for a pull request's CI, and fails with the evidence unless it is green."""

import asyncio

from talon_reference.checks.snapshot import Snapshot, read_pull, read_snapshot
from talon_reference.checks.verdict import Verdict, judge
from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError

WINDOW_S = 30 * 60
# A poll costs six requests of an hourly quota that every run of the agent shares.
_POLL_S = 60
_RETRY_S = 30
_SETTLING_S = 60
_REASONS = {"failed": "checks_failed", "pending": "checks_timeout", "absent": "checks_unavailable"}
_TOKEN_ADVICE = (
    ". A private repository needs a classic token with the repo scope, or a GitHub App: "
    "a fine-grained token cannot read checks"
)


async def await_green(repo: str, number: int) -> str:
    """Gives the evidence for a green verdict."""
    try:
        async with GitHub() as github:
            verdict = await _watch(github, repo, number)
    except GitHubError as error:
        advice = _TOKEN_ADVICE if error.is_refusal else ""
        raise Refusal(
            f"{repo}#{number}: {error}{advice}", reason_code="checks_unreadable"
        ) from None
    evidence = f"{repo}#{number} {verdict.evidence}"
    if verdict.state != "passed":
        raise Refusal(evidence, reason_code=_REASONS[verdict.state])
    return evidence


async def _watch(github: GitHub, repo: str, number: int) -> Verdict:
    clock = asyncio.get_running_loop().time
    deadline = clock() + WINDOW_S
    previous, unchanged_since = None, clock()
    while True:
        # The last poll is at the deadline itself, so that CI which ends just in time counts.
        is_last = clock() >= deadline
        try:
            snapshot = await _snapshot_of_the_head(github, repo, number)
        except GitHubError as error:
            if is_last or error.wait_s is None or clock() + error.wait_s > deadline:
                raise
            # Never sooner than GitHub asks.
            await asyncio.sleep(max(error.wait_s, min(_RETRY_S, deadline - clock())))
            continue
        verdict = judge(snapshot)
        if verdict != previous:
            previous, unchanged_since = verdict, clock()
        if is_last or verdict.state == "failed":
            return verdict
        # With nothing required, one quick bot could pass a head whose CI has yet to register.
        # So green must then stay the same for a while.
        has_settled = snapshot.required or clock() - unchanged_since >= _SETTLING_S
        if verdict.state == "passed" and has_settled:
            return verdict
        await asyncio.sleep(max(0.0, min(_POLL_S, deadline - clock())))


async def _snapshot_of_the_head(github: GitHub, repo: str, number: int) -> Snapshot:
    snapshot = await read_snapshot(github, repo, await read_pull(github, repo, number))
    # A push during those requests would leave a verdict on a commit that is no longer the head.
    is_decisive = judge(snapshot).state in ("failed", "passed")
    if is_decisive and (await read_pull(github, repo, number)).head != snapshot.pull.head:
        raise GitHubError("the head moved while its checks were being read", wait_s=0)
    return snapshot
