"""What a case says of itself: its harm, promise, guess or opinion, and what it breaks."""

from dataclasses import dataclass

import pytest

from talon_conformance import catalogue
from talon_conformance._invariants import checker
from talon_conformance.errors import unknown

HELP = (
    "clause(id, promise=None, guess=None, harm=None): the clause that a case judges",
    "harm(name, only=None): what a failure of these of the case's parameters costs a user",
    "opinion(why, only=None): the case, or these of its parameters, asks more than was promised",
    "breaks(invariant, ..., only=None): the case breaks these invariants on purpose",
)


@dataclass(frozen=True)
class Marks:
    clause: catalogue.Clause
    harm: catalogue.Harm
    promise: str | None
    guess: str | None
    opinion: str | None
    breaks: frozenset[str]
    stages: str | None

    @classmethod
    def of(cls, item: pytest.Item) -> "Marks":
        marker = item.get_closest_marker("clause")
        assert marker is not None
        opinion = next(iter(arguments(item, "opinion")), None)
        promise = marker.kwargs.get("promise")
        if promise and promise not in catalogue.PROMISES:
            raise unknown("promise", promise, catalogue.PROMISES)
        breaks = frozenset(arguments(item, "breaks"))
        checker.require_known(breaks)
        clause = catalogue.find(marker.args[0])
        harm = next(iter(arguments(item, "harm")), marker.kwargs.get("harm", clause.harm))
        if harm not in catalogue.HARMS:
            raise unknown("harm", harm, catalogue.HARMS)
        return cls(
            clause=clause,
            harm=harm,
            promise=None if opinion else promise,
            guess=marker.kwargs.get("guess"),
            opinion=opinion,
            breaks=breaks,
            stages=" ".join((getattr(item, "obj", None).__doc__ or "").split()) or None,
        )


def arguments(item: pytest.Item, name: str) -> list[str]:
    """Those of the markers of this name that apply to the item's parameters."""
    parameters = item.name.partition("[")[2].removesuffix("]")
    return [
        argument
        for marker in item.iter_markers(name)
        if parameters in marker.kwargs.get("only", [parameters])
        for argument in marker.args
    ]
