"""The clones from which the engine makes its checkouts."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kestrel_sdk.tools.result import ToolResult

from . import arguments, git
from .errors import Refusal
from .host import Host
from .settings import Settings, SettingsFile


class NotProvisioned(Refusal):
    def __init__(self, repo: str, path: Path) -> None:
        self.path = path
        self.next_step = f"talon_setup_workspace(repo='{repo}')"
        super().__init__(f"there is no workspace for {repo} at {path}; call {self.next_step}")


def refuse_overlap(settings: Settings, path: Path) -> None:
    source = Path(os.path.realpath(settings.directory("running_agent_source_root")))
    real = Path(os.path.realpath(path))
    if real.is_relative_to(source) or source.is_relative_to(real):
        raise Refusal(f"{path} overlaps running_agent_source_root, {source}")


def locate(settings: Settings, repo: str) -> Path:
    path = settings.directory("project_parent") / ".talon-workspaces" / repo.replace("/", "__")
    refuse_overlap(settings, path)
    return path


def provisioned(settings: Settings, repo: str) -> Path:
    path = locate(settings, repo)
    if not (path / ".git").exists():
        raise NotProvisioned(repo, path)
    return path


def readiness(settings: SettingsFile, repo: str) -> dict[str, Any]:
    try:
        repo = arguments.repository(repo)
        path = provisioned(settings.read(), repo)
    except (Refusal, OSError) as error:
        answer = {"repo": repo, "provisioned": False, "detail": str(error)}
        if isinstance(error, NotProvisioned):
            remedy = {"workspace": str(error.path), "next_step": error.next_step}
            return {**answer, "reason": "no_talon_workspace", **remedy}
        return {**answer, "reason": "talon_workspace_unusable"}
    return {"repo": repo, "provisioned": True, "workspace": str(path)}


async def set_up(host: Host, settings: Settings, repo: str, fetch: bool) -> ToolResult:
    path = locate(settings, repo)
    await host.require_approval("setup_workspace", repo=repo, workspace=str(path), fetch=fetch)
    if not (path / ".git").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        await git.remote(path.parent, "clone", f"https://github.com/{repo}.git", str(path))
    elif fetch:
        await git.remote(path, "fetch", "--prune", "origin")
    return ToolResult.ok(f"{repo} is at {path}.", data={"repo": repo, "workspace": str(path)})


async def describe(settings: Settings, repo: str) -> ToolResult:
    try:
        path = provisioned(settings, repo)
    except NotProvisioned as error:
        absent = {"repo": repo, "workspace": str(error.path), "exists": False}
        return ToolResult.partial(f"{repo} has no clone.", str(error), data=absent)
    branch = await git.local(path, "branch", "--show-current")
    fetch_head = path / ".git" / "FETCH_HEAD"
    fetched = None
    if fetch_head.exists():
        fetched = datetime.fromtimestamp(fetch_head.stat().st_mtime, UTC).isoformat()
    data = {
        "repo": repo,
        "workspace": str(path),
        "exists": True,
        "head": branch or await git.local(path, "rev-parse", "HEAD"),
        "clean": not await git.is_dirty(path),
        "last_fetch_at": fetched,
    }
    return ToolResult.ok(f"{repo} is at {path}.", data=data)
