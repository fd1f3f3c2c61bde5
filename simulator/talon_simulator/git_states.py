"""Brings real checkouts and remotes into the untidy states that real ones get into."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from talon_simulator.errors import NotApplicable, UnexpectedState
from talon_simulator.git import Checkout, run_git
from talon_simulator.world import World

__all__ = [
    "Operation",
    "add_submodule",
    "clone_again",
    "delete_branch",
    "disown_clones",
    "fresh_clone",
    "has_lfs_content",
    "merge_on_github",
    "prune_while_away",
    "rename_default_branch",
    "stop_in",
    "use_lfs",
    "use_old_git",
    "zero_branch",
]

Operation = Literal["rebase", "rebase-apply", "rebase-paused", "merge", "cherry-pick", "bisect"]
"""What `stop_in` can leave unfinished."""


def stop_in(checkout: Checkout, operation: Operation) -> None:
    """Commit a change to `kite.py`, begin the operation, and leave it unfinished.

    `rebase-paused` and `bisect` leave clean files on a detached head that the remote has, and the
    rest a conflict with a commit that the remote has.
    """
    repo, onto = checkout.repo, "upstream-of-" + checkout.branch
    with _elsewhere(checkout) as theirs:
        theirs.commit("kite.py", f"span = 'theirs, after {checkout.head}'\n")
        # Fetched, and not pushed, since the remote may be rejecting pushes.
        run_git(
            checkout.world.git.remote(repo), "fetch", str(theirs.path), f"+HEAD:refs/heads/{onto}"
        )
    checkout.git("fetch", "origin", f"+refs/heads/{onto}:refs/remotes/origin/{onto}")
    checkout.commit("kite.py", f"span = 'ours, after {checkout.head}'\n")
    onto = f"origin/{onto}"
    if operation == "bisect":
        checkout.git("bisect", "start")
        checkout.git("checkout", "--detach", onto)
    elif operation == "rebase-paused":
        checkout.git("-c", "sequence.editor=sed -i 1ibreak", "rebase", "--interactive", onto)
    else:
        words = ["rebase", "--apply"] if operation == "rebase-apply" else [operation]
        with contextlib.suppress(UnexpectedState):  # git exits 1 on the conflict
            checkout.git(*words, onto)
        if not checkout.git("ls-files", "--unmerged"):
            raise UnexpectedState(f"git {operation} met no conflict in the clone of {repo}")
    checkout.world.stamp(checkout.path)


def add_submodule(checkout: Checkout, repo: str, name: str = "vendor") -> Checkout:
    """Publish `repo`, commit it as a submodule in the directory `name`, and give that."""
    checkout.world.git.publish(repo)
    checkout.git("submodule", "add", f"https://github.com/{repo}.git", name)
    checkout.git("commit", "-m", f"Add {name}")
    checkout.world.stamp(checkout.path)
    return Checkout(checkout.world, repo, checkout.path / name)


def use_lfs(checkout: Checkout, pattern: str = "*.bin") -> None:
    """Set up the real git-lfs, as `git lfs install` and `git lfs track` do. Nothing is committed.

    A `Checkout` runs no hook, so its `push` uploads no content: `git("lfs", "push", ...)` does.
    Raises `NotApplicable` on a machine without git-lfs.
    """
    if not shutil.which("git-lfs"):
        raise NotApplicable("git-lfs is not installed")
    filters = {
        "clean": "git-lfs clean -- %f",
        "smudge": "git-lfs smudge -- %f",
        "process": "git-lfs filter-process",
        "required": "true",
    }
    for name, value in filters.items():
        for scope in ("--local", f"--file={checkout.world.git.user_config}"):
            checkout.git("config", scope, f"filter.lfs.{name}", value)
    checkout.write(".gitattributes", f"{pattern} filter=lfs diff=lfs merge=lfs -text\n")


def has_lfs_content(world: World, repo: str, content: bytes) -> bool:
    """Whether the remote's LFS store holds a file with these bytes."""
    stored = (world.git.remote(repo) / "lfs" / "objects").glob("*/*/*")
    return any(path.read_bytes() == content for path in stored)


def fresh_clone(checkout: Checkout, path: Path, *options: str) -> Checkout:
    """Clone the checkout's repository from its remote, with these options of `git clone`."""
    remotes = checkout.world.git
    run_git(path.parent, "clone", *options, "--", remotes.remote(checkout.repo).as_uri(), str(path))
    run_git(path, "remote", "set-url", "origin", f"https://github.com/{checkout.repo}.git")
    return Checkout(checkout.world, checkout.repo, path)


def clone_again(clone: Checkout, *options: str) -> None:
    """Replace a clone by one made with these options, such as `--depth=1` or `--filter=blob:none`.

    The remote first gets two more commits, so that there is something to leave out.
    """
    run_git(clone.world.git.remote(clone.repo), "config", "uploadpack.allowFilter", "true")
    with _elsewhere(clone) as theirs:
        for edition in (2, 3):
            theirs.commit("README.md", f"A kite, edition {edition}.\n")
        theirs.push()
    shutil.rmtree(clone.path)
    fresh_clone(clone, clone.path, *options)


def merge_on_github(
    checkout: Checkout, branch: str, method: Literal["merge", "squash", "rebase"]
) -> None:
    """Merge a pushed branch into the default one, as that button on a pull request does.

    Another commit lands first, so that no method is a fast-forward.
    """
    with _elsewhere(checkout) as theirs:
        base = theirs.head
        theirs.commit("NEWS.md", f"After {base}.\n")
        if method == "rebase":
            theirs.git("cherry-pick", f"{base}..origin/{branch}")
        else:
            how = "--squash" if method == "squash" else "--no-ff"
            theirs.git("merge", "--no-commit", how, f"origin/{branch}")
            theirs.git("commit", "-m", f"Merge {branch}")
        theirs.push()


def delete_branch(world: World, repo: str, branch: str) -> None:
    """Delete it on the remote. No clone hears of that until it fetches."""
    run_git(world.git.remote(repo), "update-ref", "-d", f"refs/heads/{branch}")


def rename_default_branch(world: World, repo: str, name: str) -> None:
    """Rename it on the remote. No clone hears of that until it fetches."""
    run_git(world.git.remote(repo), "branch", "--move", name)


def zero_branch(checkout: Checkout, branch: str) -> None:
    """Fill the file that holds a branch with NULs, as a power cut can.

    Under reftable that is the clone's newest table, which may hold other refs too.
    """
    common = Path(checkout.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    file = common / "refs" / "heads" / branch
    if (tables := common / "reftable" / "tables.list").exists():
        file = tables.with_name(tables.read_text().split()[-1])
    file.write_bytes(bytes(file.stat().st_size))


def prune_while_away(checkout: Checkout) -> None:
    """Run `git worktree prune` while a worktree's directory is away, so that git forgets it."""
    away = checkout.path.rename(checkout.world.git.remotes.with_name("away"))
    checkout.world.git.workspace(checkout.repo).git("worktree", "prune")
    away.rename(checkout.path)


def disown_clones(world: World) -> None:
    """Make the hosts' git take every repository for another user's, and so refuse it."""
    _wrap_git(world, "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1")


def use_old_git(world: World) -> None:
    """Make the hosts' git say that it is 2.30.2, and ignore `GIT_CONFIG_COUNT` as that did."""
    said = "for word; do case $word in version|--version) exec echo git version 2.30.2;; esac; done"
    _wrap_git(world, f"{said}\nunset GIT_CONFIG_COUNT")


def _wrap_git(world: World, script: str) -> None:
    wrapper = world.programs.directory / "git"
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec {shlex.quote(str(shutil.which("git")))} "$@"\n')
    wrapper.chmod(0o755)


@contextlib.contextmanager
def _elsewhere(checkout: Checkout) -> Iterator[Checkout]:
    """Somebody else's clone, for a moment."""
    path = checkout.world.git.remotes.with_name("elsewhere")
    try:
        yield fresh_clone(checkout, path)
    finally:
        shutil.rmtree(path, ignore_errors=True)
