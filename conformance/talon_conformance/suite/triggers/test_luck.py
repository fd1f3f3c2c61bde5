"""Triggers whose operations overlap, or are repeated."""

from talon_conformance.suite._shared.oracles import assert_level, assert_serial
from talon_conformance.suite._shared.rounds.triggers import CANCEL, SCRIPT_EXITS, TriggerRound
from talon_conformance.suite.staging import clause, each


@clause("triggers.overlap")
@each(
    "first, second",
    {
        "cancel-cancel": (CANCEL, CANCEL),
        "cancel-exit": (CANCEL, SCRIPT_EXITS),
        "exit-cancel": (SCRIPT_EXITS, CANCEL),
    },
)
def test_trigger(triggers, first, second):
    """A trigger's cancel or end is held at each point in turn, while the other happens."""
    assert_serial(lambda *both: TriggerRound(triggers, *both), first, second)


@clause("triggers.no-leak")
def test_triggers(triggers):
    """Trigger after trigger fires and ends."""
    assert_level(triggers.talon.agent, lambda _: triggers.create("echo ready").wake())
