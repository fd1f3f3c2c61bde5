"""How often CI is read, what that costs, and a token that ends meanwhile."""

import pytest

from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause
from talon_simulator.clock import MINUTE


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


@clause("checks.unreadable", promise="checks-unreadable")
def test_token_expires_during_the_wait(gate, world):
    """The token in the agent's environment expires five minutes into the wait for CI."""
    gate.head.check("test", "in_progress")
    gate.at(5 * MINUTE)
    world.github.tokens[world.github.token].expires_at = world.clock.now
    assert "checks_unreadable" in gate.verdict(by=5 * MINUTE + MARGIN), (
        "the run fails as unreadable within a minute"
    )
