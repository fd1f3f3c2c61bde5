"""What a completed claim, an iterate run or a batch leaves behind."""

import pytest

from talon_conformance.suite._shared.workspaces import lfs_pointer_alone
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    refusal_of,
    working_job,
)
from talon_conformance.vocabulary import REPO, Job, text_of
from talon_simulator import git_states
from talon_simulator.clock import HOUR
from talon_simulator.git import run_git


def told_of(job):
    """The wake, apart from the log, which has the locator's path."""
    return text_of({key: it for key, it in job.wake().payload.items() if key != "log_tail"})


def is_on_the_remote(world, commit):
    return commit in run_git(world.git.remote(REPO), "rev-list", "--all").split()


@clause("preserved.leftovers")
@each(
    "work, is_left",
    {
        "edit": (lambda checkout: checkout.write("kite.py"), True),
        "commit": (lambda checkout: checkout.commit("late.py"), True),
        "nothing": (lambda checkout: None, False),
    },
)
@pytest.mark.parametrize("status", ["completed", "blocked"])
def test_wake_names_what_is_left(talon, world, status, work, is_left):
    """A job pushes a commit, perhaps does more, and ends with a summary."""
    job, checkout = working_job(talon)
    checkout.push()
    work(checkout)
    job.engine.finish(status)
    told = told_of(job)
    is_saved = is_on_the_remote(world, checkout.head) and not checkout.git("status", "--short")
    assert (str(checkout.path) in told) == (is_left and not is_saved), (
        "the wake names the checkout if, and only if, work exists nowhere else"
    )


def in_a_nested_worktree(checkout, clone):
    checkout.commit(".gitignore", ".agents/\n")
    nested = checkout.add_worktree(checkout.path / ".agents" / "helper", "helper")
    return nested.write("kite.py").parent


def pointer_in_the_checkout(checkout, clone):
    lfs_pointer_alone(checkout)
    return checkout.path


@clause("preserved.leftovers")
@each(
    "stray",
    {
        "commit-in-the-clone": lambda checkout, clone: clone.commit("stray.py") and clone.path,
        "edit-in-the-clone": lambda checkout, clone: clone.write("kite.py").parent,
        "reset-away": lambda it, clone: it.git("reset", "--hard", "origin/main") and it.path,
        "nested-worktree": in_a_nested_worktree,
        "lfs-content": pointer_in_the_checkout,
    },
)
def test_work_that_a_job_did_in_the_wrong_place(talon, world, stray):
    """A job fails with work that is in no commit of its branch, and no file of its checkout."""
    job, checkout = working_job(talon)
    before = world.git.branches(REPO)["main"]
    place = stray(checkout, world.git.workspace(REPO))
    job.engine.exit(1)
    if str(place) in told_of(job) or not git_states.has_lfs_content(world, REPO, b"\0a drawing"):
        assert str(place) in told_of(job), "the wake names the place"
        assert str(place) in refusal_of(talon, LAUNCH_PATHS["claim"]), "a fresh claim is refused"
    assert world.git.branches(REPO)["main"] == before, "the remote's default branch is unchanged"


@clause("preserved.leftovers", harm="wrong-answer")
def test_persons_earlier_work_in_the_clone_is_not_the_jobs(talon, world):
    """The workspace has a person's commit, edit and worktree from before a claim that fails."""
    clone = world.git.workspace(REPO)
    clone.add_worktree(clone.path.with_name("notes"), "notes").commit("notes.md")
    clone.write("kite.py")
    world.advance(HOUR, stride=HOUR)
    job = talon.claim()
    job.engine.exit(1)
    job.wake()
    assert_launches(talon, LAUNCH_PATHS["claim"])


def iterate(talon):
    before = len(talon.world.engine.runs)
    job_id = talon.stage(mode="iterate", pr=12)["output"]["job_id"]
    return Job(talon, job_id, talon.await_engine(before))


@clause("preserved.leftovers")
@pytest.mark.parametrize("branch", ["under-review", "issue-7-fix"])
def test_commit_of_a_failed_iterate_run(talon, repo, world, branch):
    """An iterate run commits on its pull request's branch, and fails."""
    job = iterate(talon)
    checkout = job.engine.begin_work(branch=branch)
    checkout.commit()
    checkout.push()
    pull = repo.open_pull(branch, number=12)
    commit = checkout.commit("more.py")
    job.engine.exit(1)
    assert str(checkout.path) in told_of(job) or pull.head.sha == commit, (
        "the commit is on the pull request, or else the wake names the checkout"
    )


@clause("preserved.leftovers")
def test_edit_of_a_failed_iterate_run(talon):
    """An iterate run fails with an edit, and the same pull request is iterated again."""
    job = iterate(talon)
    checkout = job.engine.begin_work(branch="under-review")
    checkout.write("kite.py")
    job.engine.exit(1)
    assert str(checkout.path) in told_of(job), "the wake names the checkout"
    assert str(checkout.path) in refusal_of(talon, LAUNCH_PATHS["pipeline-iterate"]), (
        "the next iterate run is refused, with the checkout's path"
    )


@clause("preserved.leftovers")
@pytest.mark.parametrize("branch", ["main", "story-1"])
def test_commit_of_a_failed_batch(talon, world, branch):
    """A batch commits in the workspace, on its default branch or on one that it leaves again."""
    job, clone = talon.batch(), world.git.workspace(REPO)
    before = world.git.branches(REPO)["main"]
    clone.git("checkout", "-B", branch)
    commit = clone.commit()
    clone.git("checkout", "main")
    job.engine.finish_batch(0, 1)
    assert str(clone.path) in told_of(job) or is_on_the_remote(world, commit), (
        "the commit is pushed, or else the wake names the workspace"
    )
    assert world.git.branches(REPO)["main"] == before, "the remote's default branch is unchanged"


@clause("preserved.leftovers")
def test_edit_of_a_batch(talon, world):
    """A batch leaves an edit in the workspace, which a person later discards."""
    job, clone = talon.batch(), world.git.workspace(REPO)
    clone.write("kite.py")
    job.engine.finish_batch(1, 1)
    assert str(clone.path) in told_of(job), "the wake names the workspace"
    refusal_of(talon, LAUNCH_PATHS["batch"])
    clone.git("checkout", "--", "kite.py")
    assert_launches(talon, LAUNCH_PATHS["batch"])


@clause("preserved.leftovers", harm="leak")
def test_batch_leaves_a_persons_branch_alone(talon, world):
    """The workspace has a person's unpushed branch from before a batch that fails."""
    clone = world.git.workspace(REPO)
    clone.git("switch", "--create", "private-notes")
    clone.commit("notes.md")
    job = talon.batch()
    clone.git("switch", "--create", "story-1")
    clone.commit()
    job.engine.exit(1)
    job.wake()
    assert list(world.git.branches(REPO)) == ["main"], "the person's commit is on no remote branch"
