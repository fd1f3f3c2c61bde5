"""The CI states and pull-request verbs of scenarios."""

from typing import get_args

import pytest

from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps import VERBS
from talon_conformance._scenario.steps.ci_states import GREEN, RED, CiState
from talon_simulator.events import CiChanged


def play(world, *steps):
    stage = Stage(world)
    for verb, keys in [("boot", {"mode": "autonomous"}), *steps, ("advance", {"by": "33m"})]:
        VERBS["do"][verb](**keys).perform(stage)
    assert stage.violations == []
    return [run.outcome for run in stage.actor.runs]


def waiting_on(state):
    return ("run", {"issue": 7}), ("finish", {"ci": state})


@pytest.mark.parametrize("name", get_args(CiState))
def test_the_world_and_the_reference_see_each_state_as_it_is_named(world, name):
    (outcome,) = play(world, *waiting_on(name))
    assert world.trace.of(CiChanged, pull=101)[-1].state == ("success" if name in GREEN else name)
    assert (outcome == "completed") == (name in GREEN)
    is_undecided = "checks_timeout" in outcome or "checks_unavailable" in outcome
    assert is_undecided == (name not in (*GREEN, *RED))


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
