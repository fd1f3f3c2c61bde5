"""The CI states and pull-request verbs of scenarios, and the invariant that reads them."""

import pytest

from talon_conformance._invariants import ci, invariants
from talon_conformance._invariants.marks import CiChanged, PullChanged, PullOpened, RunStarted
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps import VERBS
from talon_simulator.events import StageLeft

TWO_RUNS = [
    RunStarted(run_id="first", issue=7, pid=1),
    PullOpened(pull=101, pid=1),
    CiChanged(issue=7, pull=101, state="failure"),
    RunStarted(run_id="second", issue=7, pid=2),
    PullOpened(pull=102, pid=2),
    CiChanged(issue=7, pull=102, state="success"),
]


def broken_by_passing(run_id, *later):
    invariant = invariants.GreenIsTrue()
    assert not any(invariant.see(event) for event in [*TWO_RUNS, *later])
    found = invariant.see(StageLeft(agent="a", run_id=run_id, stage="verify_ci", error=None))
    return found and found.clause


def test_each_run_is_held_to_its_own_pull_request():
    assert (broken_by_passing("first"), broken_by_passing("second")) == ("checks.failed", None)


def test_run_cannot_borrow_the_green_of_an_earlier_one():
    for pid in (3, None):
        third = RunStarted(run_id="third", issue=7, pid=pid)
        assert broken_by_passing("third", third) == "run.job-not-complete"


def test_closed_pull_request_is_not_green_until_it_is_reopened():
    close, reopen = (PullChanged(pull=102, action=action) for action in ("close", "reopen"))
    assert broken_by_passing("second", close) == "ci.closed"
    assert broken_by_passing("second", close, reopen) is None


def play(world, *steps):
    stage = Stage(world)
    for verb, keys in [("boot", {"mode": "autonomous"}), *steps, ("advance", {"by": "33m"})]:
        stage.perform(VERBS["do"][verb](**keys))
    assert stage.violations == []
    return [run.outcome for run in stage.actor.runs]


def waiting_on(state):
    return ("run", {"issue": 7}), ("finish", {"ci": state})


@pytest.mark.parametrize("name", ci.STATES)
def test_reference_sees_each_state_as_it_is_described(world, name):
    (outcome,), state = play(world, *waiting_on(name)), ci.STATES[name]
    assert (outcome == "completed") == state.is_green
    assert ("checks_timeout" in outcome or "checks_unavailable" in outcome) == state.is_undecided


@pytest.mark.parametrize(
    ("state", "actions", "outcome"),
    [
        ("success", ["close"], "pr_closed"),
        ("success", ["close", "reopen"], "completed"),
        ("success", ["merge", "reopen", "close"], "completed"),
        ("failure", ["merge"], "checks_failed"),
        ("draft-skipped", ["ready"], "completed"),
        ("behind", ["merge"], "completed"),
    ],
)
def test_pull_verb(world, state, actions, outcome):
    steps = [("pull", {"issue": 7, "action": it, "delete_branch": True}) for it in actions]
    assert outcome in play(world, *waiting_on(state), *steps)[0]


def test_push_to_one_of_two_pull_requests_of_an_issue(world):
    waiting = [*waiting_on("in_progress"), ("advance", {"by": "2m"})]
    first, second = play(
        world, *waiting, *waiting, ("ci", {"issue": 7, "nth": 2, "state": "success"})
    )
    assert ("checks_timeout" in first, second) == (True, "completed")


def test_renewed_token_counts_from_the_next_boot(world):
    expired = [("expire-token", {}), ("renew-token", {}), *waiting_on("success")]
    renewed = [("advance", {"by": "2m"}), ("boot", {}), *waiting_on("success")]
    first, second = play(world, *expired, *renewed)
    assert ("401" in first, second) == (True, "completed")
