"""Cuts a story down to the steps that its violation needs.

Hypothesis shrinks one failure at a time, in hundreds of replays. Any step may be dropped here, so
dropping ever smaller runs of them gets there in a few dozen.
"""

from collections.abc import Callable, Iterator

from talon_conformance.errors import BadInput
from talon_conformance.explore.player import Finding, NewWorld, kind_of
from talon_conformance.scenario.file import Scenario
from talon_conformance.scenario.replay import replay
from talon_conformance.scenario.stage import Step
from talon_conformance.scenario.steps.calls import Breakable


def shrink(finding: Finding, new_world: NewWorld, must_stop: Callable[[], bool]) -> Finding:
    tried: set[str] = set()

    def still_shows(steps: list[Step]) -> Finding | None:
        if repr(steps) in tried or must_stop():
            return None
        tried.add(repr(steps))
        try:
            with new_world() as world:
                violations = replay(Scenario("", [], steps), world)
        except BadInput:  # the boot that a later step needs is gone
            return None
        same = (each for each in violations if kind_of(each) == kind_of(finding.violation))
        return next((Finding(violation, steps) for violation in same), None)

    while smaller := next(filter(None, map(still_shows, _simpler(finding.steps))), None):
        finding = smaller
    return finding


def _simpler(steps: list[Step]) -> Iterator[list[Step]]:
    size = len(steps) // 2
    while size:
        for start in range(1, len(steps), size if size > 2 else 1):
            yield steps[:start] + steps[start + size :]
        size //= 2
    for index, step in enumerate(steps):
        if isinstance(step, Breakable) and step.fault:
            plain = step.model_copy(update={"fault": None, "at": 1})
            yield [*steps[:index], plain, *steps[index + 1 :]]
