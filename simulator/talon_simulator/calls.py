"""Everything that a test can ask of a host process, one type each.

Pass one to `ask`, or to `begin` to do other things while it is open:
`agent.ask(calls.Configure({"config_path": path}))`. The type's parameter is that of the answer.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, dataclass_transform

__all__ = [
    "ActiveHandles",
    "Arm",
    "Boot",
    "Configuration",
    "Configure",
    "Contributions",
    "Control",
    "Decide",
    "Disarm",
    "Dismiss",
    "Distribution",
    "FailWakes",
    "FinishedRuns",
    "FlushCoverage",
    "GiveUp",
    "Hold",
    "Http",
    "Incept",
    "Observe",
    "PlainHealth",
    "Poll",
    "Projection",
    "Provider",
    "Publish",
    "Release",
    "Request",
    "Resources",
    "Revoke",
    "Service",
    "SetupSteps",
    "Shutdown",
    "Stage",
    "Surface",
    "Tool",
    "WorkspaceReadiness",
]

Answer = TypeVar("Answer")
Json = dict[str, Any]

BY_METHOD: dict[str, type["Request[Any]"]] = {}
"""Each type by the name under which `call` and `start` know it."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Request(Generic[Answer]):
    """The base of every call."""

    method: ClassVar[str]
    """The name under which `HostProcess.call` and `HostProcess.start` know it."""

    def __init_subclass__(cls, method: str = "") -> None:
        dataclass(frozen=True)(cls)
        if method:
            cls.method, BY_METHOD[method] = method, cls

    @property
    def label(self) -> str:
        """The `method` of its `Called` and `Returned` events."""
        return str(vars(self).get("name", self.method))

    @property
    def shown(self) -> Json:
        """The `arguments` of its `Called` event."""
        return dict(vars(self).get("arguments", vars(self)))


class Boot(Request[str | None], method="boot"):
    """Internal: bring the feature up. An agent answers with its DID."""

    durable: Json
    """What this host stored in the world before it last went down."""


class Shutdown(Request[None], method="shutdown"):
    """Internal: take the feature down in good order."""


class Arm(Request[None], method="arm"):
    """Internal: arm a fault. `HostProcess.armed` lists them."""

    fault: str
    limit: int | None = None
    at: int | None = None
    seconds: int | None = None

    @property
    def shown(self) -> Json:
        """The `arguments` of its `Called` event: only what was given."""
        return {name: value for name, value in vars(self).items() if value is not None}


class Disarm(Request[None], method="disarm"):
    """Internal: take the armed fault away."""


class GiveUp(Request[None], method="give_up"):
    """Internal: cancel the task of an open call."""

    call_id: int


class HoldPoints(Request[int], method="hold_points"):
    """Count the points that the target has passed since a `hold` was armed."""


class Resources(Request[dict[str, int]], method="resources"):
    """Count `descriptors`, `tasks`, `threads`, live `children`, `zombies` and `temporary files`."""


class FlushCoverage(Request[None], method="flush_coverage"):
    """Internal: save what coverage.py has measured so far."""


class Incept(Request[list[str]], method="incept"):
    """Internal: create a real Sovereign's identity and database. Answers the modules it took."""


class Tool(Request[Any], method="tool"):
    """Call a tool of the agent, as a turn in `session` would."""

    name: str
    arguments: Json
    session: str


class Poll(Request[Json], method="poll"):
    """Ask the wait provider about the job `handle`. Answers `outcome`, `summary` and `data`."""

    handle: str


class ActiveHandles(Request[list[str]], method="active_handles"):
    """Ask the wait provider for the ids of the jobs that the host should keep polling."""


class FinishedRuns(Request[Json], method="finished_runs"):
    """Ask the wait provider for past jobs. Answers `complete`, `reason` and `runs`."""


class WorkspaceReadiness(Request[Json], method="workspace_readiness"):
    """Ask the wait provider whether `repo` has a workspace. Answers `provisioned`, and more."""

    repo: str


class Provider(Request[Any], method="provider"):
    """Any other method of the wait provider. It gets the values in their order, as from a host."""

    name: str
    arguments: Json


class Service(Request[Any], method="service"):
    """Await a method of the service `talon.coordinator`, as another feature does: no tool layer
    checks, converts or drops its arguments."""

    name: str
    arguments: Json


class Stage(Request[Json], method="stage"):
    """Run a source's handler as a stage of another workflow. Answers `output`, or `error`."""

    name: str
    arguments: Json
    run_id: str


class Publish(Request[None], method="publish"):
    """Hand the dispatcher an event, as any other producer on the host could."""

    source: str
    payload: Json
    session: str


class Configure(Request[Json], method="configure"):
    """Apply configuration through the SDK. Answers `error`, which is None if it was accepted."""

    config: Json


class Configuration(Request[Json], method="configuration"):
    """Answers the configuration's `schema` and `values`."""


class PlainHealth(Request[Json], method="plain_health"):
    """Call the feature's `health()`. Answers `synchronous` and, if it is, `answer`."""


class Distribution(Request[Json], method="distribution"):
    """Answers the `entry_points` and `requires` that the target's distribution declares."""


class Contributions(Request[Json], method="contributions"):
    """Answers `tools`, `permissions`, `services`, `wait_providers`, `workflows` and `hooks`.

    It also answers `setup_steps`: those of the running feature, each as `name:classification`.
    `sources` has each signal source's settings, such as its `rate_limit`.
    """


class SetupSteps(Request[dict[str, list[str]]], method="setup_steps"):
    """Run the setup steps, for an operator who types `secret` and `text`."""

    project_dir: str
    secret: str
    text: str
    check: bool


class Decide(Request[None], method="decide"):
    """Answer every request in the approval queue."""

    approve: bool


class Dismiss(Request[None], method="dismiss"):
    """End every request in the approval queue with no person's answer.

    `scope` says why, as a Sovereign does: `denied` by policy, `timeout` or `cancelled`.
    """

    scope: str


class Observe(Request[None], method="observe"):
    """Put a `talon_job` event into the agent's observability store."""

    metadata: Json


class FailWakes(Request[None], method="fail_wakes"):
    """Make the next turns that a signal starts fail, as when the model is unreachable."""

    times: int


class Hold(Request[None], method="hold"):
    """Keep runs inside a stage, just before or just after the feature's handler."""

    stage: str
    after_handler: bool


class Release(Request[None], method="release"):
    """Let held runs go on."""


class Surface(Request[Json], method="surface"):
    """Of the console: answers the host feature's `name`, `capability`, `services` and `ui`."""


class Revoke(Request[None], method="revoke"):
    """Of the console: its policy leaves the login of this name only the right to read."""

    name: str


class Http(Request[Json], method="http"):
    """Of the console: one request. Answers `status`, `headers` and `text`."""

    name: str
    """The method and the path, as in `GET /api/talon/runs`."""
    arguments: Json
    """Only for the trace."""
    headers: dict[str, str]
    body: str
    """In base64."""


class Projection(Request[Json], method="projection"):
    """Of the console: a run as Workflows' own panel would show it."""

    run_id: str
    headers: dict[str, str]


class Control(Request[bool], method="control"):
    """Of the console: a control from Workflows' own panel. Answers False if it conflicts."""

    run_id: str
    action: str
    stage_id: str | None
    key: str
    headers: dict[str, str]
