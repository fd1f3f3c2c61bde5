"""A project's own invariants, each a function that asserts something of one event."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path

from talon_conformance import catalogue
from talon_conformance._extending import code
from talon_conformance._invariants import checker
from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.story_events import Violation
from talon_conformance.errors import BadInput
from talon_simulator.events import Event

NAME = "invariants.py"
Rule = Callable[[Event, Sequence[Event]], object]
_loading: list[Path] = []


def load(path: Path) -> None:
    _loading.append(path)
    try:
        code.imported(path)
    finally:
        _loading.clear()


def add(rule: Rule, clause_id: str) -> None:
    own_name = f"{catalogue.PROJECT}-{rule.__name__.replace('_', '-')}"
    path = Path(inspect.getfile(rule))
    if not _loading:
        if path.name == NAME and own_name in checker.RULES:  # a case has imported the file again
            return
        raise BadInput(f"an invariant belongs in {NAME}, at the top of the project's folder")
    if own_name in checker.RULES:
        raise BadInput(f"two invariants have the name {rule.__name__}")

    class Own(Invariant):
        name, clause = own_name, catalogue.find(clause_id).id

        def check(self, event: Event) -> Violation | None:
            with code.blamed_on(path):
                try:
                    rule(event, self.facts.events)
                except AssertionError as error:
                    expected = " ".join((rule.__doc__ or own_name).split()).rstrip(".")
                    return self.broken(expected, str(error) or f"a {type(event).__name__} event")
            return None

    checker.add(Own)
