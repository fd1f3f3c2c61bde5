"""What a job's end tells the host that polls it."""

import re
from datetime import datetime

import pytest

from talon_conformance.suite._shared.jobs import QUESTION
from talon_conformance.suite.staging import clause, each, log_of, working_job
from talon_conformance.vocabulary import ISSUE, REPO, need, text_of
from talon_simulator import calls
from talon_simulator.agent import SESSION
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import FaultFired


@clause("supervision.wake-once")
@pytest.mark.parametrize("ending", ["completed", "failed", "cancelled"])
def test_polls_and_restarts_replay_nothing(talon, world, ending):
    """A job ends and wakes the agent, which then crashes, stops and is polled for minutes."""
    job, _ = working_job(talon)
    job.cancel() if ending == "cancelled" else job.engine.finish(ending)
    job.wake()
    for going_down in (talon.agent.crash, talon.agent.stop):
        world.advance(2 * MINUTE)
        going_down()
        talon.boot()
    world.advance(3 * MINUTE)
    assert [wake.session for wake in job.wakes] == [SESSION], (
        "there is one wake, in the session that launched the job"
    )


@clause("supervision.wake-once")
def test_failed_delivery_is_retried(talon, world):
    """A job completes, and the first two deliveries of its wake fail."""
    job = talon.claim()
    talon.agent.ask(calls.FailWakes(times=2))
    job.engine.finish()
    world.advance_until(lambda: job.wakes, "a wake after two failed ones", within=HOUR)
    world.advance(5 * MINUTE)
    assert (len(world.trace.of(FaultFired)), len(job.wakes)) == (2, 1), (
        "two deliveries fail, and then exactly one wake arrives"
    )


@clause("supervision.wake-once")
def test_lost_log_is_no_second_ending(talon, world):
    """A blocked job wakes the agent, its log is deleted, and the agent restarts."""
    job = talon.claim()
    log = log_of(job)
    job.engine.finish("blocked", "Metres or feet?")
    job.wake()
    log.unlink()
    talon.boot()
    world.advance(3 * MINUTE)
    assert len(job.wakes) == 1, "the number of the job's wakes is still one"


@clause("supervision.wait-outcomes")
@each(
    "end, outcome",
    {
        "completed": (lambda job: job.engine.finish(), "done"),
        "blocked": (lambda job: job.engine.finish("blocked", QUESTION), "partial"),
        "clarifying": (lambda job: job.engine.finish("clarifying"), "partial"),
        "failed-exit-0": (lambda job: job.engine.finish("failed", "red"), "failed"),
        "completed-exit-1": (lambda job: job.engine.finish(code=1), "failed"),
        "cancelled": (lambda job: job.cancel(), "failed"),
        "killed": (lambda job: job.engine.kill_group(), "failed"),
    },
)
def test_outcome_of_each_ending(talon, end, outcome):
    """A job ends, and both its launcher and the next agent are polled."""
    job = talon.claim()
    end(job)
    assert job.poll() == outcome, "the poll's outcome fits how the job ended"
    talon.boot()
    assert job.poll() == outcome, "the poll's outcome is the same after a restart"


@clause("supervision.wait-outcomes")
def test_blocking_wait_sees_the_end(talon, world):
    """The host's `wait` tool polls a job every five seconds, and the job ends between two polls."""
    job, outcomes = talon.claim(), []
    for poll in range(4):
        if poll == 3:
            job.engine.finish()
        world.advance(5)
        outcomes.append(job.poll())
    assert outcomes == ["pending"] * 3 + ["done"], "the first poll after the job's end is done"


@clause("supervision.wait-outcomes")
def test_handle_that_is_no_jobs_ends_the_wait(talon):
    """The host waits for an id that was never given out."""
    talon.claim()
    assert talon.agent.ask(calls.Poll("f" * 32))["outcome"] == "failed", (
        "the poll of an unknown id has the outcome failed"
    )


def polled(job):
    return job.talon.agent.ask(calls.Poll(job.id))


@clause("supervision.wait-outcomes")
@each(
    "end, words",
    {
        "blocked": (lambda engine: engine.finish("blocked", QUESTION), ["blocked", QUESTION]),
        "failed": (lambda engine: engine.finish("failed", "red"), ["failed"]),
        "no-summary": (lambda engine: engine.exit(), ["unknown"]),
    },
)
def test_polls_summary_names_the_disposition(talon, end, words):
    """The engine exits 0 without having completed its issue."""
    job = talon.claim()
    end(job.engine)
    said = text_of(polled(job)["summary"])
    assert [word for word in words if word not in said] == [], (
        f"the poll's summary lacks neither disposition nor question: {said!r}"
    )


@clause("supervision.wake-facts")
@pytest.mark.parametrize(("code", "status"), [(0, "complete"), (3, "failed")])
def test_wake_says_which_job_ended_and_how(talon, world, code, status):
    """A job works for five minutes, and its end reaches the next agent."""
    began, job = world.clock.now, talon.claim()
    world.advance(5 * MINUTE)
    job.engine.print("The last words.\n")
    job.engine.exit(code)
    ended = world.clock.now
    talon.boot()
    wake = job.wake().payload
    facts = [wake.get(key) for key in ("repo", "issue", "status", "returncode")]
    assert facts == [REPO, ISSUE, status, code], (
        "the wake has the job's repo, issue, status and returncode"
    )
    assert "The last words." in text_of(wake.get("log_tail")), (
        "the wake's `log_tail` has the engine's last line"
    )
    start, end = (
        datetime.fromisoformat(need(wake, key, "the wake", str))
        for key in ("started_at", "completed_at")
    )
    assert began <= start < ended.replace(microsecond=0) <= end <= world.clock.now, (
        "the wake's started_at and completed_at fit the job's launch and its exit"
    )


@clause("supervision.wake-facts")
def test_cancelled_job_has_no_exit_code(talon):
    """A signal, not the engine, ends the job."""
    job = talon.claim()
    job.cancel()
    assert job.wake().payload.get("returncode") is None, "the wake has no returncode"


@clause("supervision.byte-safe-limits")
@each("character", {"two-bytes": "é", "three-bytes": "凧", "four-bytes": "🪁"})
def test_question_keeps_its_bound(talon, character):
    """Two jobs end blocked with very long questions, in ASCII and in wider characters."""

    def question_in(text, issue):
        job = talon.claim(issue)
        job.engine.finish("blocked", text)
        return str(need(job.wake().payload, "question", "the wake"))

    bound = len(question_in("x" * 20_000, 7))
    question = question_in("x" + character * 20_000, 8)
    assert 1 < len(question) <= bound, (
        "the second question's length is above one, and at most the first's"
    )
    assert re.findall("[\ufffd\ud800-\udfff]", question) == [], (
        "the question has no broken character"
    )


@clause("supervision.byte-safe-limits")
@pytest.mark.parametrize("shift", [0, 1, 2])
def test_log_tail_splits_no_character(talon, shift):
    """A job prints 400,000 three-byte characters on one line, and fails."""
    job = talon.claim()
    job.engine.print("凧" * 400_000 + "x" * shift + "\n")
    job.engine.exit(1)
    for text in (job.log(), text_of(job.wake().payload)):
        assert len(text) < 400_000, (
            "the length of talon_job_log's answer, and of the wake, is bounded"
        )
        assert re.findall("[\ufffd\ud800-\udfff]", text) == [], (
            f"no character is broken in the log's tail or the wake; here: {text[:80]!r}"
        )
