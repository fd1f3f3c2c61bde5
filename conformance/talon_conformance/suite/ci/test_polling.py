"""How often CI is read, what that costs, and what may change between two reads."""

import pytest

from talon_conformance.suite._shared.ci import FAILED, GREEN
from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE
from talon_simulator.events import FaultFired, Requested

SECONDARY = "You have exceeded a secondary rate limit."


@clause("ci.moved-head")
@each(
    "old, new, verdict",
    {
        "old-passes-new-is-red": ("success", "failure", FAILED),
        "old-is-cancelled-new-passes": ("cancelled", "success", GREEN),
        "old-passes-new-has-none": ("success", None, "checks_unavailable"),
    },
)
def test_head_moves_while_ci_runs(gate, old, new, verdict):
    """The pull request gets a new commit while the old head's check is running."""
    running = gate.head.check("test", "in_progress")
    gate.at(20)
    head = gate.pull.push()
    running.conclude(old)
    if new:
        head.check("test", new)
    assert verdict in gate.verdict(), "the run's outcome follows the checks of the new head"
    assert verdict == GREEN or head.sha[:7] in gate.run.reason, (
        f"a failed run's reason names the new head, {head.sha[:7]}"
    )


@clause("ci.moved-head")
@each(
    "old, new, verdict",
    {"to-red": ("success", "failure", FAILED), "to-green": ("failure", "success", GREEN)},
)
def test_head_moves_between_two_reads_of_one_poll(gate, repo, world, old, new, verdict):
    """The pull request gets a new commit just before its check runs are read."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test", old)
    world.github.before("/check-runs", lambda: gate.pull.push().check("test", new))
    assert verdict in gate.verdict(), "the run's outcome follows the check of the new head"


@clause("ci.settling")
@pytest.mark.parametrize("seconds", [5, 40, 55])
@each("conclusion, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_ci_registers_after_a_bots_status(gate, seconds, conclusion, verdict):
    """A bot's status is green at once, and the real check appears within a minute."""
    gate.head.status("cla")
    gate.at(seconds)
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), "the run's outcome follows the check that appeared later"


@clause("ci.settling", harm="wrong-answer")
def test_lasts_five_minutes_at_most(gate):
    """The only check is green from the start, and nothing else appears."""
    gate.head.check("test")
    assert gate.verdict(by=5 * MINUTE + MARGIN) == GREEN, "the run completes within six minutes"


@clause("ci.settling")
def test_begins_anew_on_a_new_head(gate):
    """A bot's status is green on two heads in turn, and the second's check fails 50 s later."""
    gate.head.status("cla")
    gate.at(50)
    head = gate.pull.push()
    head.status("cla")
    gate.at(100)
    head.check("test", "failure")
    assert FAILED in gate.verdict(), "the run fails for the new head's red check"


@clause("ci.settling", harm="wrong-answer")
def test_is_cut_short_by_the_end_of_the_window(gate):
    """The first check appears, green, 40 s before the wait for CI ends."""
    gate.at(WINDOW - 40)
    gate.head.check("test")
    assert gate.verdict(by=WINDOW + 15) == GREEN, "the run completes by the end of the wait"


@clause("ci.transient")
@pytest.mark.parametrize("status", [502, None], ids=["502", "reset"])
@each(
    "read",
    {
        "pull": r"/pulls/",
        "check-runs": "/check-runs",
        "status": "/status",
        "branch": "/branches/main",
    },
)
def test_passing_failure_is_waited_out(gate, world, read, status):
    """One of the reads of CI twice meets a 502 or a reset connection, and then works."""
    gate.head.check("test")
    world.github.fail(read, status, body=b"<html>Unicorn!</html>", times=2)
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.transient")
@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("limit", ["retry-after", "primary", "message-only"])
@each("read", {"pull": r"/pulls/", "check-runs": "/check-runs"})
def test_delay_is_honoured(gate, world, read, limit, status):
    """GitHub rate-limits one read of CI. It gives the delay in a header, or else only its message
    says `rate limit`, which means a minute."""
    gate.head.check("test")
    reset = int(world.clock.now.timestamp()) + 10 * MINUTE
    headers, message = {
        "retry-after": ({"retry-after": "120"}, SECONDARY),
        "primary": (
            {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)},
            "API rate limit exceeded",
        ),
        "message-only": ({}, SECONDARY),
    }[limit]
    reset_at = world.clock.seconds + 10 * MINUTE - 1
    world.github.fail(read, status, headers=headers, message=message, times=1)
    assert gate.verdict() == GREEN, "the run completes after the rate limit"
    (refused,) = world.trace.of(FaultFired)
    allowed = {
        "retry-after": refused.at + 120,
        "primary": reset_at,
        "message-only": refused.at + 60,
    }
    assert [r.at for r in world.trace.of(Requested) if refused.at < r.at < allowed[limit]] == [], (
        "no request is made before the limit ends, which is after 60 s if GitHub names no time"
    )


@clause("ci.transient")
def test_delay_past_the_window_is_unreadable(gate, world):
    """GitHub rate-limits a read for two hours, which is longer than the wait for CI."""
    gate.head.check("test")
    limit = world.github.fail(
        "/check-runs", 403, headers={"retry-after": "7200"}, message=SECONDARY
    )
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"
    assert limit.fired == 1, "the rate-limited request is made only once"


@clause("ci.prompt")
@pytest.mark.parametrize("seconds", [1, 61, 20 * MINUTE + 1])
def test_failure_is_seen_within_half_a_minute(gate, seconds):
    """A check fails early or late in the wait for CI."""
    running = gate.head.check("test", "in_progress")
    gate.at(seconds)
    running.conclude("failure")
    assert "checks_failed" in gate.verdict(by=seconds + 30), "the run has failed 30 s later"


@clause("ci.quota")
@pytest.mark.parametrize("shards", [1, 150], ids=["one-page", "two-pages"])
def test_waiting_costs_little_quota(gate, repo, world, shards):
    """The token has 40 requests left, and CI stays the same until it passes after 29 minutes."""
    token = world.github.tokens[world.github.token]
    token.hourly_limit = token.used + 40
    repo.branch("main").protection = {"test": None}
    running = gate.head.check("test", "in_progress")
    for number in range(shards):
        gate.head.check(f"shard {number}")
    gate.go_to(WINDOW - MARGIN)
    running.conclude("success")
    assert gate.verdict() == "completed", "the run completes"
