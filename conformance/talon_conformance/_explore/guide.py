"""Invents stories from what each step declares, steered by what earlier ones made the target run.

A fresh story is dealt from shuffled decks, so that every step and value comes soon. A story that
ran new branches is kept, and later ones vary it for as long as those branches stay rare.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from typing import Any

from talon_conformance._explore.player import Branch
from talon_conformance._scenario.steps import VERBS
from talon_conformance._scenario.steps.base import ANY_STEP, Step

STEPS_PER_STORY = 32
"""Their preconditions bring that to about 40."""
_SHARE_OF_FRESH_STORIES = 0.5
_MOST_BORROWED_MOVES = 6
_CHANCE_OF_ANOTHER_VALUE = 0.3
_SUBJECT_KEYS = {"agent", "repo", "issue", "name", "table", "key"}

Move = list[Step]
"""A step that was drawn, and those that follow from it."""
Story = list[Move]


class Guide:
    def __init__(self, seed: int, extension: str | None = None) -> None:
        kinds = [it for _, it in sorted(VERBS["do"].items()) if it.extension in (None, extension)]
        self._kinds = [kind for kind in kinds for _ in range(kind.weight)]
        self._random = random.Random(seed)
        self._decks: dict[tuple[str, ...], list[Any]] = {}
        self._runs: Counter[Branch] = Counter()
        """By how many stories each branch was run."""
        self._kept: list[tuple[Story, list[Branch]]] = []
        """Each story with the branches that it was the first to run."""

    def next_story(self) -> Story:
        is_fresh = not self._kept or self._random.random() < _SHARE_OF_FRESH_STORIES
        moves = iter(self._fresh_move, None) if is_fresh else self._varied_moves()
        story: Story = []
        while sum(map(len, story)) < STEPS_PER_STORY:
            story.append(next(moves))
        return story

    def learn(self, story: Story, branches: Set[Branch]) -> None:
        if new := [it for it in branches if it not in self._runs]:
            self._kept.append((story, new))
        self._runs.update(branches)

    def _fresh_move(self) -> Move:
        kind: type[Step] = self._deal(self._kinds)
        move = [first := kind(**self._values(kind))]
        subject = first.model_dump(include=_SUBJECT_KEYS, exclude_defaults=True)
        for verb in self._deal(kind.followed_by, kind.verb).split():
            if verb == ANY_STEP:
                move += self._fresh_move()
                continue
            later = VERBS["do"][verb]
            drawn = {} if later is kind else self._values(later)
            own = {key: it for key, it in drawn.items() if key not in ("agent", "repo")}
            move.append(
                later(**own | {k: v for k, v in subject.items() if k in later.model_fields})
            )
        return move

    def _values(self, kind: type[Step]) -> dict[str, Any]:
        return {key: self._deal(values, kind.verb, key) for key, values in kind.draws().items()}

    def _varied_moves(self) -> Iterator[Move]:
        """Stretches of promising stories, with a fresh move after each."""
        stories = [story for story, _ in self._kept]
        promise = [self._promise(branches) for _, branches in self._kept]
        while True:
            (story,) = self._random.choices(stories, promise)
            start = self._random.randrange(len(story))
            for move in story[start : start + _MOST_BORROWED_MOVES]:
                yield list(map(self._varied, move))
            yield self._fresh_move()

    def _promise(self, branches: list[Branch]) -> float:
        # Sorted, since a sum of floats depends on their order.
        return sum(sorted(self._runs[it] ** -2 for it in branches))

    def _varied(self, step: Step) -> Step:
        other = {
            key: self._random.choice(values)
            for key, values in step.draws().items()
            if key in step.model_fields_set - _SUBJECT_KEYS
            if self._random.random() < _CHANCE_OF_ANOTHER_VALUE
        }
        return step.model_copy(update=other)

    def _deal(self, values: Sequence[Any], *deck: str) -> Any:
        if not self._decks.get(deck):
            self._decks[deck] = self._random.sample(values, len(values))
        return self._decks[deck].pop()
