"""Finds live jobs that started long ago."""

from datetime import UTC, datetime
from fnmatch import fnmatchcase

from kestrel_sdk.tools.result import ToolResult

from . import arguments, github
from .errors import Refusal
from .jobs import Jobs

DAY = 24 * 60 * 60


async def stale_work(jobs: Jobs, days: int, wanted: list[str], excluded: list[str]) -> ToolResult:
    """`wanted` and `excluded` are patterns. No pattern in `wanted` means every repository."""
    if days < 0:
        raise Refusal("stale_days must not be negative")
    roster, problems = [], []
    for pattern in wanted:
        try:
            roster += await expand(pattern)
        except Refusal as error:
            problems.append(f"{pattern}: {error}")
    findings = [
        {"job_id": job["id"], "actionable": True}
        | {key: job[key] for key in ("repo", "issue", "started_at")}
        for job in jobs.live()
        if age(job["started_at"]) >= days * DAY
        and (not wanted or matches(job["repo"], roster))
        and not matches(job["repo"], excluded)
    ]
    text, data = f"{len(findings)} stale job(s).", {"findings": findings}
    if problems:
        return ToolResult.partial(text, f"Not scanned: {'; '.join(problems)}", data=data)
    return ToolResult.ok(text, data=data)


async def expand(pattern: str) -> list[str]:
    if "*" not in pattern:
        return [arguments.repository(pattern)]
    owner = pattern.partition("/")[0]
    arguments.repository(f"{owner}/any")  # the owner becomes part of a URL
    async with github.connect() as client:
        pages = [page async for page in github.pages(client, f"/orgs/{owner}/repos")]
    try:
        names = [item["full_name"] for page in pages for item in page]
    except (KeyError, TypeError) as error:
        raise Refusal(f"GitHub's list for {owner} makes no sense") from error
    return [name for name in names if matches(name, [pattern])]


def matches(repo: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(repo.lower(), pattern.lower()) for pattern in patterns)


def age(started_at: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(started_at)).total_seconds()
