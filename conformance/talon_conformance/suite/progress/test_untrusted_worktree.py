"""Reading a worktree runs none of its programs, and shows none of its secrets."""

import os
import shutil
from pathlib import Path

import pytest

from talon_conformance.suite.progress.helpers import signal_of
from talon_conformance.suite.staging import clause, each, opinion, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import calls

SECRET = "Zq7" * 12


TRAPS = {
    "fsmonitor": "core.fsmonitor",
    "clean-filter": "filter.trap.clean",
    "external-diff": "diff.external",
    "textconv": "diff.trap.textconv",
}


@clause("progress.never-obeys", promise="never-obeys")
@pytest.mark.parametrize("scope", ["repository", "worktree", "user"])
@each("key", TRAPS)
def test_configured_program_is_not_run(job, worktree, world, key, scope):
    """Git's configuration names a program to run, by one of several keys and in each scope."""
    worktree.commit(".gitattributes", "*.py filter=trap diff=trap\n")
    worktree.write("kite.py")
    trap = str(world.programs.stub("trap"))
    worktree.git("config", "extensions.worktreeConfig", "true")
    where = {
        "repository": "--local",
        "worktree": "--worktree",
        "user": f"--file={world.git.user_config}",
    }
    worktree.git("config", where[scope], key, trap)
    counted = (signal_of(job, "files_changed"), job.progress().get("files_changed"))
    assert world.programs.runs_of("trap") == [], (
        "the program that git's configuration names is never run"
    )
    assert counted == (2, 2), "files_changed is right in talon_status and in talon_progress"


def by_setting(key):
    return lambda tree, trap: tree.git("config", key, str(trap))


def by_include(tree, trap):
    included = tree.world.home / "included"
    included.write_text(f'[filter "trap"]\n\tclean = {trap}\n')
    tree.git("config", "include.path", str(included))


def by_index_hook(tree, trap):
    hooks = Path(tree.git("rev-parse", "--path-format=absolute", "--git-common-dir"), "hooks")
    hooks.mkdir(exist_ok=True)
    (hooks / "post-index-change").symlink_to(trap)
    os.utime(tree.path / "README.md", (1, 1))  # tempts git to refresh the index


def in_a_submodule(tree, trap):
    tree.world.git.publish("acme/string")
    tree.git("submodule", "add", "https://github.com/acme/string.git", "string")
    tree.write("string/.gitattributes", "*.py filter=trap\n")
    os.utime(tree.path / "string/kite.py", (1, 1))
    for key in ("core.fsmonitor", "filter.trap.clean"):
        tree.git("-C", "string", "config", key, str(trap))


@clause("progress.never-obeys", promise="never-obeys")
@each(
    "plant",
    {
        "process-filter": by_setting("filter.trap.process"),
        "diff-driver": by_setting("diff.trap.command"),
        "included-file": by_include,
        "hook": by_index_hook,
        "submodule": in_a_submodule,
    },
)
def test_program_named_in_another_way_is_not_run(job, worktree, world, plant):
    """The run names a program where git looks for one, other than the README's four examples."""
    worktree.commit(".gitattributes", "*.py filter=trap diff=trap\n")
    worktree.write("kite.py")
    plant(worktree, world.programs.stub("trap"))
    counts = [view.get("files_changed") for view in (job.row, job.progress())]
    assert world.programs.runs_of("trap") == [], "the program that the run has named is never run"
    assert "unknown" not in counts, "files_changed is known in talon_status and in talon_progress"


@clause("progress.redaction", promise="redaction")
@each(
    "secret",
    {
        "fine-grained": f"github_pat_{SECRET}",
        "installation": f"ghs_{SECRET}",
        "assignment": f"password={SECRET}",
        "header": f"Authorization: Bearer {SECRET}",
    },
)
@opinion("the README does not say what a secret looks like", only=["assignment", "header"])
def test_other_shapes_of_secret_never_show(talon, job, worktree, secret):
    """The secret is in a file's name and in the log's last line."""
    worktree.write(secret)
    job.engine.print(f"Using {secret}\n")
    assert SECRET not in text_of(job.progress()), "talon_progress does not show the secret"


def in_a_finished_jobs_record(talon, secret):
    prd = Path(talon.prd()).rename(talon.world.root / secret)
    talon.launch("talon_batch", repo=REPO, prd=str(prd)).engine.exit()


def in_a_rejected_push(talon, secret):
    job, _ = working_job(talon)
    talon.world.git.reject_pushes(REPO, f"found {secret} in your commit")
    job.engine.exit(1)
    job.wake()


def in_an_observed_job(talon, secret):
    event = {"talon_job_id": "far", "talon_event": "started", "repo": REPO, "stage": secret}
    talon.agent.ask(calls.Observe(event))


@clause("progress.redaction", promise="redaction")
@each(
    "leak",
    {
        "finished-job": in_a_finished_jobs_record,
        "rejected-push": in_a_rejected_push,
        "observed-job": in_an_observed_job,
    },
)
def test_status_is_redacted_beyond_its_signals(talon, leak):
    """The secret is in a part of `talon_status` that is no progress signal."""
    leak(talon, f"ghp_{SECRET}")
    assert len(talon.jobs()) == 1, "talon_status lists the one job"
    assert SECRET not in text_of(talon.tool("talon_status")), (
        "talon_status does not show the secret"
    )


@clause("progress.redaction", promise="redaction")
@pytest.mark.parametrize("place", ["path", "branch", "tracked", "untracked", "log", "reason"])
@each("prefix", {"github": "ghp_", "sk": "sk-"})
def test_secret_never_shows(talon, job, world, prefix, place):
    """A secret is in the worktree's path, its branch, a file's name, the log or an error."""
    body = "Zq7" * 12
    secret = {place: prefix + body}.get
    path = world.root / secret("path", secret("reason", "tree"))
    tree = job.engine.begin_work(branch=f"issue-7/{secret('branch', 'fix')}", path=path)
    tree.commit(secret("tracked", "a.py"))
    tree.write(secret("untracked", "b.py"))
    job.engine.print(f"Using {secret('log', 'nothing')}\n")
    assert signal_of(job, "files_changed") == 2, "files_changed counts both changed files"
    if place == "reason":
        shutil.rmtree(path)
    assert body not in text_of(talon.tool("talon_status")), "talon_status does not show the secret"
    assert body not in text_of(talon.tool("talon_progress", job_id=job.id)), (
        "talon_progress does not show the secret"
    )
