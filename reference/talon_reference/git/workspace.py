"""The clone of a repository in which the engine works, apart from the agent's own source."""

import asyncio
import contextlib
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from talon_reference.config.model import Runtime, Settings
from talon_reference.config.source import required_path
from talon_reference.errors import Refusal
from talon_reference.git.only_copy import has_edits
from talon_reference.git.run import Git, GitError
from talon_reference.git.stand_in import Layout, Origin, stand_in
from talon_reference.git.stand_in import fetch as fetch_into
from talon_reference.scratch import scratch_directory
from talon_reference.text import timestamp

_ON_GITHUB = re.compile(r"(?:https://|ssh://)?(?:[^@/]+@)?github\.com[:/](.+?/.+?)(?:\.git)?/?")


class NotProvisioned(Refusal):
    pass


class Unsound(Refusal):
    pass


def refuse_overlap(path: Path, runtime: Runtime) -> None:
    """An engine or a test that ran there would edit the agent while it runs."""
    try:
        source = required_path(runtime, "running_agent_source_root").resolve()
    except Refusal as unset:
        raise Refusal(str(unset), state="unsafe_workspace") from None
    resolved = path.resolve()
    if resolved.is_relative_to(source) or source.is_relative_to(resolved):
        message = f"{path} overlaps running_agent_source_root ({source}); move one of them"
        raise Refusal(message, state="unsafe_workspace")


@dataclass(frozen=True)
class Workspace:
    repo: str
    path: Path
    passed: tuple[str, ...] = ()
    """The variables that the operator lets git and tests have."""

    @classmethod
    def of(cls, repo: str, settings: Settings) -> "Workspace":
        parent = required_path(settings.runtime, "project_parent") / ".talon-workspaces"
        path, named = parent / _name_of(repo), _clones_named(repo.partition("/")[2], parent)
        clones = [clone for clone in named if clone.name.lower() == path.name.lower()]
        # GitHub ignores letter case, so another spelling is no reason for a second clone.
        path = path if path in clones else min(clones, default=path)
        return cls(repo, path, tuple(settings.policy.pass_variables))

    @classmethod
    async def ready(cls, repo: str, settings: Settings) -> "Workspace":
        """The one check that every launch, verification and readiness question goes through."""
        workspace = await asyncio.to_thread(cls.of, repo, settings)
        await asyncio.to_thread(refuse_overlap, workspace.path, settings.runtime)
        if not await asyncio.to_thread(lambda: workspace.is_clone):
            next_step = f"talon_setup_workspace(repo={repo!r})"
            raise NotProvisioned(
                f"there is no workspace for {repo} at {workspace.path}; call {next_step}",
                state="workspace_not_provisioned",
                workspace=str(workspace.path),
                next_step=next_step,
            )
        await workspace.refuse_if_unsound()
        return workspace

    async def refuse_if_unsound(self) -> None:
        any_commit = ("rev-list", "-1", "--ignore-missing", "HEAD", "--remotes=origin")
        try:
            if not await Git(self.path)(*any_commit):
                raise GitError("it has no commit that can be read")
        except GitError as error:
            message = f"git cannot work in {self.path}: {error}"
            raise Unsound(message, state="workspace_unusable") from None

    async def of_clone(self, clone: Path) -> "Workspace":
        """Another clone. A workspace's own word on its remote is not taken: a run can change it."""
        real, own = clone.resolve(), self.path.resolve()
        if real == own:
            return self
        if real.parent == self.path.parent.resolve() and "__" in real.name:
            return replace(self, repo=real.name.replace("__", "/", 1), path=clone)
        found = _ON_GITHUB.fullmatch(await Git(clone)("config", "--default=", "remote.origin.url"))
        return replace(self, repo=found[1] if found else self.repo, path=clone)

    def namesakes(self) -> set[Path]:
        """The other workspaces of this name, in any letter case and of any owner."""
        return _clones_named(self.name, self.path.parent) - {self.path}

    @property
    def name(self) -> str:
        """The repository's, without its owner and in lower case."""
        return self.repo.partition("/")[2].lower()

    @property
    def origin(self) -> Origin:
        return Origin(f"https://github.com/{self.repo}.git", self.passed)

    @property
    def is_clone(self) -> bool:
        return (self.path / ".git").exists()

    async def describe(self) -> dict[str, Any]:
        fetched = self.path / ".git" / "FETCH_HEAD"
        head = clean = None
        if self.is_clone:
            git = Git(self.path)
            head = await git("rev-parse", "--abbrev-ref", "HEAD")
            if head == "HEAD":  # detached
                head = await git("rev-parse", "HEAD")
            clean = not await has_edits(self.path)
        return {
            "repo": self.repo,
            "path": str(self.path),
            "exists": self.path.exists(),
            "is_git": self.is_clone,
            "head": head,
            "clean": clean,
            "last_fetch_at": timestamp(fetched.stat().st_mtime) if fetched.is_file() else None,
        }

    async def provision(self, *, fetch: bool) -> str:
        """Gives `created`, `refreshed` or `exists`."""
        if self.is_clone and not fetch:
            return "exists"
        state = "fetch_failed" if self.is_clone else "clone_failed"
        try:
            if self.is_clone:
                await self._refresh()
                return "refreshed"
            await self._clone()
            return "created"
        except (GitError, OSError) as error:
            raise Refusal(f"cannot set up {self.path}: {error}", state=state) from None

    async def _refresh(self) -> None:
        layout = await Layout.of(self.path)
        async with stand_in(self.path, self.origin, writes_through=True, layout=layout) as git:
            await fetch_into(git)
            await asyncio.to_thread(shutil.copy, git.directory / "FETCH_HEAD", layout.common)
            with contextlib.suppress(GitError):  # an empty repository has no default branch
                await git("remote", "set-head", "origin", "--auto", timeout_s=60)

    async def _clone(self) -> None:
        # Moved into place once whole: half a clone would count as provisioned.
        async with scratch_directory(self.path.parent) as staging:
            git = Git(staging, self.passed).with_token()
            await git("clone", "--", self.origin.url, "clone", timeout_s=300)
            await asyncio.to_thread((staging / "clone").rename, self.path)


def _name_of(repo: str) -> str:
    return repo.replace("/", "__")


def _clones_named(name: str, parent: Path) -> set[Path]:
    with contextlib.suppress(OSError):
        found = (it for it in os.listdir(parent) if it.lower().endswith(f"__{name.lower()}"))
        return {parent / it for it in found if (parent / it / ".git").exists()}
    return set()
