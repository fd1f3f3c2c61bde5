"""For the folder in which a project keeps its own clauses, cases, invariants and scenarios."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from talon_conformance._extending import invariants_file
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance.errors import NotStaged, TargetLacks
from talon_simulator.errors import NotApplicable, TargetFault
from talon_simulator.events import Event
from talon_simulator.world import World

__all__ = ["clause", "invariant", "play"]

clause = pytest.mark.clause
"""Marks a case with the clause that it judges: `@clause("claim.effort")`."""


def invariant(clause_id: str) -> Callable[[Callable[[Event, Sequence[Event]], object]], None]:
    """Marks a function of `invariants.py` as a rule for every trace, under this clause.

    It is called with each event and the events before it, and fails an `assert` if the rule is
    broken. Its docstring states the rule, and the `assert`'s message what was observed.
    """
    return lambda rule: invariants_file.add(rule, clause_id)


def play(world: World, scenario: str | Path) -> None:
    """Play a scenario file, or an incident by its name, in a world whose agent has not booted.

    Raises `TargetFault`, an `AssertionError`, if an expectation or an invariant fails. It does so
    too if the scenario cannot be staged on this target, since it then proves nothing.
    """
    __tracebackhide__ = True
    try:
        violations = replay(file.find(str(scenario)), world)
    except NotStaged as why:
        cause = why.__context__
        if isinstance(cause, NotApplicable) and not isinstance(cause, TargetLacks):
            raise cause from None  # the host or the machine is the cause, not the target
        raise TargetFault("a scenario that can be staged", str(why), code="not-staged") from None
    if violations:
        first, kinds = violations[0], [it.invariant or "expectation" for it in violations]
        code = " ".join(["reproduced", *sorted(set(kinds)), str(kinds.count("expectation"))])
        raise TargetFault(first.expected, first.observed, first.stacks, code=code)
