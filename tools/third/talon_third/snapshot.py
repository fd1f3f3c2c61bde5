"""Reads the checks of a pull request's head, all of them or none."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from . import github
from .github import Transient, Unreadable


@dataclass(frozen=True)
class Check:
    name: str
    word: str  # its conclusion, or else its status
    passed: bool | None  # None while it is pending
    is_status: bool = False

    def meets(self, required: str) -> bool:
        return self.name == required or (self.is_status and self.name.lower() == required.lower())


def field(holder: Any, key: str, kind: type, path: str) -> Any:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, kind):
        raise Unreadable(f"HTTP 200 for GET {path} has no usable {key}")
    return value


async def head_and_base(client: httpx.AsyncClient, repo: str, pr: int) -> tuple[str, str]:
    path = f"/repos/{repo}/pulls/{pr}"
    pull = await github.get(client, path)
    head, base = field(pull, "head", dict, path), field(pull, "base", dict, path)
    return field(head, "sha", str, path), field(base, "ref", str, path)


async def check_runs(client: httpx.AsyncClient, repo: str, sha: str) -> list[Check]:
    path = f"/repos/{repo}/commits/{sha}/check-runs"
    runs = await every(client, path, "check_runs")
    newest = {}
    for run in sorted(runs, key=lambda run: field(run, "id", int, path)):
        name, word, passed = field(run, "name", str, path), field(run, "status", str, path), None
        if word == "completed":
            word = field(run, "conclusion", str, path)
            passed = word in ("success", "neutral", "skipped")
        newest[name] = Check(name, word, passed)
    return list(newest.values())


async def statuses(client: httpx.AsyncClient, repo: str, sha: str) -> list[Check]:
    """This endpoint lists only the newest status of each context."""
    path = f"/repos/{repo}/commits/{sha}/status"
    checks = []
    for status in await every(client, path, "statuses"):
        name, state = field(status, "context", str, path), field(status, "state", str, path)
        passed = None if state == "pending" else state == "success"
        checks.append(Check(name, state, passed, is_status=True))
    return checks


async def required_names(client: httpx.AsyncClient, repo: str, base: str) -> list[str]:
    path = f"/repos/{repo}/branches/{quote(base, safe='')}"
    branch = await github.get(client, path)
    if not field(branch, "protected", bool, path):
        return []
    rule = field(field(branch, "protection", dict, path), "required_status_checks", dict, path)
    if rule.get("enforcement_level") == "off":
        return []
    names: list[str] = field(rule, "contexts", list, path)
    if not all(isinstance(name, str) for name in names):
        raise Unreadable(f"HTTP 200 for GET {path} has no usable contexts")
    return names


async def every(client: httpx.AsyncClient, path: str, key: str) -> list[Any]:
    items, total = [], 0
    for page in [page async for page in github.pages(client, path)]:
        items += field(page, key, list, path)
        total = field(page, "total_count", int, path)
    if len(items) < total:
        raise Transient(f"HTTP 200 for GET {path} has {len(items)} of {total} items")
    return items
