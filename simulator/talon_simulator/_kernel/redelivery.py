"""Tells a wake that the host repeats by itself from one that the target caused.

Sovereign stores a wake as delivered only when it next looks at its waits, and delivers it again if
it dies before then. When it looks depends on its own threads, and so varies from run to run.
"""

from talon_simulator.events import Event, Logged, Woke
from talon_simulator.trace import Trace


def noting_a_repeat(event: Event, trace: Trace) -> Event:
    """The event itself, or a log line in place of a repeated wake."""
    if not isinstance(event, Woke):
        return event
    is_resent = event.payload.get("delivery_previous_status") == "lost_at_restart"
    if is_resent and _news(event) in map(_news, trace.of(Woke, agent=event.agent)):
        text = f"the restarted host repeats its wake for {event.payload.get('ref')}"
        return Logged(agent=event.agent, level="INFO", text=text)
    return event


def _news(wake: Woke) -> tuple[object, object]:
    return wake.payload.get("ref"), wake.payload.get("status")
