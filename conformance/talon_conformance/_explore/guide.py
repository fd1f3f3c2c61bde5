"""Chooses each story by what the earlier ones made the target run.

A fresh plot is dealt from shuffled decks, so that every move and value comes soon. A plot that ran
new branches is kept, and later ones vary it for as long as those branches stay rare.
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from typing import Any

from talon_conformance._explore.moves import Move, Story, Teller
from talon_conformance._explore.player import Branch
from talon_conformance._explore.stories import STEPS_PER_STORY

_SHARE_OF_FRESH_PLOTS = 0.5
_LONGEST_BORROWING = 6
_CHANCE_OF_ANOTHER_VALUE = 0.3


class Guide:
    def __init__(self, kind: type[Teller], seed: int) -> None:
        self._kind = kind
        self._random = random.Random(seed)
        self._decks: dict[tuple[str, ...], list[Any]] = {}
        self._runs: Counter[Branch] = Counter()
        """By how many stories each branch was run."""
        self._kept: list[tuple[list[Move], list[Branch]]] = []
        """Each plot with the branches that it was the first to run."""

    def next_story(self) -> Story:
        is_fresh = not self._kept or self._random.random() < _SHARE_OF_FRESH_PLOTS
        moves, teller = self._fresh_moves() if is_fresh else self._varied_moves(), self._kind()
        while len(teller.steps) < STEPS_PER_STORY:
            teller.make(next(moves))
        return Story(teller.plot, teller.steps)

    def learn(self, story: Story, branches: Set[Branch]) -> None:
        if new := [it for it in branches if it not in self._runs]:
            self._kept.append((story.plot, new))
        self._runs.update(branches)

    def _fresh_moves(self) -> Iterator[Move]:
        offers = self._kind.moves()
        names = [name for name, offer in offers.items() for _ in range(offer.weight)]
        while True:
            name = self._deal(names)
            choices = offers[name].choices
            yield Move(name, {key: self._deal(choices[key], name, key) for key in choices})

    def _varied_moves(self) -> Iterator[Move]:
        """Stretches of promising plots, with a fresh move after each."""
        plots = [plot for plot, _ in self._kept]
        promise = [self._promise(branches) for _, branches in self._kept]
        while True:
            (plot,) = self._random.choices(plots, promise)
            start = self._random.randrange(len(plot))
            yield from map(self._varied, plot[start : start + _LONGEST_BORROWING])
            yield from itertools.islice(self._fresh_moves(), 1)

    def _promise(self, branches: list[Branch]) -> float:
        # Sorted, since a sum of floats depends on their order.
        return sum(sorted(self._runs[it] ** -2 for it in branches))

    def _varied(self, move: Move) -> Move:
        other = {
            key: self._random.choice(values)
            for key, values in self._kind.moves()[move.name].choices.items()
            if self._random.random() < _CHANCE_OF_ANOTHER_VALUE
        }
        return Move(move.name, {**move.arguments, **other})

    def _deal(self, values: Sequence[Any], *deck: str) -> Any:
        if not self._decks.get(deck):
            self._decks[deck] = self._random.sample(values, len(values))
        return self._decks[deck].pop()
