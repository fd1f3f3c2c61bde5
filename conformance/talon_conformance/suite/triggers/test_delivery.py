"""A wake is delivered once, whatever fails on the way."""

import itertools

import pytest

from talon_conformance._triggering import AT_ONCE_S, FIRE, LONGEST_BACKOFF_S, SETTLED_S, text_in
from talon_conformance.suite._shared.sweeps import FAULTS
from talon_conformance.suite.staging import clause, each
from talon_conformance.suite.triggers.helpers import points
from talon_simulator import calls
from talon_simulator.clock import HOUR
from talon_simulator.events import FaultFired


@clause("triggers.delivery")
@each("order, status", {"line": (f"echo '{FIRE}x'", "signalled"), "ending": ("exit", "fired")})
def test_failed_wake_is_retried(triggers, talon, world, order, status):
    """The model is unreachable for the first twelve turns that a trigger starts."""
    trigger = triggers.directed()
    talon.agent.ask(calls.FailWakes(12))
    trigger.script.run(order)
    world.advance(13 * LONGEST_BACKOFF_S, until=lambda: trigger.wakes)
    assert trigger.statuses_told == [status], "the wake arrives in the end"
    tries = [it.at for it in (*world.trace.of(FaultFired, fault="wake_fails"), *trigger.wakes)]
    gaps_s = [later - earlier for earlier, later in itertools.pairwise(tries)]
    assert gaps_s[-1] > gaps_s[0], "the tries back off"
    assert max(gaps_s) <= LONGEST_BACKOFF_S + AT_ONCE_S, "the backoff is bounded"
    world.advance(HOUR, stride=300)
    assert len(triggers.wakes) == 1, "it is not sent again"


@clause("triggers.delivery")
def test_receipt_outlives_the_agent(triggers, talon, world):
    """A line and an ending have been delivered when the agent crashes."""
    firing, ending = triggers.directed("firing", persistent=True), triggers.directed("ending")
    firing.script.fire("once")
    ending.script.run("exit")
    world.advance(SETTLED_S)
    assert len(triggers.wakes) == 2, "the line and the ending are delivered"
    talon.boot()
    world.advance(HOUR, stride=300)
    assert len(triggers.wakes) == 2, "the next agent sends neither again, and no notice"


@clause("triggers.delivery")
def test_failed_wake_outlives_the_agent(triggers, talon, world):
    """A wake has failed once when the agent crashes."""
    trigger = triggers.directed(persistent=True)
    talon.agent.ask(calls.FailWakes(100))
    trigger.script.fire("once")
    world.advance(AT_ONCE_S)
    assert world.trace.of(FaultFired, fault="wake_fails"), "the wake was tried"
    talon.boot()
    world.advance(SETTLED_S)
    assert (len(triggers.wakes), max(trigger.lines_told)) == (1, 1), "one wake accounts for it"


@clause("triggers.delivery")
@FAULTS
@pytest.mark.parametrize("persistent", [False, True], ids=["ordinary", "persistent"])
def test_burst(triggers, fault, persistent):
    """The delivery of three lines meets a crash or a full disk at each step in turn."""
    for point, attempt in points(triggers.talon, fault):
        trigger = triggers.directed(persistent=persistent)
        attempt(lambda: trigger.script.fire("line-a", "line-b", "line-c"))  # noqa: B023
        assert 3 in trigger.lines_told, f"after a fault at point {point}, each line is told once"
        texts = [text_in(wake) for wake in trigger.wakes]
        assert max("".join(texts).count(f"line-{it}") for it in "abc") <= 1, (
            f"after a fault at point {point}, no line is sent twice"
        )
        trigger.call("delete")
