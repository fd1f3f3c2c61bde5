"""The push of a failed job's work is rejected, or hangs."""

import pytest

from talon_conformance.suite._shared.jobs import fail
from talon_conformance.suite.staging import BRANCH, clause, each, working_job
from talon_conformance.vocabulary import REPO, need, text_of
from talon_simulator.clock import DAY, HOUR, MINUTE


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


def refuse(world, pushes):
    for push in pushes():
        push.exit(1, stderr="no kites today\n")
    world.settle()


def failed_push(talon):
    """A job that has woken the agent, and whose push the remote refused. Gives the pushes too."""
    job, checkout = working_job(talon)
    pushes = talon.world.git.hold_pushes(REPO)
    job.engine.exit(1)
    talon.world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    refuse(talon.world, pushes)
    job.wake()
    return job, checkout, pushes


def let_time_pass(world, pushes, seconds, stride, answer):
    """The remote gives each push that arrives meanwhile this exit code."""
    end = world.clock.seconds + seconds
    while (left := end - world.clock.seconds) > 0:
        world.advance(left, stride=stride, until=lambda: any(it.alive for it in pushes()))
        for push in pushes():
            push.exit(answer)
        world.settle()


@clause("supervision.rescue-retried")
@each(
    "meanwhile",
    {
        "nothing": lambda talon: None,
        "restart": lambda talon: talon.boot(),
        "date-set-back": lambda talon: talon.world.step_clock(-30 * DAY),
    },
)
def test_remote_recovers(talon, world, meanwhile):
    """The remote refuses a failed job's push, and accepts pushes from then on."""
    job, checkout, pushes = failed_push(talon)
    meanwhile(talon)
    let_time_pass(world, pushes, HOUR, 5 * MINUTE, answer=0)
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "within an hour, the remote's branch is at the job's last commit"
    )
    assert (len(pushes()), len(job.wakes)) == (2, 1), "there were two pushes, and one wake"
    assert "no kites today" not in text_of(job.row.get("preserved_work")), (
        "the job's record no longer gives the rejection as its outcome"
    )


@clause("supervision.rescue-retried")
def test_push_that_hung(talon, world):
    """The first push of a failed job's work never gets an answer, and a later one would."""
    job, checkout = working_job(talon)
    pushes = world.git.hold_pushes(REPO)
    job.engine.exit(1)
    world.advance(HOUR, stride=MINUTE, until=lambda: len(pushes()) > 1)
    for push in pushes()[1:]:
        push.exit()
    world.settle()
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        "within an hour, a second push puts the job's last commit on the remote"
    )


@clause("supervision.rescue-retried")
@pytest.mark.parametrize("restarts", [False, True], ids=["one-agent", "restarting"])
def test_retries_back_off(talon, world, restarts):
    """The remote refuses every push for three hours, with or without a restart every 10 minutes."""
    _, _, pushes = failed_push(talon)
    for _ in range(18):
        if restarts:
            talon.boot()
        let_time_pass(world, pushes, 10 * MINUTE, 2 * MINUTE, answer=1)
    assert len(pushes()) in tuple(range(3, 16)), "the push is tried at least 3 times and at most 15"


@clause("supervision.rescue-retried")
def test_operators_job(operator, world):
    """The remote refuses the push of an operator's failed job, and accepts pushes from then on."""
    run = operator.launch()
    head = run.engine().begin_work().commit()
    pushes = world.git.hold_pushes(REPO)
    run.engine().exit(1)
    world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    refuse(world, pushes)
    run.reach("failed")
    let_time_pass(world, pushes, HOUR, 5 * MINUTE, answer=0)
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "within an hour, the remote's branch is at the job's last commit"
    )


@clause("supervision.rescue-in-wake")
def test_rejected_push_is_named(talon, world):
    """The remote rejects the push of a failed job's work."""
    job, _ = working_job(talon)
    world.git.reject_pushes(REPO, "no kites today")
    job.engine.exit(1)
    said = text_of(job.wake().payload)
    assert "no kites today" in said, "the wake gives the remote's reason"
    assert BRANCH in said, "the wake names the branch that was not pushed"


@clause("supervision.rescue-in-wake")
def test_push_that_hangs_is_named(talon, world):
    """The push of a failed job's work never gets an answer."""
    job, _ = working_job(talon)
    world.git.hold_pushes(REPO)
    job.engine.exit(1)
    world.advance_until(lambda: job.wakes, "the job's wake", within=10 * MINUTE)
    assert BRANCH in text_of(job.wakes[0].payload), "the wake names the branch that is not pushed"


def assert_wakes_on_time(world, other):
    """Completes the job."""
    other.engine.finish()
    ended = world.clock.seconds
    world.advance_until(lambda: other.wakes, "the other job's wake", within=HOUR)
    assert other.wakes[0].at - ended <= 2 * MINUTE, (
        "the seconds from the other job's end to its wake are those of one round of polls"
    )


@clause("supervision.rescue-delays-nobody")
@pytest.mark.parametrize("hanging", [1, 3], ids=["one-push", "three-pushes"])
def test_other_job_wakes_on_time(talon, world, hanging):
    """Jobs fail whose pushes hang, and a later job completes at the same moment."""
    failed = [working_job(talon, issue)[0] for issue in range(1, hanging + 1)]
    other = talon.claim(8)
    world.git.hold_pushes(REPO)
    for job in failed:
        job.engine.exit(1)
    assert_wakes_on_time(world, other)


@clause("supervision.rescue-delays-nobody")
def test_job_that_ends_while_a_push_hangs(talon, world):
    """A job completes just after the push of an earlier job's work has begun to hang."""
    failed, other = working_job(talon)[0], talon.claim(8)
    pushes = world.git.hold_pushes(REPO)
    failed.engine.exit(1)
    world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    assert_wakes_on_time(world, other)


@clause("supervision.rescue-delays-nobody")
def test_retry_that_hangs(talon, world):
    """A job completes while the second push of an earlier job's work hangs."""
    _, _, pushes = failed_push(talon)
    other = talon.claim(8)
    world.advance(HOUR, stride=MINUTE, until=lambda: len(pushes()) > 1)
    assert_wakes_on_time(world, other)
