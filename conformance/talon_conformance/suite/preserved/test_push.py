"""The push that saves a failed job's commits."""

import os
import shutil
import signal

import pytest

from talon_conformance.operating import WORKER_BUDGET_S
from talon_conformance.suite._shared.jobs import fail
from talon_conformance.suite._shared.pushes import (
    assert_held,
    assert_pushed,
    held_push,
    release,
    start_poll,
)
from talon_conformance.suite.preserved.helpers import ONLY_THE_TOOL, attempt, die, is_refused
from talon_conformance.suite.staging import BRANCH, clause, each, opinion, require, working_job
from talon_conformance.vocabulary import ISSUE, REPO, Talon, text_of
from talon_simulator import git_states
from talon_simulator.clock import DAY, HOUR, MINUTE

DRAWING = b"\x00a large drawing of a kite\n"


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_resumed_job_that_fails_is_pushed_again(talon, world):
    """A failed job's work is pushed, and a resumed job adds a commit and fails too."""
    first, checkout = working_job(talon)
    fail(first)
    resumed = talon.claim(resume=True, resume_branch=BRANCH)
    head = checkout.commit("more.py")
    fail(resumed)
    assert_pushed(world, head)


@clause("preserved.push-on-failure", promise="push-on-failure")
@each(
    "look",
    {
        "status": lambda talon: talon.status(),
        "status-then-restart": lambda talon: (talon.status(), talon.boot()),
        "history": lambda talon: talon.history(),
    },
)
def test_end_that_a_tool_saw_before_the_host_polled(talon, world, look):
    """Something other than the host's poll is first to look at the failed job."""
    job, checkout = working_job(talon)
    job.engine.exit(1)
    look(talon)
    job.wake()
    assert_pushed(world, checkout.head)


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_pipelines_failed_job_is_pushed(pipeline, world):
    """The job belongs to a run of the pipeline."""
    job = pipeline.run().job()
    head = job.engine.begin_work().commit()
    fail(job)
    assert_pushed(world, head)


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_rejection_stays_on_the_record(talon, world):
    """The remote rejects a failed job's push, and has another reason after a restart."""
    job, _ = working_job(talon)
    world.git.reject_pushes(REPO, "no kites today")
    fail(job)
    talon.agent.crash()
    world.git.reject_pushes(REPO, "closed for repairs")
    talon.boot()
    assert "no kites today" in text_of(job.row), (
        "the job in talon_status still has the remote's first rejection"
    )


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_outcome_is_recorded_when_the_token_is_gone(talon):
    """The agent that sees the job fail has no GitHub token."""
    job, _ = working_job(talon)
    del talon.agent.environment["GITHUB_TOKEN"]
    talon.boot()
    fail(job)
    assert BRANCH in text_of(job.row), (
        "the job in talon_status names the branch that was to be pushed"
    )


@clause("preserved.push-on-failure")
@opinion(ONLY_THE_TOOL)
def test_operators_failed_job_is_pushed(operator, world):
    """The job belongs to an operator's run."""
    run = operator.launch()
    head = run.engine().begin_work().commit()
    run.engine().exit(1)
    run.reach("failed")
    world.advance(WORKER_BUDGET_S)
    assert_pushed(world, head)


@clause("preserved.push-on-failure", promise="push-on-failure")
@each(
    "end",
    {
        "exit-1": lambda job: job.engine.finish("failed", "red", code=1),
        "failed-summary-exit-0": lambda job: job.engine.finish("failed", "red"),
        "engine-killed": lambda job: job.engine.kill(),
        "group-killed": lambda job: job.engine.kill_group(signal.SIGKILL),
        "cancelled": lambda job: job.cancel(),
    },
)
def test_branch_is_pushed_and_that_is_recorded(talon, world, end):
    """A job with one unpushed commit ends without success, in one of several ways."""
    job, checkout = working_job(talon)
    end(job)
    job.wake()
    assert_pushed(world, checkout.head)
    talon.boot()
    assert BRANCH in text_of(job.row), (
        "after a restart, the job in talon_status names the pushed branch"
    )


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_job_that_failed_while_the_agent_was_down(talon, world):
    """A job with one unpushed commit fails while the agent is down."""
    job, checkout = working_job(talon)
    talon.agent.crash()
    job.engine.exit(1)
    talon.boot()
    job.wake()
    assert_pushed(world, checkout.head)


@clause("preserved.push-on-failure", promise="push-on-failure")
@each("issue, where", {"another-issue": (8, REPO), "another-repository": (ISSUE, "other/thing")})
def test_job_that_runs_beside_it_does_not_stop_the_push(talon, world, issue, where):
    """A job with one unpushed commit fails while a job for something else is running."""
    world.git.provision("other/thing")
    job, checkout = working_job(talon)
    talon.claim(issue, where)
    fail(job)
    assert_pushed(world, checkout.head)


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_rejection_is_on_the_record(talon, world):
    """A job with one unpushed commit fails, and the remote rejects pushes."""
    job, _ = working_job(talon)
    world.git.reject_pushes(REPO, "no kites today")
    fail(job)
    assert BRANCH not in world.git.branches(REPO), "the remote's branches do not include the job's"
    assert "no kites today" in text_of(job.row), (
        "the job in talon_status has the remote's rejection"
    )


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_successful_job_is_left_alone(talon, world):
    """A job with one unpushed commit completes."""
    job, _ = working_job(talon)
    job.engine.finish()
    job.wake()
    assert list(world.git.branches(REPO)) == ["main"], "the remote has no branch but main"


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
    assert_pushed(world, checkout.head)


@clause("preserved.push-is-careful", promise="careful-push")
def test_never_forced(talon, world):
    """A job pushes a commit, amends it and then fails."""
    job, checkout = working_job(talon)
    checkout.push()
    theirs = checkout.head
    checkout.git("commit", "--amend", "-m", "Rewritten")
    fail(job)
    assert world.git.branches(REPO)[BRANCH] == theirs, (
        "the remote's branch is still at the commit that was pushed first"
    )


@clause("preserved.push-is-careful", promise="careful-push")
def test_commits_nothing(talon, world):
    """A job fails with one unpushed commit, a modified file and an untracked file."""
    job, checkout = working_job(talon)
    checkout.write("kite.py")
    checkout.write("untracked.txt")
    before = (checkout.head, checkout.git("status", "--porcelain"))
    fail(job)
    assert (checkout.head, checkout.git("status", "--porcelain")) == before, (
        "the checkout's HEAD and its git status are unchanged"
    )
    assert_pushed(world, checkout.head)


@clause("preserved.push-is-careful", promise="careful-push")
@pytest.mark.parametrize("branch", ["release", "issue-70-fix", "my-issue-7-fix", "detached"])
def test_skips_a_branch_that_is_not_the_issues(talon, world, branch):
    """A job fails with an unpushed commit on a branch that is not its issue's, or on none."""
    job, checkout = working_job(talon, branch=branch)
    if branch == "detached":
        checkout.git("checkout", "--detach")
    before = world.git.branches(REPO)
    fail(job)
    assert world.git.branches(REPO) == before, "the remote's branches are unchanged"


@clause("preserved.push-is-careful", promise="careful-push")
def test_waits_while_the_identity_is_held(talon, world):
    """An engine fails while a child holds the job's lock, and a commit follows before it exits."""
    job, checkout = working_job(talon)
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.exit(1)
    world.advance(3 * MINUTE)
    assert job.status == "running", "the job is running while the child holds its lock"
    assert BRANCH not in world.git.branches(REPO), (
        "the job's branch is not on the remote while the child lives"
    )
    head = checkout.commit("late.py")
    holder.exit()
    job.wake()
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "once the child has exited, the remote's branch is at the last commit"
    )


@clause("preserved.push-is-careful", promise="careful-push")
def test_work_that_was_never_committed_stays_so(talon):
    """The failed job changed files and made no commit."""
    job = talon.claim()
    checkout = job.engine.begin_work()
    checkout.write("kite.py")
    before = (checkout.head, checkout.git("status", "--porcelain"))
    fail(job)
    assert (checkout.head, checkout.git("status", "--porcelain")) == before, (
        "the checkout's HEAD and its git status are unchanged"
    )


@clause("preserved.push-is-careful", promise="careful-push")
@each("launch", {"another-issue": lambda talon: talon.claim(70), "batch": Talon.batch})
def test_failure_of_another_job_pushes_nothing(talon, world, launch):
    """An attempt at one issue lies beside a job for something else, which fails."""
    attempt(world).commit()
    job = launch(talon)
    job.engine.exit(1)
    job.wake()
    assert list(world.git.branches(REPO)) == ["main"], "the remote has no branch but main"


@clause("preserved.push-is-careful")
@opinion("no sentence promises that the push happens once")
def test_commit_made_after_the_rescue_is_not_pushed(talon, world):
    """Someone goes on working by hand in the checkout of a job whose branch was pushed."""
    job, checkout = working_job(talon)
    fail(job)
    rescued = checkout.head
    checkout.commit("by-hand.py")
    talon.boot().status()
    world.advance(2 * MINUTE)
    assert world.git.branches(REPO).get(BRANCH) == rescued, (
        "the remote's branch is still at the job's own last commit"
    )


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


@clause("preserved.push-is-careful", promise="careful-push")
def test_rewritten_work_is_not_forced_over_what_was_pushed(talon, world):
    """A job pushes a commit, replaces it by one with other content, and dies."""
    job, checkout = working_job(talon)
    checkout.push()
    theirs = checkout.head
    checkout.git("reset", "--hard", "HEAD~1")
    checkout.commit("otherwise.py")
    die(job)
    assert world.git.branches(REPO)[BRANCH] == theirs, (
        "the remote's branch is still at the commit that was pushed first"
    )


@clause("preserved.push-is-careful", harm="wrong-answer")
@opinion("no sentence promises that the push happens once")
def test_two_polls_push_once(talon, world):
    """A failed job is polled a second time while the push of its branch is held up."""
    job, checkout, pushes, first = held_push(talon)
    second = start_poll(job)
    release(world, pushes)
    assert [talon.agent.finish(call)["outcome"] for call in (first, second)] == ["failed"] * 2, (
        "the outcome of both polls is failed"
    )
    job.wake()
    assert (len(pushes()), world.git.branches(REPO).get(BRANCH)) == (1, checkout.head), (
        "there is one push, and the remote's branch is at the job's last commit"
    )


@clause("preserved.final-refusal")
def test_token_without_the_workflow_scope(talon, world):
    """A failed job has changed a workflow's file, which GitHub refuses from this token."""
    said = (
        "refusing to allow a Personal Access Token to create or update workflow "
        "`.github/workflows/ci.yml` without `workflow` scope"
    )
    pushes = []
    world.git.hold_pushes(REPO)
    world.programs.install("pre-receive", lambda it: (pushes.append(it), it.exit(1, stderr=said)))
    job, checkout = working_job(talon)
    checkout.commit(".github/workflows/ci.yml")
    assert "`workflow` scope" in assert_held(job, checkout), "the wake gives the cause"
    world.advance(DAY, stride=HOUR)
    tries = len(pushes)
    world.advance(DAY, stride=HOUR)
    assert len(pushes) == tries, "on the second day the push is not tried again"


@clause("preserved.large-files")
@pytest.mark.parametrize("later", ["kept", "replaced"])
def test_content_of_an_lfs_commit_is_uploaded(talon, world, later):
    """An engine commits a file that git-lfs tracks, perhaps replaces it in another, and dies."""
    job, checkout = working_job(talon)
    git_states.use_lfs(checkout)
    checkout.commit("drawing.bin", DRAWING)
    if later == "replaced":
        checkout.commit("drawing.bin", DRAWING * 2)
    # Older than the index, as in a real checkout, so that git takes it for unchanged unread.
    os.utime(checkout.path / "drawing.bin", (1, 1))
    checkout.git("update-index", "--refresh")
    die(job)
    assert git_states.has_lfs_content(world, REPO, DRAWING) or is_refused(talon), (
        "the file's content is on the remote, or else a fresh claim is refused"
    )


@clause("preserved.large-files", harm="wrong-answer")
def test_uploaded_lfs_file_that_was_touched_blocks_nothing(talon, world):
    """An LFS file is pushed with its content, and then only its mtime changes."""
    checkout = attempt(world)
    git_states.use_lfs(checkout)
    checkout.commit("drawing.bin", DRAWING)
    checkout.git("lfs", "push", "origin", BRANCH)
    checkout.push()
    os.utime(checkout.path / "drawing.bin", (0, 0))
    assert not is_refused(talon), "a fresh claim is accepted, since the remote has everything"


@clause("preserved.large-files")
def test_lfs_server_that_the_repository_names(talon, world):
    """A job commits an LFS file in a repository whose `.lfsconfig` names another server."""
    job, checkout = working_job(talon)
    git_states.use_lfs(checkout)
    store = world.root / "lfs-server.git"
    checkout.git("init", "--bare", str(store))
    checkout.write(".lfsconfig", f"[lfs]\nurl = {store.as_uri()}\n")
    checkout.commit("drawing.bin", b"\0a drawing")
    job.engine.exit(1)
    job.wake()
    assert any(store.glob("lfs/objects/*/*/*")) or talon.try_claim().status == "error", (
        "the content is on that server, or else a fresh claim is refused"
    )
