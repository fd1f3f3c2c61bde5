"""How `explore` invents stories, and how the target's coverage steers it."""

from collections import Counter
from typing import get_args

import pytest

from talon_conformance._explore.guide import Guide
from talon_conformance._explore.player import play
from talon_conformance._explore.search import Search
from talon_conformance._scenario.steps import VERBS, engine, github
from talon_conformance._scenario.steps.base import ANY_STEP
from talon_conformance._scenario.steps.ci_states import CiState


def told(guide, count):
    return [[step for move in guide.next_story() for step in move] for _ in range(count)]


def test_the_seed_decides_the_stories():
    assert told(Guide(1), 5) == told(Guide(1), 5) != told(Guide(2), 5)


@pytest.mark.parametrize("kind", VERBS["do"].values(), ids=VERBS["do"])
def test_all_that_a_step_declares_for_explore_is_valid(kind):
    assert {*" ".join(kind.followed_by).split()} <= {ANY_STEP, *VERBS["do"]}
    first = {key: values[0] for key, values in kind.draws().items()}
    for key, values in kind.draws().items() if kind.weight else ():
        assert [getattr(kind(**first | {key: it}), key) for it in values] == list(values)


@pytest.mark.parametrize("extension", [None, "triggers"])
def test_a_few_stories_play_every_verb_with_a_weight_and_none_crowds_them(extension):
    stories = told(Guide(0, extension), 12)
    played = {type(step) for story in stories for step in story}
    offered = {it for it in VERBS["do"].values() if it.extension in (None, extension)}
    assert {it for it in offered if it.weight} <= played <= offered
    for story in stories:
        assert max(Counter(step.verb for step in story).values()) <= len(story) / 2


def test_no_value_comes_again_before_the_others_have_come():
    steps = [step for story in told(Guide(0), 60) for step in story]
    states = [it.ci for it in steps if isinstance(it, engine.Finish)]
    assert sorted(states[: len(get_args(CiState))]) == sorted(get_args(CiState))


def test_a_step_gets_what_it_needs_first(world):
    harvest = play([github.ChangeCi(repo="acme/sail", issue=2, state="failure")], 9, world, bool)
    assert list(harvest.verbs) == ["boot", "add-repository", "run", "finish", "ci"]


def test_stories_gather_where_the_target_keeps_showing_new_code():
    def wedges(seed, *, is_rewarded):
        guide, count = Guide(seed), 0
        for number in range(200):
            story = guide.next_story()
            own = sum(isinstance(move[0], engine.Wedge) for move in story)
            guide.learn(story, {1000 * number + n for n in range(own * 10 * is_rewarded)})
            count += own
        return count

    # Over several seeds, since one alone gives anything from under 2 to over 3 times as many.
    steered, plain = (sum(wedges(seed, is_rewarded=it) for seed in range(4)) for it in (1, 0))
    assert steered > 2 * plain


def test_a_search_by_steps_is_the_same_with_any_number_of_workers(world):
    alone, shared = (Search(world.installation, steps=500, workers=n).run() for n in (1, 3))
    assert alone.verbs.total() == 500
    assert len(alone.branches) > 1000
    assert (alone.verbs, alone.faults) == (shared.verbs, shared.faults)
