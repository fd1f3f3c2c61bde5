"""The progress signals in `talon_status`, and the detail in `talon_progress`."""

import os
import signal
from datetime import datetime, timedelta

import pytest

from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.progress.helpers import last_activity, signal_of
from talon_conformance.suite.staging import clause, hide_identity, signals_sent, working_job
from talon_conformance.vocabulary import PROGRESS, REPO, need, text_of
from talon_simulator.clock import HOUR, MINUTE


def now(world):
    return world.clock.now.replace(microsecond=0)


@clause("progress.status-signals", promise="status-signals")
@WITH_RESTART
def test_each_running_job_has_its_own_signals(talon, world, restart):
    """Two jobs have worktrees, the second writes one file, and ten minutes pass."""
    jobs = [talon.claim(issue) for issue in (7, 8)]
    jobs[0].engine.begin_work()
    jobs[1].engine.begin_work().write("new.py")
    began = now(world)
    world.advance(10 * MINUTE)
    if restart:
        talon.boot()
    assert [signal_of(job, "files_changed") for job in jobs] == [0, 1], (
        "each job's files_changed counts its own worktree"
    )
    assert [last_activity(job) for job in jobs] == [began, began], (
        "each job's last_activity_at is the time of its last write"
    )
    assert [signal_of(job, "exit_file_present") for job in jobs] == [False, False], (
        "neither job has exit_file_present"
    )
    observed_at = need(talon.status(), "observed_at", "the result of talon_status")
    assert datetime.fromisoformat(observed_at).replace(microsecond=0) == now(world), (
        "talon_status's observed_at is the time of the call"
    )


@clause("progress.status-signals", promise="status-signals")
def test_exit_file_shows_while_a_holder_lingers(job, worktree):
    """An engine exits while a child holds the job's lock."""
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    assert (job.status, signal_of(job, "exit_file_present")) == ("running", True), (
        "the job is running, and has exit_file_present"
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


def activity_in(view):
    stamp = need(view, "last_activity_at", "the job's progress", str)
    return stamp if stamp == "unknown" else datetime.fromisoformat(stamp).replace(microsecond=0)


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


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("name", ["kite.py", "a/b/c/deep.txt", ".hidden", "build/.gitignore"])
def test_newest_write_counts(job, worktree, world, name):
    """A file somewhere in the worktree is written an hour in, and another hour passes."""
    world.advance(HOUR, stride=HOUR)
    worktree.write(name)
    written = now(world)
    world.advance(HOUR, stride=HOUR)
    assert last_activity(job) == written, "last_activity_at is the time of that write"


def touch_later(path, world):
    later = (world.clock.now + timedelta(minutes=30)).timestamp()
    os.utime(path, (later, later))


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("decoy", ["dot-git", "nested-dot-git", "linked-file", "linked-directory"])
def test_git_and_link_targets_do_not_count(job, worktree, world, decoy):
    """The newest change is in a `.git`, or behind a symbolic link out of the worktree."""
    outside = world.root / "outside" / "busy.txt"
    outside.parent.mkdir()
    outside.touch()
    (worktree.path / "file-link").symlink_to(outside)
    (worktree.path / "directory-link").symlink_to(outside.parent)
    (worktree.path / "loop").symlink_to(worktree.path)
    nested = worktree.write("vendor/.git/FETCH_HEAD")
    began = now(world)
    for link in ("directory-link", "loop"):
        os.utime(worktree.path / link, (began.timestamp(),) * 2, follow_symlinks=False)
    paths = {"dot-git": worktree.path / ".git", "nested-dot-git": nested, "linked-file": outside}
    touch_later(paths.get(decoy, outside.parent), world)
    world.advance(HOUR, stride=HOUR)
    assert last_activity(job) == began, (
        "last_activity_at is the time of the last write in the worktree itself"
    )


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
@WITH_RESTART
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


@clause("progress.detail", promise="progress-detail")
def test_worktree_in_full(job, worktree):
    """A job commits a text change and a binary file, and leaves one file untracked."""
    base = worktree.head
    worktree.commit("kite.py", "span = 1\nspar = 4\nbridle = 5\nreel = 6\n")
    worktree.commit("logo.png", b"\x00\x01\x02")
    worktree.write("notes.txt")
    detail = job.progress()
    found = [detail.get(PROGRESS[part]) for part in ("path", "branch", "base", "untracked")]
    assert found == [str(worktree.path), "issue-7-fix", base, ["notes.txt"]], (
        "talon_progress has the worktree's path, branch, base commit and untracked files"
    )
    diffstat = {row["path"]: row for row in need(detail, PROGRESS["diffstat"], "talon_progress")}
    assert sorted(diffstat) == ["kite.py", "logo.png"], (
        "the paths in the diffstat are the two committed files"
    )
    assert (diffstat["kite.py"].get("added"), diffstat["kite.py"].get("deleted")) == (3, 2), (
        "the text file's diffstat has its lines added and deleted"
    )


@clause("progress.detail", promise="progress-order")
def test_parts_come_in_order_of_reliability(job, worktree):
    """`talon_progress` is called for a job with a worktree."""
    keys = list(job.progress())
    order = [PROGRESS[part] for part in ("path", "diffstat", "untracked", "exit", "process", "log")]
    assert [key for key in keys if key in order] == order, "the keys come in order of reliability"


@clause("progress.detail", promise="progress-detail")
def test_sample_is_of_the_engine(job, worktree):
    """`talon_progress` samples the process of a running job."""
    sample = need(job.progress(), PROGRESS["process"], "talon_progress")
    assert need(sample, "pid", "the process sample") == job.engine.pid, (
        "the sample's pid is the engine's"
    )
    assert {"state", "elapsed_seconds", "cpu_time", "cpu_percent"} - set(sample) == set(), (
        "none of the sample's four measures is missing"
    )


@clause("progress.detail", promise="progress-detail")
def test_logs_last_write_is_marked_least_reliable(job, worktree, world):
    """An engine prints a line, and `talon_progress` is called ten minutes later."""
    world.advance(10 * MINUTE)
    job.engine.print("Iteration 2.\n")
    written = now(world)
    world.advance(10 * MINUTE)
    detail = job.progress()
    at = datetime.fromisoformat(need(detail, PROGRESS["log"], "talon_progress"))
    assert at.replace(microsecond=0) == written, "log_last_line_at is the time of that line"
    assert "least" in text_of(detail).lower(), (
        "the answer marks the log as the least reliable signal"
    )
