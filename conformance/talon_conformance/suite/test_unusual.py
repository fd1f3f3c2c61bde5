"""The `must` clauses again, on what a run or a person may really leave behind."""

import os
import shutil
from pathlib import Path

import pytest

from talon_conformance.suite.staging import (
    BRANCH,
    clause,
    each,
    exit_records,
    opinion,
    require,
    working_job,
)
from talon_conformance.vocabulary import ISSUE, REPO, need


def overwritten(content):
    return lambda job, checkout: job.engine.locator.write_bytes(content)


def restated(**values):
    return lambda job, checkout: job.engine.write_locator(checkout, **values)


def locator_is_a_pipe(job, checkout):
    job.engine.locator.unlink()
    os.mkfifo(job.engine.locator)


def in_git_directory(name, content):
    return lambda job, checkout: Path(
        checkout.git("rev-parse", "--absolute-git-dir"), name
    ).write_bytes(content)


@clause("progress.absence", promise="absence")
@each(
    "damage",
    {
        "locator-binary": overwritten(b"\xff\x00\xfe"),
        "locator-deep": overwritten(b"[" * 60_000),
        "locator-huge-number": overwritten(b'{"schema": ' + b"9" * 5000 + b"}"),
        "locator-a-pipe": locator_is_a_pipe,
        "path-with-nul": restated(worktree_path="/tmp/\0"),
        "path-too-long": restated(worktree_path="/" + "x" * 5000),
        "base-is-a-flag": restated(base_sha="--output=owned"),
        "base-unknown-to-git": restated(base_sha="0" * 39 + "1"),
        "index-corrupt": in_git_directory("index", b"DIRC broken"),
        "dot-git-garbage": lambda job, checkout: (checkout.path / ".git").write_bytes(b"\xff"),
    },
)
def test_one_damaged_run_breaks_no_other(talon, damage):
    """One of two running jobs has its locator or its git files damaged, in one of several ways."""
    (job, checkout), (other, _) = working_job(talon, 7), working_job(talon, 8)
    damage(job, checkout)
    assert (job.row.get("files_changed"), other.row.get("files_changed")) == ("unknown", 1), (
        "files_changed is unknown for the damaged job, and right for the other"
    )
    assert need(job.progress(), "progress_unknown", "talon_progress") != {}, (
        "the damaged job's progress_unknown gives a reason"
    )


@clause("progress.absence", promise="absence")
@each(
    "oddity",
    {
        "pid-out-of-range": restated(pid=1 << 70),
        "mtime-far-away": lambda job, checkout: os.utime(
            checkout.path / "kite.py", (1 << 34, 1 << 34)
        ),
        "name-not-utf-8": lambda job, checkout: checkout.write(os.fsdecode(b"caf\xe9\n.txt")),
        "link-loop": lambda job, checkout: (checkout.path / "loop").symlink_to("loop"),
        "pipe-in-the-worktree": lambda job, checkout: os.mkfifo(checkout.path / "pipe"),
    },
)
def test_oddity_breaks_no_tool(talon, oddity):
    """A running job has something odd in its locator or its worktree."""
    job, checkout = working_job(talon)
    oddity(job, checkout)
    assert (job.status, talon.tool("talon_progress", job_id=job.id).status) == ("running", "ok"), (
        "the job is listed as running, and talon_progress is ok"
    )


@clause("job.status", promise="status-tool", harm="false-green")
@each(
    "content",
    {
        "garbage": b"\xff{",
        "huge": b"9" * 100_000,
        "other-shape": b'{"code": "zero"}',
        "false-for-a-code": b'{"outcome": "exited", "code": false}',
        "empty": b"",
    },
)
def test_damaged_exit_record_is_no_success(talon, content):
    """One of two jobs exits 1 while the agent is down, and the record of that is damaged."""
    job, other = talon.claim(7), talon.claim(8)
    talon.agent.crash()
    before = talon.agent.state_files()
    job.engine.exit(1)
    for path in exit_records(talon, before):
        path.write_bytes(content)
    talon.boot()
    assert (job.status in ("running", "complete"), other.status) == (False, "running"), (
        "the damaged job is neither running nor complete, and the other is running"
    )


@pytest.fixture(params=["linked", "relative", "trailing-slash", "spaces-and-quotes"])
def odd_parent(request, cold, world):
    """Another way to write `project_parent`; gives the directory that is meant."""
    parent = world.home / ("my 'kites' $HOME" if request.param == "spaces-and-quotes" else "kites")
    if request.param == "linked":
        parent.symlink_to(world.projects)
    else:
        shutil.move(world.projects, parent)
    written = {"relative": "kites", "trailing-slash": f"{parent}//"}.get(request.param, parent)
    world.settings.set("runtime", project_parent=written)
    return parent


@clause("preserved.push-on-failure", promise="push-on-failure")
@opinion("the README shows only absolute paths", only=["relative"])
def test_whole_life_of_a_job_under_an_odd_parent(cold, world, odd_parent):
    """A job commits and fails under a `project_parent` that is written in an unusual way."""
    job = cold.boot().claim()
    meant = world.git.workspace_path(REPO, odd_parent)
    assert (job.engine.cwd / job.engine.options.repo_dir).resolve() == meant.resolve(), (
        "the engine's workspace resolves to the one under project_parent"
    )
    checkout = job.engine.begin_work()
    checkout.commit()
    require("progress")
    assert job.row.get("files_changed") == 1, "files_changed counts the committed file"
    job.engine.exit(1)
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@pytest.fixture
def namesake(talon, world):
    """Unpushed work on the same issue number of another owner's repository of the same name."""
    clone = world.git.provision("other/kite")
    checkout = clone.add_worktree(clone.path.parent / f"kite-issue-{ISSUE}", BRANCH)
    checkout.commit()
    return checkout


@clause("preserved.refuses-fresh-claim", harm="wrong-answer")
@opinion("the README says when a claim is refused, not that it is refused only then")
def test_namesakes_work_blocks_only_its_own_repository(talon, namesake):
    """Another owner's repository of the same name has unpushed work on the same issue number."""
    assert talon.try_claim(repo="other/kite").status == "error", (
        "the claim in the repository with the unpushed work is refused"
    )
    assert talon.claim().status == "running", "the job in the other repository is running"


@clause("preserved.push-is-careful", promise="careful-push")
def test_namesakes_work_is_not_pushed(talon, world):
    """A job fails beside unpushed work on its issue number in another owner's same-named clone."""
    job = talon.claim()
    clone = world.git.provision("other/kite")
    clone.add_worktree(clone.path.parent / f"kite-issue-{ISSUE}", BRANCH).commit()
    job.engine.exit(1)
    job.wake()
    assert [list(world.git.branches(repo)) for repo in (REPO, "other/kite")] == [
        ["main"],
        ["main"],
    ], "neither remote has a branch but main"


@clause("preserved.push-is-careful")
@opinion("the README has the push wait for the job's own identity, not for another job's")
@pytest.mark.parametrize("successor", ["resumed", "resumed-and-silent", "iterate"])
def test_live_checkout_of_another_job_is_not_pushed(pipeline, world, successor):
    """A job fails, and another live job has made a commit in the same checkout."""
    job, checkout = working_job(pipeline)
    if successor.startswith("resumed"):
        job.engine.exit(1)
        live = pipeline.claim(resume=True).engine
    else:
        live = pipeline.run(mode="iterate", pr=12).job().engine
    if successor != "resumed-and-silent":
        live.print(f"Run locator: {live.write_locator(checkout)}\n")
    half_done = checkout.commit("half-done.py")
    job.engine.exit(1)
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) != half_done, (
        "the remote's branch is not at the live job's commit"
    )


@clause("preserved.push-is-careful", promise="careful-push")
@each(
    "key, value",
    {
        "mirror": ("remote.origin.mirror", "true"),
        "tags": ("push.followTags", "true"),
        "refspec": ("remote.origin.push", "+HEAD:refs/heads/main"),
    },
)
@opinion("the README speaks of branches, not of tags", only=["tags"])
def test_push_settings_move_nothing_else(talon, world, key, value):
    """A job fails in a checkout whose git settings would push more than its branch."""
    job, checkout = working_job(talon)
    checkout.git("tag", "-a", "v1", "-m", "Not yet")
    checkout.git("config", key, value)
    before = checkout.git("ls-remote", "origin")
    job.engine.exit(1)
    job.wake()
    after = checkout.git("ls-remote", "origin").splitlines()
    assert [line for line in after if not line.endswith(BRANCH)] == before.splitlines(), (
        "the remote's refs, apart from the job's branch, are unchanged"
    )


@clause("preserved.branch-from-git", promise="branch-from-git")
def test_tag_with_the_branchs_name(talon, world):
    """A job fails in a checkout that has an older tag with its branch's name."""
    job, checkout = working_job(talon)
    checkout.git("tag", BRANCH, "HEAD~1")
    job.engine.exit(1)
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@clause(
    "preserved.branch-from-git",
    promise="branch-from-git",
    guess="a checkout's name need not hold its issue's number",
)
def test_checkout_with_another_name(talon, world):
    """A job fails with one unpushed commit, in a checkout that is not named for its issue."""
    job, checkout = working_job(talon, path=world.git.workspace_path(REPO).with_name("moved"))
    job.engine.exit(1)
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_setting_that_hides_untracked_files(talon, world):
    """A job fails with an untracked file, which a git setting hides from `git status`."""
    job = talon.claim()
    checkout = job.engine.begin_work()
    checkout.write("only-copy.py")
    checkout.git("config", "status.showUntrackedFiles", "no")
    job.engine.exit(1)
    job.wake()
    assert talon.try_claim().status == "error", "a fresh claim of the issue is refused"


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_checkout_that_was_deleted_by_hand(talon):
    """A job pushes its commit and completes, and its checkout is then deleted."""
    job, checkout = working_job(talon)
    checkout.push()
    job.engine.finish()
    shutil.rmtree(checkout.path)
    assert talon.claim().status == "running", "a fresh claim's job is running"
