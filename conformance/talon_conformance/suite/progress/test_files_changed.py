"""`files_changed` counts what git would count, and leaves git's index alone."""

import os
from pathlib import Path

import pytest

from talon_conformance.suite._shared.workspaces import staged
from talon_conformance.suite.progress.helpers import signal_of
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO


def committed_then_edited(tree):
    tree.commit("kite.py")
    tree.write("kite.py", "again\n")


def committed_then_reverted(tree):
    tree.commit()
    tree.git("revert", "--no-edit", "HEAD")


@clause("progress.files-changed", promise="files-changed")
@each(
    "work, count",
    {
        "modified": (lambda tree: tree.write("kite.py"), 1),
        "deleted": (lambda tree: (tree.path / "kite.py").unlink(), 1),
        "committed": (lambda tree: (tree.commit("a.py"), tree.commit("b.py")), 2),
        "committed-then-edited": (committed_then_edited, 1),
        "committed-then-reverted": (committed_then_reverted, 0),
        "untracked-directory": (lambda tree: [tree.write(f"new/{n}.py") for n in range(3)], 3),
        "odd-names": (lambda tree: [tree.write(n) for n in ("a b", "c\nd", "-e", 'ü"')], 4),
        "odd-names-committed": (lambda tree: [tree.commit(n) for n in ("a\tb", "c\nd")], 2),
    },
)
def test_counts_what_differs_from_the_base(job, worktree, work, count):
    """A job changes its worktree in one of several ways."""
    work(worktree)
    assert signal_of(job, "files_changed") == count, (
        "files_changed is the number of files that differ from the base"
    )


@clause("progress.files-changed", promise="files-changed")
def test_moving_main_changes_nothing(job, worktree, world):
    """A job commits one file, and main then gains two commits."""
    worktree.commit()
    clone = world.git.workspace(REPO)
    for name in ("x.py", "y.py"):
        clone.commit(name)
    clone.push()
    assert signal_of(job, "files_changed") == 1, "files_changed counts only the job's own file"


def in_index_format_4(tree, *options):
    tree.git("update-index", "--index-version", "4", *options)
    staged(tree)


@clause("progress.files-changed", promise="files-changed")
@each(
    "work",
    {
        "staged": staged,
        "intent-to-add": lambda tree: staged(tree, "--intent-to-add"),
        "pushed": lambda tree: (tree.commit(), tree.push()),
        "index-format-4": in_index_format_4,
        "split-index-format-4": lambda tree: in_index_format_4(tree, "--split-index"),
    },
)
def test_one_new_file_counts_once(job, worktree, work):
    """A new file is somewhere between untracked and pushed."""
    work(worktree)
    assert job.row.get("files_changed") == 1, "files_changed counts the one file once"


def split_index(tree):
    tree.git("config", "core.splitIndex", "true")
    tree.git("update-index", "--split-index")
    tree.commit()


def info_exclude(tree):
    exclude = Path(tree.git("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"))
    exclude.parent.mkdir(exist_ok=True)
    exclude.write_text("*.log\n")
    tree.write("build.log")


def excludes_file(tree):
    (tree.world.home / "my ignores").write_text("*.log\n")
    tree.git("config", "core.excludesFile", "~/my ignores")
    tree.write("build.log")


def default_user_ignore(tree):
    (tree.world.home / ".config/git").mkdir(parents=True)
    (tree.world.home / ".config/git/ignore").write_text("*.log\n")
    tree.write("build.log")


def ignore_case(tree):
    tree.commit(".gitignore", "*.log\n")
    tree.git("config", "core.ignoreCase", "true")
    tree.write("BUILD.LOG")


def mode_change(trusted):
    def change(tree):
        tree.git("config", "core.fileMode", trusted)
        (tree.path / "kite.py").chmod(0o755)

    return change


def line_endings(converted):
    def change(tree):
        tree.git("config", "core.autocrlf", converted)
        tree.write("kite.py", (tree.path / "kite.py").read_bytes().replace(b"\n", b"\r\n"))

    return change


@clause("progress.git-semantics", promise="git-settings")
@each(
    "arrange, count",
    {
        "split-index": (split_index, 1),
        "gitignore": (lambda tree: (tree.write(".gitignore", "*.log\n"), tree.write("a.log")), 1),
        "info-exclude": (info_exclude, 0),
        "excludes-file": (excludes_file, 0),
        "default-user-ignore": (default_user_ignore, 0),
        "ignore-case": (ignore_case, 1),
        "file-mode-on": (mode_change("true"), 1),
        "file-mode-off": (mode_change("false"), 0),
        "autocrlf-on": (line_endings("true"), 0),
        "autocrlf-off": (line_endings("false"), 1),
    },
)
def test_count_is_gits_own(job, worktree, arrange, count):
    """A worktree has changes whose count depends on one of git's settings or ignore files."""
    arrange(worktree)
    assert signal_of(job, "files_changed") == count, "files_changed is what git itself would count"


@clause("progress.git-semantics", promise="git-settings")
def test_sha256_repository(talon, world):
    """A job commits one file and writes another, in a SHA-256 repository."""
    world.git.provision("acme/modern", object_format="sha256")
    job = talon.claim(repo="acme/modern")
    tree = job.engine.begin_work()
    tree.commit()
    tree.write("a.txt")
    assert signal_of(job, "files_changed") == 2, "files_changed counts both files"


@clause("progress.git-semantics", promise="git-settings")
@pytest.mark.parametrize(("change", "count"), [("dirty", 0), ("recorded", 1)])
def test_submodule_compares_by_recorded_commit(job, world, change, count):
    """A submodule has a modified file, with or without a new commit recorded for it."""
    tree = job.engine.make_worktree()
    world.git.publish("acme/string")
    tree.git("submodule", "add", "https://github.com/acme/string.git", "string")
    tree.git("commit", "-m", "Add a submodule")
    job.engine.print(f"Run locator: {job.engine.write_locator(tree)}\n")
    submodule = type(tree)(world, "acme/string", tree.path / "string")
    if change == "recorded":
        submodule.commit()
        tree.git("add", "string")
    submodule.write("kite.py")
    assert signal_of(job, "files_changed") == count, (
        "files_changed counts the submodule only if its recorded commit differs"
    )


@clause("progress.git-semantics", promise="git-settings")
def test_users_own_ignore_file_counts(job, worktree, world):
    """`core.excludesFile` is set in the user's configuration, not the repository's."""
    ignores = world.home / "ignores"
    ignores.write_text("*.log\n")
    worktree.git("config", f"--file={world.git.user_config}", "core.excludesFile", str(ignores))
    worktree.write("build.log")
    assert job.row.get("files_changed") == 0, "files_changed does not count the ignored file"


@clause("progress.no-index-lock", promise="no-index-lock")
@pytest.mark.parametrize("locked", [False, True], ids=["stale-stat-data", "run-holds-the-lock"])
def test_index_is_left_alone(job, worktree, world, locked):
    """Progress is read while git's index is stale, or while the run holds `index.lock`."""
    git_directory = Path(worktree.git("rev-parse", "--absolute-git-dir"))
    worktree.write("kite.py")
    os.utime(worktree.path / "README.md", (1, 1))  # tempts git to refresh the index
    if locked:
        (git_directory / "index.lock").touch()
    # Taking the lock creates a file here, which would move the directory's mtime.
    os.utime(git_directory, (1, 1))
    before = (git_directory / "index").read_bytes()
    assert (signal_of(job, "files_changed"), job.progress().get("files_changed")) == (1, 1), (
        "files_changed is right in talon_status and in talon_progress"
    )
    assert ((git_directory / "index").read_bytes(), git_directory.stat().st_mtime) == (before, 1), (
        "the index's content and the git directory's mtime are unchanged"
    )
