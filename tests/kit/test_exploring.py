"""How `explore` invents stories, and how the target's coverage steers it."""

from collections import Counter
from typing import get_args

from talon_conformance._explore.guide import Guide
from talon_conformance._explore.search import Search
from talon_conformance._explore.stories import STEPS_PER_STORY, Stories
from talon_conformance._explore.triggers import StoriesWithTriggers
from talon_conformance._invariants.ci import CiState
from talon_conformance._scenario.steps import NAMES, engine


def told(guide, count):
    return [guide.next_story() for _ in range(count)]


def test_the_seed_decides_the_stories():
    assert told(Guide(Stories, 1), 5) == told(Guide(Stories, 1), 5) != told(Guide(Stories, 2), 5)


def test_a_few_stories_play_every_move_and_no_verb_crowds_them():
    stories = told(Guide(StoriesWithTriggers, 0), 12)
    assert {it.name for story in stories for it in story.plot} == StoriesWithTriggers.moves().keys()
    for story in stories:
        verbs = Counter(NAMES[type(step)][1] for step in story.steps)
        assert max(verbs.values()) <= STEPS_PER_STORY / 2


def test_no_value_comes_again_before_the_others_have_come():
    moves = [it for story in told(Guide(Stories, 0), 60) for it in story.plot]
    states = [it.arguments["ci"] for it in moves if it.name == "run_to_ci"]
    assert sorted(states[: len(get_args(CiState))]) == sorted(get_args(CiState))


def test_stories_gather_where_the_target_keeps_showing_new_code():
    def wedges(*, is_rewarded):
        guide, count = Guide(Stories, 0), 0
        for number in range(200):
            story = guide.next_story()
            own = sum(isinstance(step, engine.Wedge) for step in story.steps)
            guide.learn(story, {("code.py", number, n) for n in range(own * 10 * is_rewarded)})
            count += own
        return count

    assert wedges(is_rewarded=True) > 2 * wedges(is_rewarded=False)


def test_a_search_by_steps_is_the_same_with_any_number_of_workers(world):
    alone, shared = (Search(world.installation, steps=500, workers=n).run() for n in (1, 3))
    assert alone.verbs.total() == 500
    assert len(alone.branches) > 1000
    assert (alone.verbs, alone.faults) == (shared.verbs, shared.faults)
