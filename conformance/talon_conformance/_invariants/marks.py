"""What a scenario adds to the trace: the facts that only the world knows, and its own story."""

from typing import Literal

from talon_simulator.events import Event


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


class JobStarted(Event):
    """The feature acknowledged a job, and this engine started for it."""

    job_id: str
    issue: int
    pid: int
    pgid: int


class SummaryPrinted(Event):
    pid: int
    status: str
    exits: bool


class RunStarted(Event):
    run_id: str
    issue: int
    pid: int | None = None
    """Of its engine, if that started at once."""


class CiChanged(Event):
    """A pull request of the issue now has a head in this state."""

    issue: int
    state: str
    pull: int = 0


class PullOpened(Event):
    pull: int
    pid: int
    """Of the engine that opened it."""


class PullChanged(Event):
    pull: int
    action: str


class WorkFound(Event):
    """After a step, where one piece of an engine's work is. It is recorded when that changes."""

    what: str
    issue: int
    pid: int
    clause: str
    """The one that is broken if a fresh claim leaves it behind."""
    place: Literal["remote", "machine", "nowhere", "discarded"]


class StepEnded(Event):
    """Every `WorkFound` of the step has been recorded."""


class RegistryDamaged(Event):
    pass


class Calm(Event):
    """Faults have stopped, every engine has ended, and every deadline has had time to pass."""
