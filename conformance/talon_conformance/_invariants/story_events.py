"""The events that a scenario adds to the trace, beside those of the world."""

from talon_simulator.events import AgentEvent, Event


class Narrated(Event):
    text: str


class Violation(Event):
    clause: str
    expected: str
    observed: str
    invariant: str | None = None
    """None for a scenario's own expectation."""
    stacks: str = ""
    """For a hang, where the target was."""
    broken_by: int | None = None
    """For an invariant, the number in the trace of the event that broke it, from 1."""


class RegistryDamaged(AgentEvent):
    """The scenario corrupted the agent's `jobs.json`."""


class PathsVaried(Narrated):
    """The scenario gave the same files other names."""


class Recovered(AgentEvent):
    """Faults have stopped, every engine has ended, and the agent's deadlines have all passed."""


class WorkWaited(AgentEvent):
    """An issue was ready for some mornings, and this agent was the one to dispatch it."""

    was_dispatched: bool
    """If not, it has waited for at least two days."""
