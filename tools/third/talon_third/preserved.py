"""Work that an earlier attempt at an issue left in its checkout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import git
from .errors import Refusal


@dataclass(frozen=True)
class Attempt:
    path: Path
    branch: str

    async def unpushed(self) -> int:
        count = await git.local(
            self.path, "rev-list", "--count", "HEAD", "--not", "--remotes=origin"
        )
        return int(count)


async def attempts(workspace: Path, issue: int) -> list[Attempt]:
    listing = await git.local(workspace, "worktree", "list", "--porcelain", "-z")
    found = []
    for entry in listing.split("\0\0"):
        fields = dict(line.partition(" ")[::2] for line in entry.split("\0"))
        branch = fields.get("branch", "").removeprefix("refs/heads/")
        if f"{branch}-".startswith(f"issue-{issue}-") and Path(fields["worktree"]).is_dir():
            found.append(Attempt(Path(fields["worktree"]), branch))
    return found


async def refuse_if_any(workspace: Path, repo: str, issue: int) -> None:
    reports = []
    for attempt in await attempts(workspace, issue):
        commits, dirty = await attempt.unpushed(), await git.is_dirty(attempt.path)
        if commits or dirty:
            reports.append(
                f"an earlier attempt is in {attempt.path}, on branch {attempt.branch}: {commits} "
                f"unpushed commit(s){' and uncommitted changes' if dirty else ''}. Continue it "
                f"with talon_claim(repo={repo!r}, issue={issue}, resume=True, "
                f"resume_branch={attempt.branch!r}), or push or remove that checkout."
            )
    if reports:
        raise Refusal("\n".join(reports))


async def push_all(workspace: Path, issue: int) -> dict[str, Any]:
    """Never raises, since a failed push must not hold back the wake."""
    try:
        found = await attempts(workspace, issue)
    except (Refusal, OSError) as error:
        return {"attempts": [], "error": str(error)}
    return {"attempts": [outcome for attempt in found if (outcome := await push(attempt))]}


async def push(attempt: Attempt) -> dict[str, Any] | None:
    place = {"path": str(attempt.path), "branch": attempt.branch}
    try:
        if not await attempt.unpushed():
            return None
        await git.remote(
            attempt.path,
            *("-c", "remote.origin.mirror=false", "push", "--no-follow-tags"),
            *("origin", f"HEAD:refs/heads/{attempt.branch}"),
        )
    except (Refusal, OSError) as error:
        return {**place, "pushed": False, "error": str(error)}
    return {**place, "pushed": True}
