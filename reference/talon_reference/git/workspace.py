"""The clone of a repository in which the engine works, apart from the agent's own source."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_reference.config.model import Runtime
from talon_reference.config.source import required_path
from talon_reference.errors import Refusal
from talon_reference.git.run import Git, GitError
from talon_reference.text import timestamp


class NotProvisioned(Refusal):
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

    @classmethod
    def of(cls, repo: str, runtime: Runtime) -> "Workspace":
        parent = required_path(runtime, "project_parent")
        return cls(repo, parent / ".talon-workspaces" / repo.replace("/", "__"))

    @classmethod
    def ready(cls, repo: str, runtime: Runtime) -> "Workspace":
        """The one check that every launch, verification and readiness question goes through."""
        workspace = cls.of(repo, runtime)
        refuse_overlap(workspace.path, runtime)
        if not workspace.is_clone:
            next_step = f"talon_setup_workspace(repo={repo!r})"
            raise NotProvisioned(
                f"there is no workspace for {repo} at {workspace.path}; call {next_step}",
                state="workspace_not_provisioned",
                workspace=str(workspace.path),
                next_step=next_step,
            )
        return workspace

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repo}.git"

    @property
    def is_clone(self) -> bool:
        return (self.path / ".git").exists()

    async def describe(self) -> dict[str, Any]:
        fetched = self.path / ".git" / "FETCH_HEAD"
        head = clean = None
        if self.is_clone:
            git = await Git(self.path).without_filters()
            head = await git("rev-parse", "--abbrev-ref", "HEAD")
            if head == "HEAD":  # detached
                head = await git("rev-parse", "HEAD")
            clean = not await git("status", "--porcelain", "--ignore-submodules=dirty")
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
                await Git(self.path).with_token()("fetch", "--all", "--prune", timeout_s=120)
                return "refreshed"
            await self._clone()
            return "created"
        except (GitError, OSError) as error:
            raise Refusal(f"cannot set up {self.path}: {error}", state=state) from None

    async def _clone(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Moved into place once whole: half a clone would count as provisioned.
        with tempfile.TemporaryDirectory(prefix=".cloning-", dir=self.path.parent) as staging:
            await Git(Path(staging)).with_token()("clone", "--", self.url, "clone", timeout_s=300)
            Path(staging, "clone").rename(self.path)
