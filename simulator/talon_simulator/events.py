"""Everything that can happen in a world, one type each."""

from dataclasses import dataclass, field
from typing import Any, dataclass_transform

KINDS: dict[str, type["Event"]] = {}


@dataclass_transform(kw_only_default=True)
@dataclass(kw_only=True)
class Event:
    at: float = 0.0
    """Virtual seconds since the world began. The trace sets it."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = dataclass(kw_only=True)(cls)


class AgentEvent(Event):
    agent: str


class Booted(AgentEvent):
    pid: int


class Crashed(AgentEvent):
    pass


class Stopped(AgentEvent):
    pass


class Called(AgentEvent):
    """The world asked something of an agent."""

    method: str
    arguments: dict[str, Any]


class Returned(AgentEvent):
    method: str
    value: Any


class HostToolCalled(AgentEvent):
    """The feature called one of its host's workflow tools."""

    tool: str
    session: str | None
    arguments: dict[str, Any]


class StageEntered(AgentEvent):
    run_id: str
    stage: str


class StageLeft(AgentEvent):
    run_id: str
    stage: str
    error: str | None


class Published(AgentEvent):
    """The feature handed a signal to a dispatcher."""

    source: str
    session: str | None
    event_id: str | None
    target: str
    payload: dict[str, Any]
    via: str = "agent"


class Woke(AgentEvent):
    """A signal reached the point where the agent's model would take a turn."""

    source: str
    session: str | None
    payload: dict[str, Any]
    prompt: str


class ApprovalAsked(AgentEvent):
    feature: str
    tool: str
    arguments: dict[str, Any]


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
    pid: int
    signal: str
    group: bool


class EgressRefused(Event):
    destination: str


class FaultFired(Event):
    fault: str


class EngineStarted(Event):
    argv: list[str]
    pid: int
    pgid: int


class EngineEnded(Event):
    pid: int
    code: int | None
    """None when a signal ended it."""


class ProgramRan(Event):
    """A simulated program other than an engine run: `gh`, a probe, a test command."""

    program: str
    argv: list[str]


class Requested(Event):
    method: str
    path: str
    status: int | None
    """None when the connection was dropped."""
    body: Any = field(default=None)
