"""Applies the invariants to a trace: that of a case, a scenario or a user's own test."""

from collections.abc import Collection, Iterable
from itertools import islice

from talon_conformance._invariants import jobs, results, silence, triggers
from talon_conformance._invariants.base import Invariant
from talon_conformance._invariants.facts import Facts
from talon_conformance._invariants.story_events import Violation
from talon_conformance.errors import unknown
from talon_simulator.events import Event
from talon_simulator.world import World

INVARIANTS: list[type[Invariant]] = [
    jobs.NoJobIsLost,
    jobs.NoEngineIsUnlisted,
    jobs.NoneStartsTwice,
    jobs.TerminalStays,
    results.GreenIsTrue,
    results.CompletedIsTrue,
    jobs.WakesOnce,
    jobs.NothingForeignIsSignalled,
    jobs.PauseHolds,
    results.NoTokenLeaks,
    jobs.EverythingEnds,
    results.NoWorkIsLost,
    silence.NothingStopsInSilence,
    triggers.EachLineIsToldOnce,
    triggers.NoProcessOutlivesItsTrigger,
    triggers.TriggerStaysEnded,
]
RULES = {it.name: f"{it.clause}/{it.name}" for it in INVARIANTS}
"""By each one's name, the id under which a baseline records that it was checked."""


def add(invariant: type[Invariant]) -> None:
    """For a project's own, before any trace is checked."""
    INVARIANTS.append(invariant)
    RULES[invariant.name] = f"{invariant.clause}/{invariant.name}"


class Checker:
    def __init__(
        self, trace: Iterable[Event], token: str, invariants: Iterable[type[Invariant]] = INVARIANTS
    ) -> None:
        self._trace, self._facts = trace, Facts()
        self._invariants = [kind(self._facts, token) for kind in invariants]
        self._found: list[Violation] = []

    @property
    def facts(self) -> Facts:
        """Those of the whole trace so far."""
        self._catch_up()
        return self._facts

    def new_violations(self) -> list[Violation]:
        self._catch_up()
        found, self._found = self._found, []
        return found

    def _catch_up(self) -> None:
        for event in islice(self._trace, len(self._facts.events), None):
            for invariant in self._invariants:
                if violation := invariant.check(event):
                    violation.invariant, violation.at = invariant.name, event.at
                    violation.broken_by = len(self._facts.events) + 1
                    self._found.append(violation)
            self._facts.add(event)


def first_violations(world: World, excused: Collection[str]) -> list[Violation]:
    """For a test that is over: one for each invariant that it broke and no scenario reported."""
    require_known(excused)
    reported = {it.invariant for it in world.trace.of(Violation)}
    chosen = [it for it in INVARIANTS if it.name not in {*excused, *reported}]
    found = Checker(world.trace, world.github.token, chosen).new_violations()
    return list({it.invariant: it for it in reversed(found)}.values())[::-1]


def rule_behind(violated: str) -> str | None:
    """The entry of `RULES` for `<clause>/<invariant>`, whichever clause a violation has named."""
    return RULES.get(violated.partition("/")[2])


def require_known(names: Collection[str]) -> None:
    if strangers := set(names) - RULES.keys():
        raise unknown("invariant", min(strangers), RULES)
