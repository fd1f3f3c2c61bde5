"""The clock jumps, or something fails just before its deadline."""

from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.suite.gate import WINDOW
from talon_conformance.suite.staging import clause, each, signals_sent
from talon_simulator.clock import DAY, HOUR, MINUTE


def down_for_a_day(talon):
    talon.agent.crash()
    talon.world.advance(DAY)
    talon.boot()


JUMPS = each(
    "jump",
    {
        "late-timers": lambda talon: talon.world.advance(DAY, stride=DAY),
        "suspend": lambda talon: talon.world.suspend(DAY),
        "date-forwards": lambda talon: talon.world.step_clock(DAY),
        "date-back": lambda talon: talon.world.step_clock(-DAY),
        "agent-down": down_for_a_day,
    },
)


def waiting_run(talon):
    run = talon.run()
    job = run.job()
    run.reach("await_talon_job")
    return run, job


@clause("supervision.clock-jump")
@JUMPS
@each("ci, outcome", {"green": ("success", "completed"), "red": ("failure", "checks_failed")})
def test_job_that_ended_in_time_is_judged_by_its_ci(pipeline, jump, ci, outcome):
    """A run's job completes, and the clock jumps a day before the host's next poll."""
    run, job = waiting_run(pipeline)
    finish_with_pull(job.engine, ci)
    jump(pipeline)
    assert outcome in run.end(), "the run's outcome is that of its CI"
    assert job.disposition() == "completed", "the job's wake says completed"


@clause("supervision.clock-jump")
@JUMPS
def test_job_that_failed_in_time_is_no_timeout(pipeline, jump):
    """A run's job fails, and the clock jumps a day before the host's next poll."""
    run, job = waiting_run(pipeline)
    job.engine.finish("failed", "It sank.", code=1)
    jump(pipeline)
    assert "job_not_complete:failed" in run.end(), "the run fails for how its job ended"


@clause("supervision.clock-jump")
def test_job_that_is_still_running_times_out(pipeline, world):
    """The machine is suspended for a day, and the run's job has not ended."""
    run, _ = waiting_run(pipeline)
    world.suspend(DAY)
    assert "talon_job_timeout" in run.end(within=5 * MINUTE), "the run fails as timed out"


@clause("supervision.clock-jump")
def test_date_set_back_while_a_job_runs(pipeline, world):
    """The date is set back a day, so that a run's job seems to end before it began."""
    run, job = waiting_run(pipeline)
    world.step_clock(-DAY)
    assert job.status == "running", "the job is running after the step"
    finish_with_pull(job.engine, "success")
    assert (run.end(), list(pipeline.finished())) == ("completed", [job.id]), (
        "the run completes, and its job is in the history"
    )


@clause("supervision.clock-jump", harm="lost-work")
def test_step_of_the_date_evicts_no_job(talon, world):
    """An engine prints its summary, the date jumps three hours, and five minutes on it exits."""
    job = talon.claim()
    job.engine.wedge()
    world.step_clock(3 * HOUR)
    world.advance(5 * MINUTE)
    assert signals_sent(world) == [], "no signal is sent to an engine that was quiet for minutes"
    job.engine.exit()
    assert job.disposition() == "completed", "the job's wake says completed"


@clause("supervision.failure-not-timeout")
@each("status, code", {"failed": ("failed", 1), "blocked": ("blocked", 0)})
def test_job_fails_just_before_its_deadline(pipeline, world, status, code):
    """A run's job ends failed or blocked one second before its ten hours are up."""
    world.advance(20)  # so that the deadline falls between two of the host's polls
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance_to(began + 10 * HOUR - 2 * MINUTE, stride=HOUR)
    world.advance_to(began + 10 * HOUR - 1)
    job.engine.finish(status, "Metres or feet?", code=code)
    assert f"job_not_complete:{status}" in run.end(within=5 * MINUTE), (
        "the run fails for how its job ended, not as timed out"
    )


@clause("supervision.failure-not-timeout")
def test_check_fails_just_before_the_window_ends(gate):
    """A check fails one second before the wait for CI ends."""
    slow = gate.head.check("test", "in_progress")
    gate.at(WINDOW - 1)
    slow.conclude("failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check, not as timed out"
