import signal

import pytest

from talon_conformance.suite.staging import BRANCH, clause, each, working_job
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator.clock import MINUTE


def attempt(world, branch=BRANCH, directory="kite-issue-7"):
    """A checkout that an earlier run left where the engine puts them."""
    clone = world.git.workspace(REPO)
    return clone.add_worktree(clone.path.parent / directory, branch)


def staged(checkout):
    checkout.write("new.py")
    checkout.git("add", "new.py")


def pushed_then_more(checkout):
    checkout.commit()
    checkout.push()
    checkout.commit("more.py")


WORK = {
    "commit": lambda checkout: checkout.commit(),
    "modified": lambda checkout: checkout.write("kite.py"),
    "untracked": lambda checkout: checkout.write("notes/idea.txt"),
    "staged": staged,
    "deleted": lambda checkout: (checkout.path / "kite.py").unlink(),
    "one-of-two-pushed": pushed_then_more,
}


def assert_refused_for(talon, checkout):
    with talon.launching_nothing():
        refused = talon.try_claim()
    assert refused.status == "error", (
        "a fresh claim is refused while a checkout holds unpushed work"
    )
    for fact in (str(checkout.path), checkout.branch, "talon_claim", "resume"):
        assert fact in refused.error, (
            "the refusal gives the checkout's path, its branch and the call that resumes"
        )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@each("work", WORK)
def test_only_copy_of_work_blocks_a_fresh_claim(talon, world, work):
    """An issue is claimed whose earlier checkout holds unpushed work of one of several kinds."""
    checkout = attempt(world)
    work(checkout)
    assert_refused_for(talon, checkout)
    assert talon.claim(resume=True, resume_branch=BRANCH).engine.options.resume, (
        "a claim that resumes starts the engine with resume on"
    )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_attempt_that_was_moved_aside_counts(talon, world):
    """An issue is claimed whose unpushed commit is in a `talon-preserved-*` checkout."""
    stamp = "20341231-120000"
    checkout = attempt(
        world, f"{BRANCH}-preserved-{stamp}", f"talon-preserved-kite-issue-7-{stamp}"
    )
    checkout.commit()
    attempt(world)
    assert_refused_for(talon, checkout)


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_pipeline_is_refused_too(pipeline, world):
    """A pipeline run starts on an issue whose earlier checkout has an unpushed commit."""
    checkout = attempt(world)
    checkout.commit()
    with pipeline.launching_nothing():
        run = pipeline.run()
    assert str(checkout.path) in run.outcome, "the run fails, giving the checkout's path"


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks", harm="wrong-answer")
@pytest.mark.parametrize("issue", [70, 17])
def test_work_on_another_issue_does_not_block(talon, world, issue):
    """An issue with a similar number has an unpushed commit, and both issues are claimed."""
    attempt(world, f"issue-{issue}-fix", f"kite-issue-{issue}").commit()
    assert talon.claim().status == "running", "the job of the issue without earlier work is running"
    assert talon.try_claim(issue).status == "error", (
        "the claim of the issue with the unpushed commit is refused"
    )


def pushed(checkout):
    checkout.commit()
    checkout.push()


def pushed_elsewhere(checkout):
    checkout.commit()
    checkout.git("push", "origin", "HEAD:refs/heads/rescued")


def ignored_only(checkout):
    checkout.commit(".gitignore", "*.pyc\n")
    checkout.push()
    checkout.write("kite.pyc")


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
@each(
    "work",
    {
        "pushed": pushed,
        "under-another-name": pushed_elsewhere,
        "ignored-files": ignored_only,
        "nothing-done": lambda checkout: None,
    },
)
def test_safe_work_does_not_block(talon, world, work):
    """An issue is claimed whose earlier checkout holds nothing that could be lost."""
    work(attempt(world))
    assert talon.claim().status == "running", "a fresh claim's job is running"


def fail(job):
    job.engine.finish("failed", "red", code=1)
    job.wake()


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_rescued_work_does_not_block(talon):
    """A job with one unpushed commit fails, and its issue is claimed again after the wake."""
    fail(working_job(talon)[0])
    assert talon.claim().status == "running", (
        "a fresh claim's job is running, since the commit has been pushed"
    )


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
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )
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
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@clause("preserved.push-on-failure", promise="push-on-failure")
@each("issue, where", {"another-issue": (8, REPO), "another-repository": (ISSUE, "other/thing")})
def test_job_that_runs_beside_it_does_not_stop_the_push(talon, world, issue, where):
    """A job with one unpushed commit fails while a job for something else is running."""
    world.git.provision("other/thing")
    job, checkout = working_job(talon)
    talon.claim(issue, where)
    fail(job)
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the failed job's last commit"
    )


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
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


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


BRANCHES = {"other-slug": "issue-7-second-thoughts", "bare": "issue-7", "odd": "issue-7-$(x);'ü'"}


@clause("preserved.branch-from-git", promise="branch-from-git")
@each("branch", BRANCHES)
def test_push_follows_a_renamed_branch(talon, world, branch):
    """A job renames its branch, which has one unpushed commit, and then fails."""
    job, checkout = working_job(talon)
    checkout.git("branch", "-m", branch)
    fail(job)
    assert sorted(world.git.branches(REPO)) == [branch, "main"], (
        "the remote's branches are the renamed one and main"
    )


@clause("preserved.branch-from-git", promise="branch-from-git")
@each("branch", {name: BRANCHES[name] for name in ("other-slug", "bare")})
def test_refusal_names_the_branch_that_git_reports(talon, world, branch):
    """An issue is claimed whose unpushed commit is on a branch with an unusual name."""
    checkout = attempt(world, branch)
    checkout.commit()
    assert_refused_for(talon, checkout)


@clause("preserved.branch-from-git", promise="branch-from-git", harm="wrong-answer")
def test_directory_name_alone_blocks_nothing(talon, world):
    """A checkout is named for the claimed issue, but its unpushed branch is another issue's."""
    attempt(world, f"issue-{ISSUE + 1}-fix").commit()
    assert talon.claim().status == "running", "a fresh claim's job is running"
