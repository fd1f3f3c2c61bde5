"""A move is a few steps that belong together. A list of moves is the plot of a story."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from talon_conformance._scenario.stage import Step

_Method = TypeVar("_Method", bound=Callable[..., None])


@dataclass(frozen=True)
class Move:
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Offer:
    weight: int
    """How often it comes, beside a move of weight 1."""
    choices: Mapping[str, Sequence[Any]]
    """The values of each argument."""


@dataclass(frozen=True)
class Story:
    plot: list[Move]
    steps: list[Step]


def move(weight: int = 1, /, **choices: Sequence[Any]) -> Callable[[_Method], _Method]:
    def mark(method: _Method) -> _Method:
        vars(method)["offer"] = Offer(weight, choices)
        return method

    return mark


class Teller:
    """Tells one story. Each move sets up what it needs, so moves may come in any order."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.plot: list[Move] = []
        self._spells: dict[type[Step], tuple[int, Step]] = {}

    @classmethod
    @functools.cache
    def moves(cls) -> dict[str, Offer]:
        methods = {name: getattr(cls, name) for name in dir(cls)}
        return {name: it.offer for name, it in methods.items() if hasattr(it, "offer")}

    def make(self, move: Move) -> None:
        self.plot.append(move)
        getattr(self, move.name)(**move.arguments)
        for kind, (last_move, end) in list(self._spells.items()):
            if len(self.plot) >= last_move:
                del self._spells[kind]
                self.play(end)

    def play(self, step: Step) -> None:
        self.steps.append(step)

    def begin_spell(self, step: Step, end: Step, moves: int) -> None:
        """Play `step` now and `end` some moves later. A spell that lasts would waste the story."""
        self.play(step)
        self._spells[type(step)] = len(self.plot) + moves, end

    def is_under(self, kind: type[Step]) -> bool:
        return kind in self._spells
