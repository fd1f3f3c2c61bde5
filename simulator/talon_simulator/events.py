"""Everything that can happen in a world, one type each."""

from dataclasses import dataclass, field
from typing import Any, dataclass_transform

__all__ = [
    "KINDS",
    "AgentEvent",
    "ApprovalAsked",
    "Audited",
    "Booted",
    "Called",
    "Crashed",
    "EgressRefused",
    "EngineEnded",
    "EngineStarted",
    "Event",
    "FaultFired",
    "HostBroke",
    "HostToolCalled",
    "Logged",
    "Misshapen",
    "PrivateRead",
    "ProgramRan",
    "Published",
    "Requested",
    "Returned",
    "Scheduled",
    "Signalled",
    "StageEntered",
    "StageLeft",
    "Stopped",
    "Woke",
]

KINDS: dict[str, type["Event"]] = {}
"""Each type of event by its name."""


@dataclass_transform(kw_only_default=True)
@dataclass(kw_only=True)
class Event:
    """The base of every event. `world.trace.of(Woke, source=...)` finds them."""

    at: float = 0.0
    """Virtual seconds since the world began. The trace sets it."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = dataclass(kw_only=True)(cls)


class AgentEvent(Event):
    """Something that happened in an agent, or in the console."""

    agent: str
    """Its name: `Kite` for the first agent, `console` for the console."""


class Booted(AgentEvent):
    """A host process started."""

    pid: int


class Crashed(AgentEvent):
    """The test killed a host process."""


class Stopped(AgentEvent):
    """A host process shut down in good order."""


class Called(AgentEvent):
    """The test asked something of a host. `method` is the name of the tool or call."""

    method: str
    arguments: dict[str, Any]


class Returned(AgentEvent):
    """A host answered a `Called` with `value`."""

    method: str
    value: Any
    failed: bool = False
    """The call ended in an exception, and so has no value."""


class HostToolCalled(AgentEvent):
    """The feature called one of its host's workflow tools."""

    tool: str
    session: str | None
    arguments: dict[str, Any]


class StageEntered(AgentEvent):
    """A workflow run reached a stage that the feature handles."""

    run_id: str
    stage: str


class StageLeft(AgentEvent):
    """The feature's handler of a stage ended: with `error`, if it raised."""

    run_id: str
    stage: str
    error: str | None
    output: Any = field(default=None, compare=False)
    """What the handler returned."""


class Published(AgentEvent):
    """The feature handed a signal to a dispatcher."""

    source: str
    session: str | None
    event_id: str | None
    target: str
    payload: dict[str, Any]
    via: str = "agent"
    routing: dict[str, Any] = field(default_factory=dict, compare=False)
    """The signal's `kind`, `mode`, `urgency`, `visibility` and `dedupe_key`."""


class Woke(AgentEvent):
    """A signal reached the point where the agent's model would take a turn."""

    source: str
    session: str | None
    payload: dict[str, Any]
    prompt: str


class ApprovalAsked(AgentEvent):
    """A request went into the operator's approval queue. `Agent.decide` answers it."""

    feature: str
    tool: str
    arguments: dict[str, Any]


class Audited(AgentEvent):
    """The feature wrote a row to the security audit log of the simulated host."""

    tool: str
    row: dict[str, Any]


class Scheduled(AgentEvent):
    """The feature asked the host's scheduler for something."""

    method: str


class PrivateRead(AgentEvent):
    """The feature looked for an underscored attribute on its agent."""

    name: str


class Logged(AgentEvent):
    """A log record from the feature's own code."""

    level: str
    text: str


class Signalled(AgentEvent):
    """The feature signalled `pid`, or with `group` its process group. `signal` is as `SIGTERM`."""

    pid: int
    signal: str
    group: bool


class Misshapen(AgentEvent):
    """The feature handed its host something that no host could use. This fails the test."""

    expected: str
    observed: str


class HostBroke(AgentEvent):
    """The simulated host, or GitHub, ran into a bug of its own. This is a `SimulatorError`."""

    traceback: str


class EgressRefused(Event):
    """The target tried to reach something other than GitHub's API. `World.verify` fails on it."""

    destination: str


class FaultFired(Event):
    """The target ran into a fault from `HostProcess.armed` or `GitHub.fail`."""

    fault: str
    detail: str = ""
    """For a fault of GitHub's, what it answered with. For a `hold`, where the target is held."""


class EngineStarted(Event):
    """The target launched the engine. `argv` leaves out the program's name."""

    argv: list[str]
    pid: int
    pgid: int


class EngineEnded(Event):
    """An engine exited with `code`, or was killed."""

    pid: int
    code: int | None
    """None when a signal ended it."""


class ProgramRan(Event):
    """A simulated program other than an engine run: `gh`, a probe, a test command."""

    program: str
    argv: list[str]


class Requested(Event):
    """GitHub got a request. `path` includes the query, and `body` is the JSON that was sent."""

    method: str
    path: str
    status: int | None
    """None when the connection was dropped."""
    body: Any = field(default=None)
