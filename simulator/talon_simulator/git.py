"""Real repositories: bare remotes that stand in for github.com, clones and worktrees."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from talon_simulator._kernel import trees
from talon_simulator._own_errors import owns_its_errors
from talon_simulator._transport import PROTOCOL, Transport
from talon_simulator.clock import EPOCH, Clock
from talon_simulator.errors import UnexpectedState
from talon_simulator.github._remote import Remote
from talon_simulator.github.api import GitHub
from talon_simulator.github.model import Repository
from talon_simulator.programs.programs import Programs
from talon_simulator.programs.puppet import Puppet

__all__ = ["SEED_FILES", "Checkout", "Git", "Seed", "build_seed_repository", "run_git"]

SEED_FILES = {"README.md": "A kite.\n", "kite.py": "span = 1\nchord = 2\ntail = 3\n"}
"""What the first commit of every repository holds."""

_REF_FORMAT = "GIT_DEFAULT_REF_FORMAT"


def _chosen_ref_format() -> dict[str, str]:
    """With this variable, a whole run uses clones of another format."""
    return {_REF_FORMAT: os.environ[_REF_FORMAT]} if _REF_FORMAT in os.environ else {}


def run_git(directory: Path, *arguments: str, when: datetime = EPOCH) -> str:
    """Run git and give its output. It ignores user configuration, which cases fill with traps."""
    if not os.path.isdir(directory):
        raise UnexpectedState(f"git cannot run in {directory}, which is no directory")
    done = subprocess.run(
        ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *arguments],
        cwd=directory,
        env={
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_ALLOW_PROTOCOL": "file",
            **_chosen_ref_format(),
            **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "Talon"),
            **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "talon@example.invalid"),
            **dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), when.isoformat()),
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    if done.returncode:
        raise UnexpectedState(f"git {' '.join(arguments)} failed in {directory}: {done.stderr}")
    return done.stdout.strip()


@dataclass(frozen=True)
class Seed:
    """Internal: a remote and its clone, with one commit. Writing these is quicker than git."""

    remote: trees.Snapshot
    clone: trees.Snapshot


def build_seed_repository(directory: Path, object_format: str = "sha1") -> Seed:
    """Internal: make the repository that every other one is a copy of."""
    remote, clone = directory / "remote", directory / "clone"
    # GitHub's model reads the remote's refs as files.
    files = ["--ref-format=files"] if _knows_ref_formats(directory.parent) else []
    for path, kind in ((remote, ["--bare", *files]), (clone, [])):
        path.mkdir(parents=True)
        run_git(
            path, "init", "--template=", "-b", "main", f"--object-format={object_format}", *kind
        )
    for name, text in SEED_FILES.items():
        (clone / name).write_text(text)
    run_git(clone, "add", ".")
    run_git(clone, "commit", "-m", "Begin")
    run_git(clone, "remote", "add", "origin", str(remote))
    run_git(clone, "push", "-u", "origin", "main")
    run_git(clone, "remote", "set-url", "origin", "URL")
    for path in (remote, clone):
        run_git(path, "repack", "-adn")
    return Seed(trees.Snapshot(remote), trees.Snapshot(clone))


def _knows_ref_formats(directory: Path) -> bool:
    version = re.findall(r"\d+", run_git(directory, "version"))
    return tuple(map(int, version[:2])) >= (2, 45)


class CheckoutWorld(Protocol):
    """What a checkout needs of its world."""

    clock: Clock
    git: "Git"
    github: GitHub

    def stamp(self, directory: Path) -> None: ...

    def note_write(self, checkout: "Checkout", file: Path, content: bytes) -> None: ...


@owns_its_errors
@dataclass
class Checkout:
    """A clone or a worktree. What is written through it gets virtual mtimes."""

    world: CheckoutWorld
    """Internal: where its clock and remotes are."""
    repo: str
    """The repository, as `owner/name`."""
    path: Path
    """Its directory."""

    def git(self, *arguments: str) -> str:
        """Run git here at the virtual time, and give its output."""
        git, github = self.world.git, "https://github.com/"
        rewrites = {f"{git.remotes}/": github, git.remote(self.repo): f"{github}{self.repo}.git"}
        options = [
            word for it in rewrites.items() for word in ("-c", "url.{}.insteadOf={}".format(*it))
        ]
        output = run_git(self.path, *options, *arguments, when=self.world.clock.now)
        self.world.github.follow_pushes()
        return output

    @property
    def head(self) -> str:
        """The id of the commit that is checked out."""
        return self.git("rev-parse", "HEAD")

    @property
    def branch(self) -> str:
        """The branch that is checked out, or nothing on a detached head."""
        return self.git("branch", "--show-current")

    def write(self, name: str, content: str | bytes = "changed\n") -> Path:
        """Create or replace a file, and leave it uncommitted."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        path.write_bytes(data)
        self.world.note_write(self, path, data)
        self.world.stamp(self.path)
        return path

    def commit(self, name: str = "fix.py", content: str | bytes = "fixed = True\n") -> str:
        """Write a file, commit every change, and give the commit's id."""
        self.write(name, content)
        self.git("add", "--all")
        self.git("commit", "-m", f"Change {name}")
        return self.head

    def push(self) -> None:
        """Push the branch to `origin`."""
        self.git("push", "origin", "HEAD")

    def add_worktree(self, path: Path, branch: str) -> "Checkout":
        """A worktree at `path`, on a new branch from this head."""
        self.git("worktree", "add", "-b", branch, "--", str(path), "HEAD")
        self.world.stamp(path)
        return Checkout(self.world, self.repo, path)


@owns_its_errors
class Git:
    """The remotes that stand in for github.com, and their clones: `world.git`."""

    def __init__(
        self,
        root: Path,
        *,
        home: Path,
        projects: Path,
        seed: Seed,
        github: GitHub,
        programs: Programs,
        checkout: Callable[[str, Path], Checkout],
    ) -> None:
        self._root = root
        self._projects = projects
        self._seed = seed
        self._github = github
        self._programs = programs
        self._checkout = checkout
        self.remotes = root / "remotes"
        """The directory of the bare repositories."""
        self.user_config = home / ".gitconfig"
        """The `.gitconfig` in the hosts' `HOME`."""
        self._system_config = root / "gitconfig"
        self._transport = Transport(self.remotes, programs.directory)
        # In both places, since a careful target switches one or the other off.
        for config in (self.user_config, self._system_config):
            config.write_text(f"[include]\n\tpath = {self._transport.config}\n")
        github.after_rename.append(self._move)

    def environment(self) -> dict[str, str]:
        """Internal: the variables that send a host's git to the remotes."""
        return {
            "GIT_CONFIG_SYSTEM": str(self._system_config),
            "GIT_ALLOW_PROTOCOL": f"file:{PROTOCOL}",
            **_chosen_ref_format(),
        }

    def remote(self, repo: str) -> Path:
        """The bare repository of `owner/name`, in any letter case or by a former name."""
        known = self._github.find(repo)
        return self.remotes / f"{known.name if known else repo}.git"

    def _move(self, repository: Repository) -> None:
        if remote := repository.remote:
            former, remote.path = remote.path, self.remote(repository.name)
            remote.path.parent.mkdir(exist_ok=True)
            if remote.path.is_symlink():  # it has had this name before
                remote.path.unlink()
            # GitHub goes on serving the old address.
            former.rename(remote.path)
            former.symlink_to(remote.path)
            self._transport.add(repository.name)

    def workspace_path(self, repo: str, project_parent: Path | None = None) -> Path:
        """Where a Talon feature keeps its clone of `repo`, whether or not there is one."""
        parent = project_parent or self._projects
        return parent / ".talon-workspaces" / repo.replace("/", "__")

    def publish(self, repo: str, seed: Seed | None = None) -> None:
        """Make `repo` exist, on GitHub and as a remote."""
        repository = self._github.add_repository(repo)
        if not self.remote(repo).exists():
            (seed or self._seed).remote.write(self.remote(repo))
            repository.remote = Remote(self.remote(repo), run_git)
            self._transport.add(repository.name)

    def provision(
        self, repo: str, project_parent: Path | None = None, *, object_format: str = "sha1"
    ) -> Checkout:
        """Publish `repo` and put a clone where a Talon feature keeps its workspace."""
        seed = self._seed
        if object_format != "sha1":
            directory = self._root / "tmp" / f"seed-{repo.replace('/', '-')}"
            seed = build_seed_repository(directory, object_format)
        self.publish(repo, seed)
        path = self.workspace_path(repo, project_parent)
        seed.clone.write(path)
        config = path / ".git" / "config"
        config.write_text(config.read_text().replace("URL", f"https://github.com/{repo}.git"))
        return self._checkout(repo, path)

    def workspace(self, repo: str) -> Checkout:
        """The clone that `provision`, or the target, has made."""
        return self._checkout(repo, self.workspace_path(repo))

    def branches(self, repo: str) -> dict[str, str]:
        """What the remote holds: each branch with its commit."""
        listed = run_git(self.remote(repo), "branch", "--format=%(refname:short) %(objectname)")
        return dict(line.split(" ") for line in listed.splitlines())

    def require_token(self, *, helper: bool = True) -> None:
        """From now on, the remotes serve a host's git only if it presents a token, in any way.

        The tokens that count are those in `world.github.tokens` now. With `helper`, git has a
        credential helper that reads `GH_TOKEN` or `GITHUB_TOKEN`, as after `gh auth setup-git`.
        A `Checkout` needs no token.
        """
        self._transport.require(self._github.tokens, with_gh_helper=helper)

    def reject_pushes(self, repo: str, message: str) -> None:
        """From now on, the remote refuses every push with this message."""
        self._on_push(repo, f"echo {shlex.quote(message)} >&2; exit 1")

    def accept_pushes(self, repo: str) -> None:
        """Undo `reject_pushes` or `hold_pushes`, for later pushes."""
        (self.remote(repo) / "hooks" / "pre-receive").unlink(missing_ok=True)

    def hold_pushes(self, repo: str) -> Callable[[], list[Puppet]]:
        """Each push waits in the remote. The result lists them; `exit` lets one through."""
        self._on_push(repo, shlex.quote(str(self._programs.stub("pre-receive", None))))
        return lambda: self._programs.runs_of("pre-receive")

    def _on_push(self, repo: str, script: str) -> None:
        hook = self.remote(repo) / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
