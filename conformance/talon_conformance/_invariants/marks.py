"""What a scenario adds to the trace: the facts that only the world knows, and its own story."""

from dataclasses import field
from typing import Literal

from talon_simulator.events import Event

RAW = "raw"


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
    agent: str = ""


class SummaryPrinted(Event):
    pid: int
    status: str
    """`RAW` for text that a scenario gave as it is, which no invariant reads."""
    exits: bool


class RunStarted(Event):
    run_id: str
    issue: int
    pid: int | None = None
    """Of its engine, if that started at once."""
    agent: str = ""
    repo: str = ""


class CiChanged(Event):
    """A pull request of the issue now has a head in this state."""

    issue: int
    state: str
    """Or `RAW`, if a scenario gave its checks one by one."""
    pull: int = 0
    repo: str = ""


class PullOpened(Event):
    pull: int
    pid: int
    """Of the engine that opened it."""
    repo: str = ""


class PullChanged(Event):
    pull: int
    action: str
    repo: str = ""


class WorkFound(Event):
    """After a step, where one piece of an engine's work is. It is recorded when that changes."""

    what: str
    issue: int
    pid: int
    clause: str
    """The one that is broken if a fresh claim leaves it behind."""
    place: Literal["remote", "machine", "nowhere", "discarded"]
    repo: str = ""


class StepEnded(Event):
    """Every `WorkFound` of the step has been recorded."""


class RegistryDamaged(Event):
    agent: str = ""


class Calm(Event):
    """Faults have stopped, every engine has ended, and every deadline has had time to pass."""

    agents: list[str] = field(default_factory=list)
    """Those that have had that time."""
