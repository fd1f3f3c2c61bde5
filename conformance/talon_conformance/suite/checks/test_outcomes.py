"""How a run fails at its CI gate, and what its reason says."""

import re

import pytest

from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO

BAD_CONCLUSIONS = ["failure", "cancelled", "timed_out", "action_required", "stale"]


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize("conclusion", BAD_CONCLUSIONS)
def test_bad_conclusion_fails(gate, conclusion):
    """One of two check runs ends with one of several bad conclusions."""
    gate.head.check("lint")
    gate.head.check("test", conclusion)
    assert "checks_failed" in gate.verdict(), "the run fails for the bad conclusion"


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize("state", ["failure", "error"])
def test_bad_status_fails(gate, state):
    """A commit status is a failure or an error, beside a green check run."""
    gate.head.check("test")
    gate.head.status("deploy", state)
    assert "checks_failed" in gate.verdict(), "the run fails for the bad status"


@clause("checks.failed", promise="checks-failed")
@pytest.mark.parametrize(("older", "newer"), [("failure", "success"), ("success", "failure")])
@pytest.mark.parametrize("kind", ["check", "status"])
def test_newer_run_replaces_the_older(gate, world, kind, older, newer):
    """A check run or status is reported twice under one name, with opposite results."""
    report = getattr(gate.head, kind)
    report("test", older)
    world.advance(1)
    report("test", newer)
    assert ("completed" if newer == "success" else "checks_failed") in gate.verdict(), (
        "the run's outcome follows the newer report"
    )


@clause("checks.failed", promise="checks-failed")
def test_failure_beside_a_check_that_never_ends(gate):
    """One check fails while another never ends."""
    gate.head.check("soak", "in_progress")
    gate.head.check("test", "failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check"


@clause("checks.timeout", promise="checks-timeout")
@each(
    "pend",
    {
        "queued": lambda head: head.check("test", "queued"),
        "in-progress": lambda head: head.check("test", "in_progress"),
        "waiting": lambda head: head.check("test", "waiting"),
        "pending-status": lambda head: head.status("deploy", "pending"),
        "required-absent": lambda head: setattr(
            head.repository.branch("main"), "protection", {"gate": None}
        ),
    },
)
def test_undecided_at_the_end_of_the_window(gate, pend):
    """A check stays undecided, in one of several ways, for the whole wait for CI."""
    gate.head.check("lint")
    pend(gate.head)
    gate.at(WINDOW - MARGIN)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.timeout", promise="checks-timeout")
def test_green_just_before_the_end_passes(gate):
    """The only check passes a minute before the wait for CI ends."""
    slow = gate.head.check("test", "in_progress")
    gate.at(WINDOW - MARGIN)
    slow.conclude("success")
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.timeout", promise="checks-timeout")
def test_early_outage_does_not_name_the_timeout(gate, world):
    """One read of the check runs fails, and then a check runs for the whole window."""
    gate.head.check("test", "in_progress")
    world.github.fail("/check-runs", 502, times=1)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.timeout", promise="checks-timeout")
def test_pending_status_alone_is_a_timeout(gate):
    """The head has no check run, and one commit status that stays pending."""
    gate.head.status("ci/jenkins", "pending")
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.unavailable", promise="checks-unavailable")
def test_nothing_by_the_end_of_the_window(gate):
    """No check and no status is reported during the whole wait for CI."""
    gate.at(WINDOW - MARGIN)
    assert "checks_unavailable" in gate.verdict(), "the run fails for want of any check"


@clause("checks.unavailable", promise="checks-unavailable")
@pytest.mark.parametrize(
    ("seconds", "state", "verdict"),
    [
        (20, "success", "completed"),
        (20, "failure", "checks_failed"),
        (WINDOW - MARGIN, "success", "completed"),
        (WINDOW - MARGIN, "in_progress", "checks_timeout"),
    ],
)
def test_late_check_is_judged(gate, seconds, state, verdict):
    """The first check appears early or late in the wait for CI, green, red or unfinished."""
    gate.at(seconds)
    gate.head.check("test", state)
    assert verdict in gate.verdict(), "the run's outcome follows the late check"


def assert_names(verdict, *facts):
    for fact in facts:
        assert fact in verdict, "the run's outcome gives each fact of the failure"


@clause("checks.evidence", promise="evidence")
def test_failure_names_the_commit_and_each_check(gate):
    """A run fails on a green check, a timed-out check and a status in error."""
    gate.head.check("lint", "success")
    gate.head.check("unit (3.11)", "timed_out")
    gate.head.status("deploy/preview", "error")
    facts = ["lint", "success", "unit (3.11)", "timed_out", "deploy/preview", "error"]
    assert_names(gate.verdict(), "checks_failed", REPO, gate.head.sha[:7], *facts)


@clause("checks.evidence", promise="evidence")
def test_timeout_names_what_was_required(gate, repo):
    """A run times out on a required check that is absent and another that never ends."""
    repo.branch("main").protection = {"security-review": None}
    gate.head.check("soak", "in_progress")
    facts = ["security-review", "required", "soak", "in_progress"]
    assert_names(gate.verdict(), "checks_timeout", REPO, gate.head.sha[:7], *facts)


@clause("checks.evidence", promise="evidence")
@each(
    "stage, code",
    {
        "failed": (lambda gate: gate.head.check("test", "failure"), "checks_failed"),
        "timeout": (lambda gate: gate.head.check("test", "queued"), "checks_timeout"),
        "unavailable": (lambda gate: None, "checks_unavailable"),
        "unreadable": (lambda gate: gate.world.github.fail("/status", 403), "checks_unreadable"),
    },
)
def test_reason_has_one_code_as_a_whole_word(gate, stage, code):
    """A run fails its wait for CI in one of the four ways."""
    stage(gate)
    assert set(re.findall(r"\w*checks_(?:failed|timeout|un)\w*", gate.verdict())) == {code}, (
        "the failure codes in the run's outcome are just the one that applies"
    )


@clause("checks.evidence", promise="evidence")
def test_failure_among_many_is_named(gate):
    """One of 120 check runs times out, and the rest pass."""
    for number in range(120):
        gate.head.check(f"shard {number:03}", "timed_out" if number == 60 else "success")
    assert_names(gate.verdict(), "checks_failed", "shard 060", "timed_out")


@clause("checks.evidence", promise="evidence")
def test_failure_tells_required_from_optional(pipeline, repo):
    """Two runs fail on the same checks, of which the green one is required only in the second."""

    def reason(issue, *required):
        repo.branch("main").protection = dict.fromkeys(required)
        run, pull = pipeline.run_to_pull(issue=issue)
        pull.head.check("lint")
        pull.head.check("test", "failure")
        assert "checks_failed" in run.end(), "the run fails for its red required check"
        return re.sub(r"\w*\d\w*", "0", run.reason)

    assert reason(7, "test") != reason(8, "test", "lint"), (
        "the two runs' reasons, numbers aside, differ with what is required"
    )


@clause("checks.evidence", promise="evidence")
def test_unavailable_names_the_commit(gate):
    """A run fails because no check ever appears."""
    assert_names(gate.verdict(), "checks_unavailable", REPO, gate.head.sha[:7])


@clause("checks.evidence", promise="evidence")
@pytest.mark.parametrize(("read", "status"), [("check-runs", 403), ("status", 401)])
def test_unreadable_names_the_status_and_path(gate, world, read, status):
    """A run fails because GitHub refuses its read of check runs or of statuses."""
    world.github.fail(f"/{read}", status)
    path = f"/repos/{REPO}/commits/{gate.head.sha}/{read}"
    assert_names(gate.verdict(), "checks_unreadable", str(status), path)
