"""Cuts a story down to the steps that its violation needs.

Any step may be dropped, so dropping ever smaller runs of them gets there in a few dozen replays.
"""

from collections.abc import Callable, Iterator

from talon_conformance._explore.player import Finding, NewWorld, kind_of
from talon_conformance._scenario.file import Scenario
from talon_conformance._scenario.replay import replay
from talon_conformance._scenario.steps.again import Again
from talon_conformance._scenario.steps.base import Step
from talon_conformance._scenario.steps.breakable import Breakable
from talon_conformance._scenario.steps.github import GitHubFails
from talon_conformance._scenario.steps.machine import Recover
from talon_conformance.errors import BadInput, NotStaged

_READABLE_STEPS = 12


def shrink(finding: Finding, new_world: NewWorld, must_stop: Callable[[], bool]) -> Finding:
    tried = {repr(finding.steps)}

    def still_shows(steps: list[Step]) -> Finding | None:
        if repr(steps) in tried or must_stop():
            return None
        tried.add(repr(steps))
        try:
            with new_world() as world:
                violations = replay(Scenario("", [], steps), world)
        except (BadInput, NotStaged):  # the boot that a later step needs is gone
            return None
        same = (each for each in violations if kind_of(each) == kind_of(finding.violation))
        return next((Finding(violation, steps) for violation in same), None)

    while smaller := next(filter(None, map(still_shows, _simpler(finding.steps))), None):
        finding = smaller
    return finding


def _simpler(steps: list[Step]) -> Iterator[list[Step]]:
    # First, since `again` is slow to play, and only a leak needs more of it than its `recover`.
    yield [Recover() if isinstance(step, Again) else step for step in steps]
    yield from _shorter(steps)
    for index, step in enumerate(steps):
        if isinstance(step, Breakable) and step.fault:
            yield _changed(steps, index, fault=None, at=1)
    # Steps that only use up a fault's count can go only if the count falls with them.
    for shorter in _shorter(steps) if len(steps) > _READABLE_STEPS else ():
        for index, step in enumerate(shorter):
            if isinstance(step, GitHubFails):
                for times in {step.times * quarters // 4 for quarters in (1, 2, 3)} - {0}:
                    yield _changed(shorter, index, times=times)


def _shorter(steps: list[Step]) -> Iterator[list[Step]]:
    size = len(steps) // 2
    while size:
        for start in range(1, len(steps), size if size > 2 else 1):
            yield steps[:start] + steps[start + size :]
        size //= 2


def _changed(steps: list[Step], index: int, **values: object) -> list[Step]:
    return [*steps[:index], steps[index].model_copy(update=values), *steps[index + 1 :]]
