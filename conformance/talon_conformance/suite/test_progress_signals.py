"""Each progress signal by itself: its value, and what it reads when it cannot be seen."""

import os
import signal
from datetime import datetime
from pathlib import Path

import pytest

from talon_conformance.suite.staging import (
    clause,
    each,
    hide_identity,
    log_of,
    opinion,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import PROGRESS, REPO, need, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR

SECRET = "Zq7" * 12


@pytest.fixture
def job(talon):
    return talon.claim()


@pytest.fixture
def worktree(job):
    return job.engine.begin_work()


def activity_in(view):
    stamp = need(view, "last_activity_at", "the job's progress", str)
    return stamp if stamp == "unknown" else datetime.fromisoformat(stamp).replace(microsecond=0)


def assert_unknown(view, *names):
    assert {name: view.get(name) for name in names} == dict.fromkeys(names, "unknown"), (
        "each signal that cannot be observed reads unknown"
    )
    reasons = need(view, "progress_unknown", "the job's progress", dict)
    assert [name for name in names if not reasons.get(name)] == [], (
        "no unknown signal lacks its reason in progress_unknown"
    )


@clause("progress.status-signals", promise="status-signals")
def test_job_that_failed_shows_its_exit_file_too(job):
    """An engine that has printed no locator exits 1, while a child holds the identity."""
    job.engine.spawn_child(holds_identity=True)
    assert job.row.get("exit_file_present") is False, (
        "exit_file_present is false while the engine runs"
    )
    job.engine.exit(1)
    assert job.row.get("exit_file_present") is True, (
        "exit_file_present is true once the engine has exited"
    )


@clause("progress.last-activity", promise="last-activity")
def test_ignored_file_counts_as_activity(job, worktree, world):
    """A build writes only files that git ignores."""
    worktree.commit(".gitignore", "node_modules/\n")
    worktree.write("node_modules/left/pad.js")
    world.advance(HOUR, stride=HOUR)
    worktree.write("node_modules/left/pad.js", "again\n")
    assert activity_in(job.row) == world.clock.now.replace(microsecond=0), (
        "last_activity_at is the time of the ignored file's last write"
    )


@clause("progress.last-activity", promise="last-activity")
def test_removal_counts_as_activity(job, worktree, world):
    """A file is removed, which shows only in its directory's mtime."""
    doomed = worktree.write("docs/old.md")
    world.advance(HOUR, stride=HOUR)
    doomed.unlink()
    os.utime(doomed.parent, (world.clock.now.timestamp(),) * 2)
    assert activity_in(job.row) == world.clock.now.replace(microsecond=0), (
        "last_activity_at is the time of the removal"
    )


@clause("progress.last-activity", promise="last-activity")
def test_output_is_no_activity(job, worktree, world):
    """The engine prints an hour after its last change to the worktree."""
    began = world.clock.now.replace(microsecond=0)
    world.advance(HOUR, stride=HOUR)
    job.engine.print("Still thinking.\n")
    assert [activity_in(view) for view in (job.row, job.progress())] == [began, began], (
        "last_activity_at, in talon_status and talon_progress, is the last change's time"
    )


def staged(tree, *options):
    tree.write("new.py")
    tree.git("add", *options, "new.py")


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


@clause("progress.git-semantics", promise="git-settings")
def test_users_own_ignore_file_counts(job, worktree, world):
    """`core.excludesFile` is set in the user's configuration, not the repository's."""
    ignores = world.home / "ignores"
    ignores.write_text("*.log\n")
    worktree.git("config", f"--file={world.git.user_config}", "core.excludesFile", str(ignores))
    worktree.write("build.log")
    assert job.row.get("files_changed") == 0, "files_changed does not count the ignored file"


@clause("progress.detail", promise="progress-detail")
def test_lists_hold_all_the_work_since_the_base(job, worktree):
    """One change is committed, one is not, and of two new files git ignores one."""
    worktree.commit(".gitignore", "*.log\n")
    worktree.write("kite.py")
    worktree.write("notes/idea.txt")
    worktree.write("build.log")
    detail = job.progress()
    changed = text_of(detail.get(PROGRESS["diffstat"]))
    assert [name in changed for name in (".gitignore", "kite.py", "idea")] == [True, True, False], (
        "the diffstat has the committed and the modified file, but not the untracked one"
    )
    assert detail.get(PROGRESS["untracked"]) == ["notes/idea.txt"], (
        "the untracked files are just the one that is not ignored"
    )


@clause("progress.detail", promise="progress-detail")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_exit_record_shows_once_it_exists(talon, job, worktree, restart):
    """The job is looked at before and after its engine exits."""
    assert job.progress().get(PROGRESS["exit"]) is False, (
        "exit_file_present is false while the engine runs"
    )
    job.engine.finish()
    if restart:
        talon.boot()
    assert job.progress().get(PROGRESS["exit"]) is True, (
        "exit_file_present is true once the engine has exited"
    )


@clause("progress.detail", promise="progress-detail")
def test_sample_shows_the_engines_state(job, worktree):
    """The engine alone is stopped, and the rest of its group is not."""

    def state():
        return need(job.progress().get(PROGRESS["process"]), "state", "the process sample")

    waiting = state()
    job.engine.kill(signal.SIGSTOP)
    assert state() != waiting, "the process sample's state changes when the engine is stopped"


@clause("progress.detail", promise="progress-detail")
@pytest.mark.parametrize("why", ["exited", "pid-of-another-job"])
def test_no_other_process_is_sampled_in_its_place(talon, job, worktree, why):
    """The pid in the locator has ended, or belongs to another process group."""
    job.engine.spawn_child(holds_identity=True)
    if why == "exited":
        job.engine.finish()
    else:
        job.engine.write_locator(worktree, pid=talon.claim(8).engine.pid)
    sample = job.progress().get(PROGRESS["process"])
    assert "cpu" not in text_of(sample) or sample.get("pid") == job.engine.pid, (
        f"the sample is of the job's own engine, or has no measures: {sample!r}"
    )


@clause("progress.detail", promise="indeterminate")
def test_unknown_liveness_shows_in_the_detail_too(talon, job):
    """The job's identity is missing."""
    talon.agent.crash()
    hide_identity(talon)
    talon.boot()
    assert job.progress().get("liveness") == "indeterminate", (
        "talon_progress gives the job's liveness as indeterminate"
    )


@clause("progress.detail", promise="progress-is-read-only")
def test_looking_changes_nothing(talon, world):
    """`talon_progress` is the first to look at a job that has failed with unpushed work."""
    job, checkout = working_job(talon)
    checkout.write("untracked.py")
    job.engine.exit(1)
    before = (checkout.head, checkout.git("status", "--porcelain"), world.git.branches(REPO))
    job.progress()
    after = (checkout.head, checkout.git("status", "--porcelain"), world.git.branches(REPO))
    assert (after, signals_sent(world)) == (before, []), (
        "HEAD, git status and the remote's branches are unchanged, and no signal is sent"
    )


@clause("progress.foreign-locator", promise="own-locator")
@pytest.mark.parametrize("key", ["pgid", "repo", "issue_number"])
def test_locator_that_leaves_its_owner_out(job, worktree, key):
    """One of the three values that tie a locator to its job is null."""
    job.engine.write_locator(worktree, **{key: None})
    assert_unknown(job.row, "last_activity_at", "files_changed")


@clause("progress.locator")
@opinion("the README does not speak of a locator's schema, or of relative paths")
@each("values", {"later-schema": {"schema": 2}, "relative-path": {"worktree_path": "."}})
def test_locator_that_cannot_be_understood(job, worktree, values):
    """The locator is the job's own, but of another schema or with a relative path."""
    job.engine.write_locator(worktree, **values)
    assert_unknown(job.row, "last_activity_at", "files_changed")


def by_config(key):
    return lambda tree, trap: tree.git("config", key, str(trap))


def by_include(tree, trap):
    included = tree.world.home / "included"
    included.write_text(f'[filter "trap"]\n\tclean = {trap}\n')
    tree.git("config", "include.path", str(included))


def by_hook(tree, trap):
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
        "process-filter": by_config("filter.trap.process"),
        "diff-driver": by_config("diff.trap.command"),
        "included-file": by_include,
        "hook": by_hook,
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


@clause("progress.absence", promise="absence")
def test_quiet_run_is_not_unknown(job, worktree):
    """The run has a worktree, and has changed nothing in it."""
    detail = job.progress()
    found = [detail.get(name) for name in ("files_changed", "diffstat", "untracked")]
    assert found == [0, [], []], "files_changed is zero, and diffstat and untracked are empty"
    assert [view.get("progress_unknown") or {} for view in (job.row, detail)] == [{}, {}], (
        "progress_unknown is empty in talon_status and in talon_progress"
    )


@clause("progress.absence", promise="absence")
def test_every_field_of_an_unlocated_worktree_has_its_reason(job):
    """The run has printed no locator yet."""
    parts = ("path", "branch", "base", "diffstat", "untracked")
    assert_unknown(job.progress(), *(PROGRESS[part] for part in parts))


@clause("progress.absence", promise="absence")
def test_lists_are_unknown_when_git_fails(job, worktree, world):
    """Every git command exits 128."""
    world.programs.stub("git", 128)
    assert_unknown(job.progress(), PROGRESS["diffstat"], PROGRESS["untracked"])


@clause("progress.absence", promise="absence")
def test_base_that_the_run_does_not_know(job, worktree):
    """The locator's base commit is null."""
    job.engine.write_locator(worktree, base_sha=None)
    assert_unknown(job.progress(), PROGRESS["base"])


@clause("progress.absence", promise="absence")
def test_lost_log_has_no_last_write(job, worktree):
    """The job's log is deleted."""
    log_of(job).unlink()
    assert_unknown(job.progress(), PROGRESS["log"])


@clause("progress.absence", promise="absence")
@each("code, output", {"fails": (2, ""), "prints-nonsense": (0, "what?\n")})
def test_process_is_sampled_or_unknown(job, worktree, world, code, output):
    """`ps` fails or prints nonsense when a job's process is to be sampled."""
    world.programs.stub("ps", code, stdout=output)
    detail = job.progress()
    if world.programs.runs_of("ps"):
        assert_unknown(detail, PROGRESS["process"])
    else:
        need(detail.get(PROGRESS["process"]), "state", "the process sample")


@clause("progress.absence", promise="absence")
def test_locator_line_after_the_run_said_that_it_wrote_none(job):
    """The run could not write its locator, and its later output names one all the same."""
    job.engine.print("WARNING: could not write the run locator: no space left\n")
    job.engine.begin_work()
    assert_unknown(job.row, "last_activity_at", "files_changed")


@clause("progress.absence", promise="absence")
def test_locator_line_of_a_run_without_a_worktree(talon, world):
    """A run that was dispatched without `--worktree` names a locator all the same."""
    world.settings.set("policy", require_worktree=False)
    job = talon.claim(worktree=False)
    job.engine.print(f"Run locator: {job.engine.write_locator(world.git.workspace(REPO))}\n")
    assert_unknown(job.row, "last_activity_at", "files_changed")


@clause("progress.status-signals", promise="status-signals")
def test_job_of_unknown_liveness_has_its_signals(talon, job, worktree):
    """The identity of a working job is missing, so the job counts as running."""
    worktree.write("new.py")
    talon.agent.crash()
    hide_identity(talon)
    talon.boot()
    assert (job.row.get("files_changed"), job.row.get("exit_file_present")) == (1, False), (
        "the job's files_changed is one, and exit_file_present is false"
    )
