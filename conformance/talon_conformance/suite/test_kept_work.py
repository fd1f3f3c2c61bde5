"""Preserved work on every path that a job can take, and what is said of it."""

import re

import pytest

from talon_conformance.operating import WORKER_BUDGET_S
from talon_conformance.suite.staging import BRANCH, clause, each, opinion, working_job
from talon_conformance.vocabulary import ISSUE, REPO, Talon, need, text_of
from talon_simulator.clock import MINUTE


def attempt(world, moved_aside_at=None):
    """A checkout that an earlier run left, where the engine puts it or moves it to."""
    clone, name, branch = world.git.workspace(REPO), f"kite-issue-{ISSUE}", BRANCH
    if moved_aside_at:
        name = f"talon-preserved-{name}-{moved_aside_at}"
        branch = f"{branch}-preserved-{moved_aside_at}"
    return clone.add_worktree(clone.path.parent / name, branch)


def fail(job):
    job.engine.finish("failed", "red", code=1)
    job.wake()


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks", harm="wording")
def test_refusal_gives_every_argument_of_the_call_that_resumes(talon, world):
    """An earlier attempt has an unpushed commit."""
    attempt(world).commit()
    call = talon.try_claim().error.partition("talon_claim")[2]
    arguments = {"repo": REPO, "issue": ISSUE, "resume": "true", "resume_branch": BRANCH}
    for name, value in arguments.items():
        assert re.search(rf"(?i)\b{name}\W{{1,4}}{value}\b", call), (
            f"the refusal's call of talon_claim has {name}={value}: {call!r}"
        )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@pytest.mark.parametrize("holder", [0, 1, 2], ids=["oldest", "middle", "newest"])
def test_any_of_several_attempts_counts(talon, world, holder):
    """Three attempts were moved aside, and one of them has an uncommitted file."""
    attempts = [attempt(world, f"2034123{day}-120000") for day in range(3)]
    attempts[holder].write("only-copy.py")
    with talon.launching_nothing():
        assert str(attempts[holder].path) in talon.try_claim().error, (
            "the claim's refusal gives the path of the checkout with the file"
        )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@pytest.mark.parametrize("left", ["rejected-push", "uncommitted-file"])
def test_what_the_rescue_left_behind_still_blocks(talon, world, left):
    """A job fails, and the push of its branch does not save all of its work."""
    job, checkout = working_job(talon)
    if left == "rejected-push":
        world.git.reject_pushes(REPO, "no kites today")
    else:
        checkout.write("only-copy.py")
    fail(job)
    with talon.launching_nothing():
        assert str(checkout.path) in talon.try_claim().error, (
            "the next claim's refusal gives the path of the checkout"
        )


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_pushed_attempt_that_was_moved_aside(talon, world):
    """A `talon-preserved-*` checkout holds only what the remote has too."""
    checkout = attempt(world, "20341231-120000")
    checkout.commit()
    checkout.push()
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.branch-from-git", promise="branch-from-git", harm="wrong-answer")
def test_directory_that_is_no_checkout_blocks_nothing(talon, world):
    """A plain directory with a file in it has the name of an attempt."""
    directory = world.git.workspace_path(REPO).with_name(f"kite-issue-{ISSUE}")
    directory.mkdir()
    (directory / "notes.txt").touch()
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_resumed_job_that_fails_is_pushed_again(talon, world):
    """A failed job's work is pushed, and a resumed job adds a commit and fails too."""
    first, checkout = working_job(talon)
    fail(first)
    resumed = talon.claim(resume=True, resume_branch=BRANCH)
    head = checkout.commit("more.py")
    fail(resumed)
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "the remote's branch is at the resumed job's last commit"
    )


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
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "the remote's branch is at the job's last commit"
    )


@clause("preserved.push-on-failure", promise="push-on-failure")
def test_pipelines_failed_job_is_pushed(pipeline, world):
    """The job belongs to a run of the pipeline."""
    job = pipeline.run().job()
    head = job.engine.begin_work().commit()
    fail(job)
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "the remote's branch is at the job's last commit"
    )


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


@clause("supervision.rescue-record")
@pytest.mark.parametrize("accepted", [True, False], ids=["accepted", "rejected"])
def test_record_says_whether_the_branch_was_pushed(talon, world, accepted):
    """A job fails with one unpushed commit."""
    job, checkout = working_job(talon)
    if not accepted:
        world.git.reject_pushes(REPO, "no kites today")
    fail(job)
    record = need(job.row, "preserved_work", "the failed job in talon_status")
    said = [
        (each.get("path"), each.get("branch"), each.get("pushed"), bool(each.get("error")))
        for each in need(record, "attempts", "preserved_work", list)
    ]
    assert said == [(str(checkout.path), BRANCH, accepted, not accepted)], (
        "preserved_work has one attempt: its path, branch, if pushed, and if it has an error"
    )


ONLY_THE_TOOL = "the README tells of preserved work under `talon_claim`, not the operator API"


@clause("preserved.push-on-failure")
@opinion(ONLY_THE_TOOL)
def test_operators_failed_job_is_pushed(operator, world):
    """The job belongs to an operator's run."""
    run = operator.launch()
    head = run.engine().begin_work().commit()
    run.engine().exit(1)
    run.reach("failed")
    world.advance(WORKER_BUDGET_S)
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "the remote's branch is at the job's last commit"
    )


@clause("preserved.refuses-fresh-claim")
@opinion(ONLY_THE_TOOL)
def test_operators_claim_is_refused_too(operator, world):
    """An operator launches a claim of an issue whose earlier attempt has an unpushed commit."""
    attempt(world).commit()
    with Talon(world).launching_nothing(WORKER_BUDGET_S):
        operator.accept()
