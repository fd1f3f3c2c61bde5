"""Everything that can happen in a world, one type each."""

from dataclasses import dataclass, field
from typing import Any, Literal, dataclass_transform

__all__ = [
    "KINDS",
    "AgentEvent",
    "ApprovalAsked",
    "Audited",
    "Booted",
    "Called",
    "CiChanged",
    "CiState",
    "Crashed",
    "EgressRefused",
    "EngineEnded",
    "EngineForked",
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
    "PullOpened",
    "Requested",
    "Returned",
    "Scheduled",
    "Signalled",
    "StageEntered",
    "StageLeft",
    "Stopped",
    "SummaryPrinted",
    "Woke",
    "WorkFound",
    "WorkPlace",
]

KINDS: dict[str, type["Event"]] = {}
"""Each type of event by its name."""
CiState = Literal[
    "success",
    "failure",
    "in_progress",
    "none",
    "protection-unmet",
    "ruleset-unmet",
    "red-twin",
    "startup-failure",
    "app-failure",
    "other-app",
    "draft-skipped",
    "test-merge-failure",
    "workflow-unmet",
    "manual-run",
    "behind",
    "matrix-twin",
    "rule-unmet",
    "stack-unmet",
    "conflict",
]
"""The state of an open or merged pull request's CI: `success`, or the reason why it is not."""
WorkPlace = Literal[
    "edit", "submodule", "lfs", "branch", "off-branch", "remote", "nowhere", "discarded"
]
"""Where an engine's work is. `edit` is uncommitted, and `off-branch` is in a stash or on a detached
head. Work that the target destroyed is `nowhere`; work that the test removed is `discarded`."""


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
    state_directory: str = ""
    """The name of its state directory. Agents that share one have the same jobs."""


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
    called: int | None = field(default=None, compare=False)
    """The index of its `Called` in the trace. A boot has none."""


class HostToolCalled(AgentEvent):
    """The feature called one of its host's workflow tools."""

    tool: str
    session: str | None
    arguments: dict[str, Any]


class StageEntered(AgentEvent):
    """A workflow run reached a stage that the feature handles."""

    run_id: str
    stage: str
    params: Any = field(default=None, compare=False)
    """What the handler was given."""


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
    agent: str = ""
    """The host that launched it, directly or through a wrapper."""
    repo: str | None = None
    """Its `--repo`, as that repository's `original_name` if it exists."""
    issue: int | None = None
    """Its `--issue`."""
    pull: int | None = None
    """Its `--pr`."""


class EngineForked(Event):
    """The engine `pid` started a child, which may outlive it."""

    pid: int


class SummaryPrinted(Event):
    """An engine printed its final summary. With `hangs`, it does not exit after that."""

    pid: int
    status: str | None
    """None if the test wrote the text itself, with `print`."""
    hangs: bool = False


class PullOpened(Event):
    """The engine `pid` opened a pull request."""

    pid: int
    repo: str
    pull: int


class CiChanged(Event):
    """A pull request's CI is in a new state. The world looks whenever a stage ends."""

    repo: str
    pull: int
    state: CiState | Literal["closed"]


class WorkFound(Event):
    """A file's content, which the engine `pid` wrote in its worktree, is in a new place."""

    number: int
    """Counts the pieces of work in a world, from 1."""
    pid: int
    file: str
    place: WorkPlace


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
