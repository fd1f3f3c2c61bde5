"""What a job's final summary decides: its disposition and its pull request."""

import re
import signal

import pytest

from talon_conformance.operating import BATCH
from talon_conformance.suite._shared.jobs import COMPLETED, QUESTION, ended_with
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import ISSUE, REPO, need, text_of
from talon_simulator.engine.summary import HEADER, Outcome, summary
from talon_simulator.events import Requested

WHOLE_THEN_NOISE = COMPLETED + "Traceback (most recent call last):\n"
PULL = f"https://github.com/{REPO}/pull/31"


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
    job = ended_with(talon, output)
    assert job.disposition() == "unknown", "the wake's disposition is unknown"


@clause("disposition.unknown", promise="unreadable-summary")
def test_batch_with_a_word_that_no_summary_has(talon):
    """One issue of a batch is completed, and the other has an unheard-of status."""
    job = talon.batch()
    job.engine.print(summary(Outcome(1), Outcome(2, "postponed")))
    job.engine.exit()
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


@clause("disposition.pr-identity", promise="pr-from-summary")
@each(
    "output",
    {
        "another-repository": summary(Outcome(ISSUE, pr_url=PULL.replace(REPO, "other/thing"))),
        "another-issue": summary(Outcome(ISSUE + 1, pr_url=PULL)),
        "earlier-summary": summary(Outcome(ISSUE, pr_url=PULL)) + summary(Outcome(ISSUE)),
        "partial-summary": f"  #{ISSUE}: completed\n    PR: {PULL}\n",
        "in-a-question": summary(Outcome(ISSUE, "blocked", f"Is it this?\n    PR: {PULL}")),
        "two-of-them": summary(Outcome(ISSUE, pr_url=PULL)) + f"    PR: {PULL}2\n",
    },
)
@opinion("the README does not say that a summary names only one", only=["two-of-them"])
def test_operator_run_takes_no_pr_from_other_text(operator, output):
    """The log names a pull request, but not as the one of its final claim summary."""
    run = operator.launch()
    run.engine().print(output)
    run.engine().exit()
    run.reach("succeeded", "failed")
    result = need(run.detail, "result", "the run's page")
    assert "/pull/" not in text_of(result.get("pull_request")), (
        "the result's pull_request has no pull request's URL"
    )


@clause("disposition.pr-identity", promise="pr-from-summary")
def test_operators_batch_has_no_pr(operator):
    """A batch of one story prints what looks like a claim's summary."""
    run = operator.launch(BATCH)
    run.engine().print(summary(Outcome(ISSUE, pr_url=PULL)))
    run.engine().exit()
    run.reach("succeeded")
    assert PULL not in text_of(need(run.detail, "result", "the run's page")), (
        "the batch's result has no pull request's URL"
    )


@clause("disposition.pr-identity", promise="pr-from-summary")
@pytest.mark.parametrize("where", ["summary", "earlier-line"])
def test_operator_run_takes_its_pr_from_the_summary(operator, where):
    """An engine prints a pull request's URL early, and its summary has that URL or none."""
    run = operator.launch()
    pull = run.engine().open_pull()
    run.engine().print(f"    PR: {pull.url}\n")
    run.engine().finish(pull=pull if where == "summary" else None)
    run.reach("succeeded")
    named = need(need(run.detail, "result", "the run's page"), "pull_request", "the run's result")
    assert (pull.url in text_of(named)) == (where == "summary"), (
        f"the result has the URL only if the summary does: {named!r}"
    )
