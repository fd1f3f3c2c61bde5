"""What a job's end tells the host that polls it, and a stage that waits for it."""

import re
from datetime import datetime

import pytest

from talon_conformance.suite.staging import clause, each, opinion, require
from talon_conformance.vocabulary import DISPATCH_SOURCE, ISSUE, REPO, need, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.engine.summary import Outcome, summary

QUESTION = "Metres or feet?"
COMPLETED = summary(Outcome(ISSUE))


def polled(job):
    return job.talon.agent.ask(calls.Poll(job.id))


@clause("disposition.question", promise="question", harm="false-green")
@pytest.mark.parametrize("status", ["blocked", "clarifying"])
def test_run_that_asked_is_not_reported_as_done(talon, status):
    """An engine stops to ask, and exits 0."""
    job = talon.claim()
    job.engine.finish(status, QUESTION)
    wake = job.wake().payload
    assert wake.get("outcome") != "done", "the wake's `outcome` is not done"
    assert status in text_of(wake.get("summary")), "the wake's `summary` names the disposition"


@clause("disposition.question", promise="question")
def test_question_is_read_after_a_restart(talon):
    """The engine asks while the agent is down."""
    job = talon.claim()
    talon.agent.crash()
    job.engine.finish("blocked", QUESTION)
    talon.boot()
    assert QUESTION in job.wake().prompt, "the wake's prompt has the question"


@clause("disposition.next-step", promise="next-step")
def test_wake_names_the_reply_that_lifts_the_gate(talon):
    """A job ends clarifying, which a reply of `ready` would lift."""
    job = talon.claim()
    job.engine.finish("clarifying")
    assert re.search(r"(?<![\w-])ready\b", job.wake().prompt), (
        "the wake's prompt names the reply `ready` as a word of its own"
    )


@clause("disposition.next-step")
@opinion("the README fixes no words for the instructions")
def test_wake_says_to_take_the_label_off(talon):
    """A job ends blocked, which leaves the label `agent-blocked` on its issue."""
    job = talon.claim()
    job.engine.finish("blocked", QUESTION)
    instruction = r"(?i)\b(remove|clear|lift|delete|drop|strip|take)\b[^.]*agent-blocked"
    assert re.search(instruction, job.wake().prompt), (
        "a sentence of the wake's prompt says to remove `agent-blocked`"
    )


@clause("disposition.unknown", promise="unreadable-summary")
@each(
    "output",
    {
        "completed-count": COMPLETED.replace("Completed: 1", "Completed: 0"),
        "blocked-count": COMPLETED.replace("Blocked: 0", "Blocked: 1"),
        "failed-count": COMPLETED.replace("Failed: 0", "Failed: 1"),
        "no-totals": re.sub("Total: .*\n", "", COMPLETED),
    },
)
def test_summary_that_its_totals_do_not_bear_out(talon, output):
    """The issue's line says `completed`, and one of the totals says otherwise."""
    job = talon.claim()
    job.engine.print(output)
    job.engine.exit()
    assert job.disposition() == "unknown", "the wake's disposition is unknown"


@clause("disposition.unknown", promise="unreadable-summary")
def test_batch_with_a_word_that_no_summary_has(talon):
    """One issue of a batch is completed, and the other has an unheard-of status."""
    job = talon.batch()
    job.engine.print(summary(Outcome(1), Outcome(2, "postponed")))
    job.engine.exit()
    assert job.disposition() == "unknown", "the wake's disposition is unknown"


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


def waited_for(talon, end, **subject):
    talon.world.engine.on_start = end
    return talon.stage(wait=True, **(subject or {"issue": ISSUE}))


@clause("disposition.pipeline-stage", promise="waiting-stage", harm="wrong-answer")
@each("subject", {"claim": {"issue": ISSUE}, "iterate": {"mode": "iterate", "pr": 12}})
def test_complete_stage_gives_its_disposition(talon, subject):
    """A stage waits for a run that completes."""
    answer = waited_for(talon, lambda engine: engine.finish(), **subject)
    output = need(answer, "output", "the stage's answer")
    assert (output.get("state"), output.get("disposition")) == ("complete", "completed"), (
        "the stage's output has the job's state and its disposition"
    )


@clause("disposition.pipeline-stage", promise="waiting-stage")
@pytest.mark.parametrize("status", ["completed", "blocked", "unknown"])
def test_waiting_stage_fails_after_exit_1(talon, status):
    """The engine exits 1, whatever its summary says."""
    answer = waited_for(
        talon, lambda it: it.exit(1) if status == "unknown" else it.finish(status, code=1)
    )
    assert list(answer) == ["error"], "the stage answers with an error, not an output"


@clause("disposition.pipeline-stage", promise="waiting-stage")
def test_waiting_iterate_stage_fails_with_the_question(talon):
    """A run on a pull request stops to ask."""
    answer = waited_for(talon, lambda it: it.finish("blocked", QUESTION), mode="iterate", pr=12)
    assert QUESTION in answer.get("error", "the stage succeeded"), (
        "the stage fails with an error that has the question"
    )


@clause("disposition.pipeline-stage", promise="waiting-stage")
@pytest.mark.parametrize("wait", [True, False], ids=["waits", "does-not-wait"])
def test_stage_is_not_complete_while_its_job_runs(talon, world, wait):
    """The job outlasts an hour, which is as long as a host lets a turn be held."""
    require("pipeline")
    arguments = {"repo": REPO, "issue": ISSUE, "wait": wait}
    stage = talon.agent.begin(calls.Stage(DISPATCH_SOURCE, arguments, "run-1"))
    engine = talon.await_engine(0)
    world.advance(HOUR + 20 * MINUTE, stride=20 * MINUTE)
    engine.exit(1)
    answer = talon.agent.finish(stage)
    assert list(answer) == ["error" if wait else "output"], (
        "the stage answers with an error if it waits, and else with an output"
    )
    assert answer.get("output", {}).get("state") != "complete", (
        "the `state` in the stage's output is not complete"
    )
