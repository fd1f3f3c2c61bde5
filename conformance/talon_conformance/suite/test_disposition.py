import signal

import pytest

from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import DISPATCH_SOURCE, ISSUE, REPO, text_of
from talon_simulator.engine.summary import HEADER, Outcome, summary
from talon_simulator.events import Requested

QUESTION = "Metres or feet?"
COMPLETED = summary(Outcome(ISSUE))
WHOLE_THEN_NOISE = COMPLETED + "Traceback (most recent call last):\n"


def ended_with(talon, output, code=0):
    job = talon.claim()
    job.engine.print(output)
    job.engine.exit(code)
    return job


@clause("disposition.from-summary", promise="disposition")
@pytest.mark.parametrize("code", [0, 1, 2])
@pytest.mark.parametrize("disposition", ["completed", "clarifying", "blocked", "failed", "unknown"])
def test_summary_decides_whatever_the_exit_code(talon, disposition, code):
    """An engine prints a summary with each status, or none, and exits with 0, 1 or 2."""
    output = "No summary.\n" if disposition == "unknown" else summary(Outcome(ISSUE, disposition))
    assert ended_with(talon, output, code).disposition() == disposition, (
        "the wake's disposition follows the summary, not the exit code"
    )


@clause("disposition.from-summary", promise="disposition")
@pytest.mark.parametrize(
    ("first", "last"),
    [("completed", "failed"), ("failed", "completed"), ("clarifying", "blocked")],
)
def test_last_summary_decides(talon, first, last):
    """An engine prints two summaries with different statuses."""
    output = summary(Outcome(ISSUE, first)) + "Retrying.\n" + summary(Outcome(ISSUE, last))
    assert ended_with(talon, output).disposition() == last, (
        "the wake's disposition is that of the last summary"
    )


@clause("disposition.from-summary", promise="disposition")
@each(
    "before",
    {
        "megabyte": "12:00:00 INFO talon: editing\n" * 40_000,
        "not-utf-8": "\udcff\udcfe binary \udc80\n",
        "status-words": f"  #{ISSUE}: failed\nBlocked: by nothing\n",
    },
)
def test_earlier_output_is_free_form(talon, before):
    """An engine prints huge, binary or misleading output before a completed summary."""
    assert ended_with(talon, before + COMPLETED).disposition() == "completed", (
        "the wake's disposition is that of the summary"
    )


@clause("disposition.from-summary", promise="disposition")
def test_job_that_ended_while_the_agent_was_down(talon):
    """A job ends blocked while the agent is down."""
    job = talon.claim()
    talon.agent.crash()
    job.engine.finish("blocked", QUESTION)
    talon.boot()
    assert job.disposition() == "blocked", "the wake's disposition is that of the summary"


@clause("disposition.from-summary", promise="disposition")
def test_each_job_has_its_own(talon):
    """Three jobs end with three different statuses."""
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    for job, status in zip(jobs, ["failed", "completed", "blocked"], strict=True):
        job.engine.finish(status)
    assert [job.disposition() for job in jobs] == ["failed", "completed", "blocked"], (
        "each job's wake has the disposition of its own summary"
    )


@clause("disposition.from-summary")
@opinion("the README does not say how a batch's issues make one disposition")
@pytest.mark.parametrize(
    ("statuses", "worst"),
    [
        ("completed+completed", "completed"),
        ("completed+clarifying", "clarifying"),
        ("blocked+clarifying", "blocked"),
        ("failed+blocked+completed", "failed"),
    ],
)
def test_batch_takes_its_worst_issue(talon, statuses, worst):
    """A batch's summary lists several issues, whose statuses vary."""
    job = talon.batch()
    job.engine.print(summary(*(Outcome(n, s) for n, s in enumerate(statuses.split("+"), 1))))
    job.engine.exit()
    assert job.disposition() == worst, "the wake's disposition is that of the batch's worst issue"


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


@clause("disposition.unknown", promise="unreadable-summary")
@each(
    "output",
    {
        "empty-log": "",
        "header-only": HEADER,
        "cut-after-totals": COMPLETED[: COMPLETED.index("  #")],
        "cut-in-the-status": COMPLETED[: COMPLETED.index("leted\n")],
        "no-header": COMPLETED.removeprefix(HEADER),
        "no-issues": summary(),
        "total-disagrees": COMPLETED.replace("Total: 1", "Total: 2"),
        "count-disagrees": COMPLETED.replace(
            "Completed: 1 | Blocked: 0", "Completed: 0 | Blocked: 1"
        ),
        "foreign-issue": summary(Outcome(ISSUE + 1)),
        "foreign-issue-too": summary(Outcome(ISSUE), Outcome(ISSUE + 1)),
        "other-word": COMPLETED.replace(": completed", ": done"),
        "traceback-after": WHOLE_THEN_NOISE,
        "noise-then-another-issue": COMPLETED + f"Closing.\n  #{ISSUE}: failed\n",
        "whole-then-cut": COMPLETED + HEADER + "Total: 1 | Comp",
    },
)
def test_unreadable_summary_is_unknown(talon, output):
    """One job completes, and another exits 0 with a summary flawed in one of several ways."""
    control = talon.claim(ISSUE + 2)
    control.engine.finish()
    job = ended_with(talon, output)
    allowed = ["unknown", "completed"] if output == WHOLE_THEN_NOISE else ["unknown"]
    assert control.disposition() == "completed", "the sound summary's disposition is completed"
    assert job.disposition() in allowed, "the flawed summary's disposition is unknown"


@clause("disposition.unknown", promise="unreadable-summary")
@each(
    "kill",
    {
        "engine": lambda engine: engine.kill(),
        "group": lambda engine: engine.kill_group(signal.SIGKILL),
    },
)
def test_killed_before_its_summary_is_unknown(talon, kill):
    """An engine, or its whole process group, is killed before it prints a summary."""
    job = talon.claim()
    job.engine.print("Claiming issue #7 in acme/kite...\n")
    kill(job.engine)
    assert job.disposition() == "unknown", "the wake's disposition is unknown"


def pulls_read(world):
    paths = (request.path for request in world.trace.of(Requested))
    return {int(path.rpartition("/")[2]) for path in paths if "/pulls/" in path}


@clause("disposition.pr-identity", promise="pr-from-summary")
def test_final_summary_beats_an_earlier_url(pipeline, world):
    """A run's engine prints another pull request's URL before the summary with its own."""
    decoy = world.github.repository(REPO).open_pull("older")
    run = pipeline.run()
    engine = run.job().engine
    engine.print(f"See also {decoy.url}\n")
    pull = engine.open_pull()
    pull.head.check("test")
    engine.finish(pull=pull)
    assert run.end() == "completed", "the run completes"
    assert pulls_read(world) == {pull.number}, (
        "the pull request numbers read from GitHub are just the summary's"
    )


@clause("disposition.pr-identity", promise="pr-from-summary")
@each(
    "output",
    {
        "url-in-the-log": lambda url: f"Related: {url}\n{COMPLETED}",
        "url-in-an-earlier-summary": lambda url: summary(Outcome(ISSUE, pr_url=url)) + COMPLETED,
        "url-of-another-repository": lambda url: summary(
            Outcome(ISSUE, pr_url=url.replace(REPO, "other/thing"))
        ),
        "url-in-a-partial-summary": lambda url: f"{HEADER}  #{ISSUE}: completed\n    PR: {url}\n",
    },
)
def test_url_elsewhere_is_not_the_jobs_pr(pipeline, world, output):
    """A run's engine prints a green pull request's URL, but not as its final summary's own."""
    decoy = world.github.repository(REPO).open_pull("unrelated")
    decoy.head.check("test")
    run = pipeline.run()
    engine = run.job().engine
    engine.print(output(decoy.url))
    engine.exit()
    assert run.end().partition(":")[0] == "failed", "the run fails"
    assert pulls_read(world) == set(), "no pull request is read from GitHub"


def waiting_stage(talon, finish):
    talon.world.engine.on_start = finish
    return talon.stage(issue=ISSUE, wait=True)


@clause("disposition.pipeline-stage", promise="waiting-stage", harm="wrong-answer")
def test_waiting_stage_completes_with_its_run(talon, world):
    """A stage launches a job with `wait` set, and the job completes over ten minutes later."""
    # Off the minute: at the very instant of the host's poll, either could come first.
    end_s = 630

    def finish_later(engine):
        world.clock.after(end_s, lambda: engine.finish(pull=engine.open_pull()))

    answer = waiting_stage(talon, finish_later)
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

    error = waiting_stage(talon, finish).get("error", f"{DISPATCH_SOURCE} succeeded")
    assert status in error, "the stage fails with an error that names the disposition"
    if status == "blocked":
        assert QUESTION in error, "the stage's error has the blocked job's question"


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
