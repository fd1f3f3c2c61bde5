"""What an invariant is."""

from typing import ClassVar

from talon_conformance._invariants.facts import Facts
from talon_conformance._invariants.story_events import Violation
from talon_simulator.events import Event


class Invariant:
    """Its docstring states the rule. One instance sees every event of one trace, in order."""

    name: ClassVar[str]
    clause: ClassVar[str]

    def __init__(self, facts: Facts, token: str) -> None:
        self.facts = facts
        """As they were just before the event that is being checked."""
        self.token = token
        """The GitHub token that hosts start with."""

    def check(self, event: Event) -> Violation | None:
        raise NotImplementedError

    def broken(self, expected: str, observed: str, clause: str = "") -> Violation:
        """`clause` replaces its own, where the events point to a more specific one."""
        return Violation(clause=clause or self.clause, expected=expected, observed=observed)
