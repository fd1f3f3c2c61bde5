"""Sweeps: an operation is repeated, and meets a fault at each of its steps in turn."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest

from talon_conformance.vocabulary import LAUNCH_BUDGET_S, Talon
from talon_simulator.errors import TargetFault

FAULTS = pytest.mark.parametrize("fault", ["crash", "disk_full"])
MAX_POINTS = 200

Armed = Callable[[], contextlib.AbstractContextManager[None]]


def sweep(
    talon: Talon, fault: str, attempt: Callable[[Armed, Any], Any], *, must_fire: bool = True
) -> Iterator[tuple[int, Callable[[Any], Any]]]:
    """Yields each point, with `attempt` given a way to arm the fault there, until none is left."""
    fired_at: list[int] = []

    @contextlib.contextmanager
    def armed(point: int) -> Iterator[None]:
        with talon.agent.armed(fault, at=point) as fired:
            yield
        fired_at.extend([point] * fired())

    for point in range(1, MAX_POINTS):
        yield point, partial(attempt, partial(armed, point))
        if point not in fired_at:
            if must_fire:
                assert point > 1, "the operation takes at least one step that stores something"
            return
    raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on", code="endless")


def points(talon: Talon, fault: str) -> Iterator[tuple[int, Callable[[Any], Any]]]:
    """An attempt gives its call's answer, or None if the agent died. The agent then restarts."""

    def attempt(armed: Armed, start: Callable[[], Any]) -> Any:
        with armed():
            call = start()
            talon.world.advance(
                LAUNCH_BUDGET_S, until=lambda: call.reply or not talon.agent.running
            )
        talon.world.advance(LAUNCH_BUDGET_S)
        talon.boot()
        return call.reply and call.reply.get("value")

    return sweep(talon, fault, attempt)
