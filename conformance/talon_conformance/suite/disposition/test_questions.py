"""How a job's question reaches the agent, or a stage that waits for the job."""

import re

import pytest

from talon_conformance.suite._shared.jobs import QUESTION, ended_with
from talon_conformance.suite.staging import clause, each, opinion, require
from talon_conformance.vocabulary import DISPATCH_SOURCE, ISSUE, REPO, need, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.engine.summary import Outcome, summary


@clause("disposition.question", promise="question")
@each(
    "question",
    {
        "one-line": QUESTION,
        "unindented-lines": "Metres or feet?\nThe issue uses both.",
        "not-ascii": "Mètres ou pieds ? 長さの単位は？",  # noqa: RUF001
        "braces": "Should {payload} or {0} be %s?",
    },
)
def test_blocked_wake_holds_the_question(talon, question):
    """A job ends blocked, with a question in one of several forms."""
    job = talon.claim()
    job.engine.finish("blocked", question)
    assert job.disposition() == "blocked", "the wake's disposition is that of the summary"
    for line in question.splitlines():
        assert line in text_of(job.wake().payload.get("question")), (
            "the wake's `question` has each line of the question"
        )
        assert line in job.wake().prompt, "the wake's prompt has each line of the question"


@clause("disposition.question", promise="question")
def test_batch_wake_holds_the_question_of_its_blocked_issue(talon):
    """One of a batch's four issues ends blocked, with a question of two lines."""
    job = talon.batch()
    asked = f"{QUESTION}\nThe story uses both."
    job.engine.print(summary(Outcome(1), Outcome(2), Outcome(3, "blocked", asked), Outcome(4)))
    job.engine.exit()
    assert job.disposition() == "blocked", "the wake's disposition is that of the blocked issue"
    assert asked.split() == str(job.wake().payload.get("question")).split(), (
        "the words asked (observed) are those of the wake's `question` (expected)"
    )


@clause("disposition.question", promise="question")
def test_clarifying_wake_says_clarifying(talon):
    """A job ends clarifying, with no question in its summary."""
    job = talon.claim()
    job.engine.finish("clarifying")
    assert "clarifying" in job.wake().prompt, "the wake's prompt names the disposition"
    assert job.poll() != "done", "the wait provider does not report the job as done"


@clause("disposition.question", promise="question")
def test_clarifying_wake_holds_the_question(talon):
    """A job ends clarifying, with a question in its summary. It may be on the issue alone."""
    job = talon.claim()
    job.engine.finish("clarifying", QUESTION)
    assert job.disposition() == "clarifying", "the wake's disposition is that of the summary"
    assert job.wake().payload.get("question") in (QUESTION, "", None), (
        "the wake's `question` is that question, or is empty"
    )


@clause("disposition.question", promise="question")
def test_error_is_no_question(talon):
    """A job ends failed, with an error in its summary."""
    job = talon.claim()
    job.engine.finish("failed", "lint still red")
    assert job.wake().payload.get("question") in ("", None), (
        "the wake's `question` is empty or absent"
    )


@clause("disposition.question", promise="question")
def test_error_of_a_blocked_run_is_no_question(talon):
    """A job ends blocked, with an error in its summary and no question."""
    output = summary(Outcome(ISSUE, "blocked")) + "    Error: the label was not set\n"
    assert ended_with(talon, output).wake().payload.get("question") in ("", None), (
        "the wake's `question` is empty or absent"
    )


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


@clause("disposition.next-step", promise="next-step")
@each(
    "status, gates",
    {
        "blocked": ("blocked", ["agent-blocked"]),
        "clarifying": ("clarifying", ["👍", "agent-ready"]),
    },
)
def test_wake_says_reply_lift_and_dispatch(talon, status, gates):
    """A job ends blocked or clarifying, so that somebody must answer it."""
    job = talon.claim()
    job.engine.finish(status, QUESTION if status == "blocked" else "")
    prompt = job.wake().prompt.lower()
    assert any(verb in prompt for verb in ("reply", "answer", "comment")), (
        f"the wake's prompt says to reply, answer or comment: {prompt!r}"
    )
    for gate in gates:
        assert gate in prompt, "the wake's prompt names each label or reaction that lifts the wait"
    assert "dispatch" in prompt, "the wake's prompt says to dispatch again"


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


@clause("disposition.pipeline-stage", promise="waiting-stage", harm="wrong-answer")
def test_waiting_stage_completes_with_its_run(talon, world):
    """A stage launches a job with `wait` set, and the job completes over ten minutes later."""
    # Off the minute: at the very instant of the host's poll, either could come first.
    end_s = 630

    def finish_later(engine):
        world.clock.after(end_s, lambda: engine.finish(pull=engine.open_pull()))

    answer = waited_for(talon, finish_later)
    assert answer.get("output", answer).get("state") == "complete", (
        "the `state` in the stage's output is complete"
    )
    assert world.clock.seconds >= end_s, (
        "the second at which the stage returns is not before the job's end"
    )


@clause("disposition.pipeline-stage", promise="waiting-stage", harm="wording")
@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("status", ["blocked", "clarifying", "failed", "unknown"])
def test_waiting_stage_fails_naming_the_disposition(talon, status, code):
    """A stage launches a job with `wait` set. The engine prints a summary with this `status`, or
    none for `unknown`, and exits with this `code`."""

    def finish(engine):
        if status == "unknown":
            engine.exit(code)
        else:
            engine.finish(status, QUESTION if status == "blocked" else "", code=code)

    error = waited_for(talon, finish).get("error", f"{DISPATCH_SOURCE} succeeded")
    assert status in error, "the stage fails with an error that names the disposition"
    if status == "blocked":
        assert QUESTION in error, "the stage's error has the blocked job's question"
