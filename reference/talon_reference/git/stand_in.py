"""A repository that has a clone's objects, and none of its configuration.

A run can write the clone's configuration, and so name programs, proxies and other remotes. No list
of such keys stays complete. So whatever reaches the network or reads a checkout's files runs here.
"""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from talon_reference.git.run import Git
from talon_reference.scratch import scratch_directory

_HARMLESS_KEYS = re.compile(
    r"core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|excludesfile)"
    r"|remote\.origin\.(promisor|partialclonefilter)"
)
_LFS = {"filter.lfs.process": "git-lfs filter-process", "filter.lfs.required": "true"}
_SHARED = ("objects", "refs", "logs", "packed-refs", "reftable", "shallow")


@dataclass(frozen=True)
class Origin:
    url: str
    passed: Sequence[str] = ()
    """The variables that the operator lets git have."""


@dataclass(frozen=True)
class Layout:
    checkout: Path
    common: Path
    """What all worktrees share: the clone's `.git`."""
    own: Path
    """What belongs to this worktree: its index, its head and its unfinished operation."""
    object_format: str

    @classmethod
    async def of(cls, checkout: Path) -> "Layout":
        asked = ("--path-format=absolute", "--git-common-dir", "--git-dir", "--show-object-format")
        common, own, object_format = (await Git(checkout)("rev-parse", *asked)).split("\n")
        return cls(checkout, Path(common), Path(own), object_format)


async def common_directory(clone: Path) -> Path:
    """The real path of a clone's `.git`. git is asked only if that is no plain directory."""
    common = await asyncio.to_thread(lambda: (clone / ".git").is_dir() and clone / ".git")
    return await asyncio.to_thread((common or (await Layout.of(clone)).common).resolve)


@contextlib.asynccontextmanager
async def stand_in(
    checkout: Path,
    origin: Origin | None = None,
    *,
    writes_through: bool = False,
    layout: Layout | None = None,
) -> AsyncIterator[Git]:
    """What it fetches ends with it, unless it `writes_through` to the clone's refs and objects."""
    async with scratch_directory() as directory:
        layout = layout or await Layout.of(checkout)
        git = await make_stand_in(layout, directory, origin, writes_through=writes_through)
        git.environment["GIT_DIR"] = str(directory)
        yield git


async def make_stand_in(
    layout: Layout, directory: Path, origin: Origin | None, *, writes_through: bool = False
) -> Git:
    """In the empty `directory`. With an `origin`, it gets the clone's idea of its branches."""
    clone = Git(layout.checkout)
    settings = dict(it.partition("\n")[::2] for it in await clone.fields("config", "--list", "-z"))
    if writes_through:
        await asyncio.to_thread(_link, layout, directory)
    else:
        listing = ("--format=%(objectname) %(refname)", "refs/remotes/origin/")
        refs = await clone("for-each-ref", *listing) if origin else ""
        await asyncio.to_thread(_borrow, layout, directory, refs)
    git = Git(directory, origin.passed if origin else ())
    git.config |= {k: v or "true" for k, v in settings.items() if _HARMLESS_KEYS.fullmatch(k)}
    # git-lfs installs hooks wherever that path leads.
    git.config["core.hooksPath"] = str(directory / "hooks")
    if shutil.which("git-lfs"):
        git.config |= _LFS
    if origin:
        git.config["remote.origin.url"] = origin.url
        git.config["remote.origin.fetch"] = "+refs/heads/*:refs/remotes/origin/*"
    return git


async def fetch(git: Git, *refspecs: str, timeout_s: float = 120) -> None:
    options = ("--quiet", "--prune", "--no-recurse-submodules")
    await git.with_token()("fetch", *options, "origin", *refspecs, timeout_s=timeout_s)


def _borrow(layout: Layout, directory: Path, refs: str) -> None:
    _begin(layout, directory)
    for name in ("objects/info", "refs", "info"):
        (directory / name).mkdir(parents=True)
    (directory / "objects/info/alternates").write_bytes(os.fsencode(f"{layout.common}/objects\n"))
    # origin/HEAD would stop being a link, and so outlive its branch.
    lines = [f"{line}\n" for line in refs.split("\n") if line and not line.endswith("origin/HEAD")]
    (directory / "packed-refs").write_bytes(os.fsencode("".join(lines)))
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (layout.common / name).is_file():
            shutil.copyfile(layout.common / name, directory / name)


def _link(layout: Layout, directory: Path) -> None:
    """As git's own `git-new-workdir` does."""
    has_reftable = (layout.common / "reftable").is_dir()
    _begin(layout, directory, "refStorage = reftable" if has_reftable else "")
    for name in _SHARED:
        if name == "packed-refs" or (layout.common / name).exists():
            (directory / name).symlink_to(layout.common / name)


def _begin(layout: Layout, directory: Path, extension: str = "") -> None:
    (directory / "HEAD").write_text("ref: refs/heads/unborn\n")
    (directory / "config").write_text(
        "[core]\nrepositoryFormatVersion = 1\nbare = false\n"
        f"[extensions]\nobjectFormat = {layout.object_format}\n{extension}\n"
    )
