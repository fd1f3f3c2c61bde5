"""Waits for a pull request's CI, and fails with the evidence unless it is green."""

import asyncio

from talon_reference.checks.snapshot import read_snapshot
from talon_reference.checks.verdict import Verdict, judge
from talon_reference.errors import Refusal
from talon_reference.github.client import GitHub, GitHubError

WINDOW_S = 30 * 60
_POLL_S = 30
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
        advice = _TOKEN_ADVICE if error.status in (403, 404) and error.wait_s is None else ""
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
    while True:
        is_last = clock() >= deadline
        try:
            verdict = judge(await read_snapshot(github, repo, number))
            if is_last or verdict.state in ("failed", "passed"):
                return verdict
        except GitHubError as error:
            if is_last or error.wait_s is None:
                raise
        await asyncio.sleep(min(_POLL_S, deadline - clock()))
