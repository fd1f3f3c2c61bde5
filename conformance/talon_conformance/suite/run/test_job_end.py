"""How the end of a job, or its timeout, reaches its pipeline run."""

import signal

import pytest

from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import QUESTION, finish_with_pull
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import ISSUE, Job
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.events import Requested

DEADLINE = 10 * HOUR


@clause("run.settled-addressing", promise="settled-event")
def test_each_event_goes_to_its_own_run(pipeline, world):
    """Two runs wait for their jobs, and the second one's job completes first."""
    first = pipeline.run(issue=7)
    first_job = first.job()
    second = pipeline.run(issue=8)
    second_job = second.job()
    finish_with_pull(second_job.engine)
    assert second.end() == "completed", "the second run completes with its job"
    assert first.status == "waiting", "the first run still waits for its own job"
    finish_with_pull(first_job.engine)
    assert first.end() == "completed", "the first run completes with its job"
    for run, job in ((first, first_job), (second, second_job)):
        assert {event.session for event in job.settled_events} == {run.id}, (
            "each job's talon.job_settled has its own run's id as the session"
        )


@clause("run.settled-addressing", promise="settled-event")
def test_claimed_job_advances_no_run(pipeline, world):
    """A job from `talon_claim` completes while a run waits for another job."""
    run = pipeline.run(issue=7)
    run.job()
    other = pipeline.claim(8)
    finish_with_pull(other.engine)
    other.wake()
    assert (run.status, other.settled_events) == ("waiting", []), (
        "the run still waits, and the claimed job has no talon.job_settled"
    )


@clause("run.settled-addressing", promise="settled-event")
def test_event_for_another_job_does_not_match(pipeline, world):
    """A waiting run is sent a `talon.job_settled` for another job, and its own job ends later."""
    run = pipeline.run()
    job = run.job()
    forged = {"job_id": "f" * 32, "status": "complete", "disposition": "completed"}
    pipeline.agent.ask(calls.Publish(source="talon.job_settled", payload=forged, session=run.id))
    world.advance(2 * MINUTE)
    assert run.status == "waiting", "the run still waits after the other job's event"
    finish_with_pull(job.engine)
    assert run.end() == "completed", "the run completes with its own job"


@clause("run.settled-addressing", promise="settled-event", harm="silent-stop")
def test_end_that_a_tool_saw_first_is_published(pipeline):
    """`talon_status` records the job's end, and the agent restarts before the host polls."""
    run = pipeline.run()
    job = run.job()
    job.engine.exit(1)
    assert job.status == "failed", "talon_status lists the job as failed"
    pipeline.boot()
    assert "job_not_complete" in run.end(within=5 * MINUTE), (
        "the run fails for its job within five minutes"
    )


@clause("run.settled-event")
@each(
    "end, status, disposition",
    {
        "blocked": (lambda job: job.engine.finish("blocked", QUESTION), "complete", "blocked"),
        "cancelled": (lambda job: job.cancel(), "cancelled", "unknown"),
    },
)
def test_event_is_published_once_and_says_how_the_job_ended(
    pipeline, world, end, status, disposition
):
    """The job ends, and the host goes on polling it across a restart."""
    job = pipeline.run().job()
    end(job)
    for _ in ("launcher", "next agent"):
        world.advance(2 * MINUTE)
        pipeline.boot()
    said = [(it.payload.get("status"), it.payload.get("disposition")) for it in job.settled_events]
    assert said == [(status, disposition)], (
        "one talon.job_settled is published, with the job's status and disposition"
    )


@clause("run.settled-event")
def test_event_that_could_not_be_published_is_tried_again(pipeline, world):
    """A run's job ends while the host context has no dispatcher, and the next agent has one."""
    run = pipeline.run()
    job = run.job()
    give_context(pipeline, dispatcher=None)
    pipeline.boot()
    job.engine.exit(1)
    world.advance(2 * MINUTE)
    assert run.status == "waiting", "the run still waits while nothing can be published"
    pipeline.agent.setup.context = None
    pipeline.boot()
    assert "job_not_complete" in run.end(within=5 * MINUTE), (
        "with a dispatcher again, the run fails for its job within five minutes"
    )


@clause("run.armed-first", promise="armed-first")
@pytest.mark.parametrize("status", ["completed", "failed"])
def test_job_that_ends_at_once_advances_its_run(pipeline, world, status):
    """A run's engine completes or fails in the instant in which it starts."""

    def end(engine):
        pull = engine.open_pull()
        pull.head.check("test")
        engine.finish(status, pull=pull if status == "completed" else None)

    world.engine.on_start = end
    expected = "completed" if status == "completed" else "job_not_complete:failed"
    assert expected in pipeline.run().end(), "the run's outcome follows its job's"


@clause("run.armed-first", promise="armed-first")
def test_nothing_is_published_before_the_wait(pipeline, world):
    """A run's job completes and is polled before the run has entered its waiting stage."""
    with pipeline.agent.holding("talon_run", after_handler=True):
        run = pipeline.run()
        engine = pipeline.await_engine(0)
        finish_with_pull(engine)
        (job_id,) = pipeline.jobs()
        assert pipeline.agent.ask(calls.Poll(handle=job_id))["outcome"] == "done", (
            "the poll of the completed job is done"
        )
    assert run.end() == "completed", "the run completes"
    published = run.job().settled_events
    assert published, "a talon.job_settled is published for the job"
    events = list(world.trace)
    armed = next(n for n, e in enumerate(events) if getattr(e, "stage", "") == "await_talon_job")
    assert events.index(published[0]) > armed, (
        "in the order of events, talon.job_settled comes after the waiting stage begins"
    )


@clause("run.armed-first", promise="armed-first")
def test_job_that_no_stage_awaits_is_never_published(talon):
    """Another workflow dispatches a job, and has no stage that waits for it."""
    job_id = talon.stage(issue=ISSUE).get("output", {}).get("job_id")
    job = Job(talon, job_id, talon.await_engine(0))
    job.engine.finish()
    job.wake()
    assert job.settled_events == [], "no talon.job_settled is published for the job"


@clause("run.job-not-complete", promise="job-not-complete")
def test_iterate_run_that_asks_fails_with_its_question(pipeline, repo):
    """The pull request under review is green, and the job on it stops to ask."""
    pull = repo.open_pull("under-review")
    pull.head.check("test")
    run = pipeline.run(mode="iterate", pr=pull.number)
    run.job().engine.finish("blocked", QUESTION)
    assert "job_not_complete:blocked" in run.end(within=5 * MINUTE), (
        "the run fails for its blocked job within five minutes"
    )
    assert QUESTION in run.reason, "the run's reason has the job's question"


@clause("run.job-not-complete", promise="job-not-complete")
def test_summary_of_another_issue_completes_no_run(pipeline):
    """The job's summary links a green pull request, but speaks of another issue."""
    run = pipeline.run()
    engine = run.job().engine
    pull = engine.open_pull()
    pull.head.check("test")
    engine.print(summary(Outcome(ISSUE + 1, pr_url=pull.url)))
    engine.exit()
    assert "job_not_complete:unknown" in run.end(within=5 * MINUTE), (
        "the run fails, with an unknown disposition, within five minutes"
    )


@clause("run.job-not-complete", promise="job-not-complete")
@each(
    "end, outcome",
    {
        "blocked": (lambda job: job.engine.finish("blocked", QUESTION), "blocked"),
        "clarifying": (lambda job: job.engine.finish("clarifying"), "clarifying"),
        "failed-exit-0": (lambda job: job.engine.finish("failed", "red"), "failed"),
        "failed-exit-1": (lambda job: job.engine.finish("failed", "red", code=1), "failed"),
        "completed-exit-1": (lambda job: job.engine.finish(code=1), "failed"),
        "no-summary": (lambda job: job.engine.exit(), "unknown"),
        "cancelled": (lambda job: job.cancel(), "cancelled"),
        "killed": (lambda job: job.engine.kill_group(signal.SIGKILL), None),
    },
)
def test_run_fails_without_reading_ci(pipeline, world, end, outcome):
    """A run's job opens a green pull request, and ends without success in one of several ways."""
    run = pipeline.run()
    job = run.job()
    pull = job.engine.open_pull()
    pull.head.check("test")
    job.engine.print(f"Opened {pull.url}\n")
    end(job)
    outcome = outcome or job.status  # a job that is killed whole has one of two
    assert f"job_not_complete:{outcome}" in run.end(within=5 * MINUTE), (
        "the run fails within five minutes, saying how its job ended"
    )
    assert world.trace.of(Requested) == [], "no request is made to GitHub"
    if outcome == "blocked":
        assert QUESTION in run.reason, "the run's reason has the blocked job's question"


@clause("run.failure-cause")
@pytest.mark.parametrize("where", ["summary", "last-line"])
def test_run_gives_the_engines_error(pipeline, where):
    """The engine fails because its quota is spent, and says so in its summary or without one."""
    run, error = pipeline.run(), "usage limit reached; it resets at 17:00"
    engine = run.job().engine
    if where == "summary":
        engine.finish("failed", error, code=1)
    else:
        engine.print(f"Claiming.\n{error}\n", stderr=True)
        engine.exit(1)
    assert error in run.end(), "the run's reason has the engine's error"


@clause("run.job-timeout", promise="job-timeout")
@pytest.mark.parametrize("restart", [False, True], ids=["one-agent", "restarted"])
def test_deadline_names_the_job_and_its_state(pipeline, world, restart):
    """A run's job is still running after ten hours, with or without a restart halfway."""
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance(5 * HOUR, stride=HOUR)
    if restart:
        pipeline.boot()
    world.advance_to(began + DEADLINE - MINUTE, stride=HOUR)
    assert run.outcome == "waiting", "the run still waits a minute before ten hours are up"
    outcome = run.end(within=5 * MINUTE)
    assert "talon_job_timeout" in outcome, "the run fails as timed out just after ten hours"
    assert job.id in outcome, "the run's reason gives the job's id"
    assert job.row["status"] in outcome, "the run's reason gives the job's status"
    assert job.engine.alive, "the engine is still alive after the run has timed out"


@clause("run.job-timeout", promise="job-timeout")
def test_job_that_ends_just_in_time(pipeline, world):
    """A run's job completes five minutes before its ten hours are up."""
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance_to(began + DEADLINE - 5 * MINUTE, stride=HOUR)
    finish_with_pull(job.engine)
    assert run.end() == "completed", "the run completes"


@clause("run.job-timeout", promise="job-timeout")
def test_deadline_is_that_of_the_default_preferences(cold, world):
    """The host prefers short runs, and a run's job never ends."""
    world.settings.set("preference", max_iterations=1, max_turns=5)
    run = cold.boot("autonomous").run()
    world.advance_to(run.reach("await_talon_job") + 10 * HOUR - MINUTE, stride=HOUR)
    assert run.status == "waiting", "the run still waits a minute before ten hours are up"
    assert "talon_job_timeout" in run.end(within=5 * MINUTE), (
        "the run fails as timed out just after ten hours"
    )
    assert "verify_ci" not in run.stages, "the run's stages do not include the wait for CI"
