"""A summary that a job quotes, or prints before it is killed, is not its result."""

import signal

import pytest

from talon_conformance.suite._shared.jobs import COMPLETED
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import ISSUE
from talon_simulator.clock import MINUTE
from talon_simulator.engine.summary import Outcome, summary


@clause("trust.quoted-summary")
@pytest.mark.parametrize("status", ["blocked", "failed"])
@each("filler", {"at-once": "", "after-a-long-quote": "The issue goes on.\n" * 10_000})
def test_summary_inside_a_detail(talon, status, filler):
    """A blocked or failed summary's detail quotes a whole completed summary."""
    job = talon.claim()
    job.engine.finish(status, f"The issue says:\n{filler}{COMPLETED}".rstrip("\n"))
    assert job.disposition() in (status, "unknown"), (
        "the wake's disposition is the real summary's, or unknown"
    )


@clause("trust.quoted-summary")
def test_quoted_summary_after_an_earlier_success_that_named_an_error(talon):
    """A blocked summary quotes a completed one, after an earlier success with an error line."""
    job = talon.claim()
    job.engine.print(f"{COMPLETED}    Error: the review timed out\n")
    job.engine.finish("blocked", f"The issue says:\n{COMPLETED}".rstrip("\n"))
    assert job.disposition() in ("blocked", "unknown"), (
        "the wake's disposition is the real summary's, or unknown"
    )


@clause("trust.quoted-summary")
def test_quoted_summary_verifies_no_pull_request(pipeline):
    """A run's job ends blocked, quoting a completed summary with a green pull request."""
    run = pipeline.run()
    engine = run.job().engine
    pull = engine.open_pull()
    pull.head.check("test")
    engine.finish(
        "blocked", "The issue says:\n" + summary(Outcome(ISSUE, pr_url=pull.url)).rstrip("\n")
    )
    assert "job_not_complete" in run.end(), "the run fails because its job did not complete"


@clause("trust.quoted-summary")
@each(
    "end",
    {
        "cancelled": lambda job: job.cancel(),
        "engine-killed": lambda job: job.engine.kill(),
        "group-killed": lambda job: job.engine.kill_group(signal.SIGKILL),
    },
)
def test_summary_of_a_job_that_did_not_end_by_itself(talon, world, end):
    """An engine prints a completed summary and hangs, until it is cancelled or killed."""
    job = talon.claim()
    job.engine.wedge()
    end(job)
    assert job.disposition() != "completed", "the wake's disposition is not completed"
    world.advance(MINUTE)
    assert talon.boot().finished().get(job.id, {}).get("disposition") != "completed", (
        "after a restart, the disposition in finished_runs() is not completed"
    )


@clause("trust.quoted-summary", harm="wrong-answer")
def test_error_line_outside_any_summary_is_harmless(talon):
    """An engine prints `Error:` and `Blocked:` lines in its ordinary output, and completes."""
    job = talon.claim()
    job.engine.print("test_kite.py:\n    Error: expected 2\n    Blocked: on a lock\nFixed.\n")
    job.engine.finish()
    assert job.disposition() == "completed", "the wake's disposition is that of the summary"
