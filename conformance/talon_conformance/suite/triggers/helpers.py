from collections.abc import Callable, Iterator
from typing import Any

from talon_conformance._triggering import LONGEST_BACKOFF_S, SETTLED_S, Triggers
from talon_conformance.suite._shared.sweeps import Armed, sweep
from talon_conformance.vocabulary import Talon
from talon_simulator.agent import Result


def points(talon: Talon, fault: str) -> Iterator[tuple[int, Callable[[Any], Any]]]:
    """An attempt gives its action's value. Then an agent runs, and has had time to recover."""

    def attempt(armed: Armed, action: Callable[[], Any]) -> Any:
        with armed():
            value = action()
            talon.world.advance(SETTLED_S, until=lambda: not talon.agent.running)
        if not talon.agent.running:
            talon.boot()
        talon.world.advance(SETTLED_S if fault == "crash" else LONGEST_BACKOFF_S, stride=30)
        return value

    return sweep(talon, fault, attempt)


def answer_to(triggers: Triggers, attempt: Any, verb: str, **arguments: Any) -> Result | None:
    """The result of a call that meets the fault, or None if the agent died first."""
    agent = triggers.talon.agent
    call = attempt(lambda: triggers.begin(verb, **arguments))
    return agent.result(call) if call.reply else None
