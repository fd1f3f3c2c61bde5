"""Only a wake that the agent has had, and that the host says it sent again, is left uncounted."""

import pytest

from talon_simulator._kernel.redelivery import noting_a_repeat
from talon_simulator.clock import Clock
from talon_simulator.events import Logged, Woke
from talon_simulator.trace import Trace

RESENT = {"delivery_previous_status": "lost_at_restart"}


def wake(agent="Kite", **changes):
    payload = {"ref": "talon:1", "status": "failed", "delivery_previous_status": ""} | changes
    return Woke(agent=agent, source="talon.job_complete", session=None, payload=payload, prompt="")


@pytest.mark.parametrize(
    ("second", "kind"),
    [
        (wake(**RESENT), Logged),
        (wake(), Woke),
        (wake(**RESENT, status="complete"), Woke),
        (wake(**RESENT, ref="talon:2"), Woke),
        (wake(**RESENT, agent="Wren"), Woke),
    ],
    ids=["repeat", "not-the-hosts-doing", "new-status", "first-never-came", "another-agent"],
)
def test_second_wake(tmp_path, second, kind):
    trace = Trace(Clock(), tmp_path)
    trace.record(wake())
    assert type(noting_a_repeat(second, trace)) is kind
