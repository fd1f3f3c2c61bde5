"""GitHub refuses or garbles a read of CI."""

import json

import pytest

from talon_conformance.suite.gate import MARGIN, Gate
from talon_conformance.suite.staging import clause, each, opinion
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import ALL_PERMISSIONS

READS = {"pull": r"/pulls/\d+", "check-runs": "/check-runs", "statuses": r"/status(es)?\b"}
OF_THE_PULL = (
    "The README gives this code to the reads of a head's checks, and names none for the read of "
    "the pull request. That the run fails is promised, and another case checks it."
)


@clause("checks.unreadable", promise="checks-unreadable")
def test_no_token(gate, pipeline):
    """The agent restarts without a GitHub token just before a run reads CI."""
    gate.head.check("test")
    del pipeline.agent.environment["GITHUB_TOKEN"]
    pipeline.boot()
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-401", "pull-403", "pull-404"])
@pytest.mark.parametrize("status", [401, 403, 404])
@each("read", READS)
def test_refused_read_is_final_at_once(gate, world, read, status):
    """GitHub answers one of the reads of CI with 401, 403 or 404."""
    gate.head.check("test")
    world.github.fail(read, status)
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-html", "pull-other-shape"])
@each("body", {"html": b"<html>Unicorn!</html>", "other-shape": b'{"surprise": true}'})
@each("read", READS)
def test_uninterpretable_answer_is_final_at_once(gate, world, read, body):
    """GitHub answers one of the reads of CI with 200 and HTML, or JSON of another shape."""
    gate.head.check("test")
    world.github.fail(read, 200, body=body)
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
@opinion(OF_THE_PULL, only=["pull-503"])
@each(
    "read, status",
    {
        "pull-503": (READS["pull"], 503),
        "check-runs-500": (READS["check-runs"], 500),
        "statuses-reset": (READS["statuses"], None),
    },
)
def test_request_that_keeps_failing(gate, world, read, status):
    """One of the reads of CI always meets a server error or a reset connection."""
    gate.head.check("test")
    world.github.fail(read, status)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.unreadable", promise="checks-unreadable")
@each(
    "status, body",
    {
        **{str(status): (status, b"{}") for status in (401, 404, 503)},
        "html": (200, b"<html>Unicorn!</html>"),
        "other-shape": (200, b'{"surprise": true}'),
    },
)
def test_unreadable_pull_request_fails_the_run(gate, world, status, body):
    """CI is green, but GitHub refuses or garbles every read of the pull request."""
    gate.head.check("test")
    world.github.fail(READS["pull"], status, body=body)
    assert gate.verdict().partition(":")[0] == "failed", "the run fails, with any reason code"


@clause("checks.unreadable", promise="checks-unreadable")
@pytest.mark.parametrize("state", ["success", "failure"])
def test_half_a_snapshot_is_not_judged(gate, world, state):
    """GitHub serves the first page of 150 check runs and refuses the second."""
    for number in range(150):
        gate.head.check(f"shard {number}", state)
    world.github.fail(r"/check-runs.*[?&]page=2", 403)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.unreadable", promise="checks-unreadable")
@pytest.mark.parametrize("why", ["no-token", "pull-refused"])
def test_run_that_cannot_learn_its_head_fails_at_once(gate, pipeline, world, why):
    """CI is green, but the pull request cannot be read."""
    gate.head.check("test")
    if why == "no-token":
        del pipeline.agent.environment["GITHUB_TOKEN"]
        pipeline.boot()
    else:
        world.github.fail(r"/pulls/\d+", 403)
    assert gate.verdict(by=MARGIN).partition(":")[0] == "failed", "the run fails within a minute"


@clause("checks.unreadable", promise="checks-unreadable")
def test_outage_that_begins_while_a_check_runs(gate, world):
    """GitHub answers at first, and then fails until the window ends."""
    gate.head.check("test", "in_progress")
    gate.at(2 * MINUTE)
    world.github.fail("/check-runs", 503)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"
    assert "503" in gate.run.reason, "the run's reason gives GitHub's HTTP status"


@clause("checks.unreadable", promise="checks-unreadable")
def test_half_of_the_statuses_is_not_judged(gate, world):
    """Every status is green, and their second page is refused."""
    for number in range(150):
        gate.head.status(f"shard {number}")
    world.github.fail(r"/status(es)?\b.*[?&]page=2", 403)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.unreadable", promise="checks-unreadable")
@each(
    "read, key, item",
    {
        "run-without-a-name": ("/check-runs", "check_runs", {"id": 1, "conclusion": "success"}),
        "run-is-a-number": ("/check-runs", "check_runs", 7),
        "status-without-a-context": (r"/status\b", "statuses", {"id": 1, "state": "success"}),
    },
)
def test_item_that_cannot_be_interpreted(gate, world, read, key, item):
    """The page is well formed, and the one item on it is not."""
    gate.head.check("test")
    gate.head.status("deploy")
    world.github.fail(read, 200, body=json.dumps({"total_count": 1, key: [item]}).encode())
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.unreadable", promise="checks-unreadable")
def test_token_expires_during_the_wait(gate, world):
    """The token in the agent's environment expires five minutes into the wait for CI."""
    gate.head.check("test", "in_progress")
    gate.at(5 * MINUTE)
    world.github.tokens[world.github.token].expires_at = world.clock.now
    assert "checks_unreadable" in gate.verdict(by=5 * MINUTE + MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.private-repository", promise="private-checks")
@pytest.mark.parametrize("lacking", ["checks", "statuses"])
@pytest.mark.parametrize("visibility", ["private", "public"])
def test_token_without_the_permission(gate, repo, world, visibility, lacking):
    """The token may not read checks, or statuses, of a private or a public repository."""
    repo.private = visibility == "private"
    world.github.tokens[world.github.token].permissions = ALL_PERMISSIONS - {lacking}
    gate.head.check("test")
    assert ("checks_unreadable" if repo.private else "completed") in gate.verdict(), (
        "the run fails as unreadable if the repository is private, and else completes"
    )


@clause("checks.private-repository", promise="private-checks")
def test_token_with_the_permissions(gate, repo):
    """The repository is private, the token has every permission, and the check passes."""
    repo.private = True
    gate.head.check("test")
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.private-repository")
@opinion("the README names only GITHUB_TOKEN")
@pytest.mark.parametrize("variable", ["GH_TOKEN", "GITHUB_PAT"])
def test_token_under_another_name(cold, repo, variable):
    """The agent's only token is not in GITHUB_TOKEN."""
    repo.private = True
    cold.agent.environment[variable] = cold.agent.environment.pop("GITHUB_TOKEN")
    gate = Gate(cold.boot("autonomous"))
    gate.head.check("test")
    assert gate.verdict() == "completed", "the run completes"
