"""The ways in which hosts differ, as far as a Talon feature can tell."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

__all__ = ["AWAIT_HOOKS", "AgentSetup", "ConsoleSetup"]

AWAIT_HOOKS = (
    "workflow_await_signal_event_trust_verifier",
    "workflow_await_signal_privacy_transition_lock",
)
"""The agent's attributes that Workflows needs for a stage that waits for a signal."""
LIFECYCLE_SESSION = "feature-lifecycle"
DAILY_CRON = "5 8 * * *"


@dataclass
class AgentSetup:
    """`agent.setup`. Change it before a boot."""

    storage: Literal["str", "relative", "path", "pathlike", "none"] = "str"
    """The type of `agent.storage_path`. `relative` is a `str` that starts from the working
    directory. `pathlike` is neither a `str` nor a `Path`."""
    talon_config: dict[str, Any] | None = None
    """The agent's `talon_config` attribute, if it is to have one."""
    context: dict[str, Any] | None = None
    """The agent's `talon_host_context`, if it is to have one.

    A `get_…` key becomes a call that returns the value. `current_signal` is a run id, and becomes
    that run's stage signal. `dispatcher` set to true becomes a second dispatcher.
    `observability_store` is a list of events, each of the agent in its `agent_name` or else of
    any; or `"broken"`, for a store whose queries raise. Every other value is passed as it is.
    """
    context_as_object: bool = False
    """Whether that context has attributes, instead of being a mapping."""
    missing_hooks: list[str] = field(default_factory=list)
    """Which of `AWAIT_HOOKS` the agent lacks."""
    define: Literal["allowed", "refused", "queued", "broken"] = "allowed"
    """What becomes of a `workflow_define` from a lifecycle hook. Older hosts queue it."""
    consent: Literal["undecided", "granted", "denied"] = "undecided"
    """The operator's standing answer to a `consent_collect` gate."""
    approvals: bool = True
    """Whether there is a SecurityFeature with an approval queue."""
    shell: Literal["allowed", "asks", "absent"] = "allowed"
    """ComputerUseFeature, through which a feature runs `gh`. Its commands get no token."""
    turn_session: bool = True
    """Whether `get_turn_bound_session_id()` knows the session of a tool call."""
    scan_repos: list[str] = field(default_factory=list)
    """Where the daily dispatch looks for issues."""
    dispatches_daily: bool = False
    """Whether the scheduler calls `signal_dispatch` by itself, each day at 08:05 UTC."""
    grants: list[str] = field(default_factory=lambda: ["*"])
    """The tools that the operator has allowed, by name or by a pattern such as `workflow_*`.

    Any other has the level that its feature declares, which is usually to ask a person. Where
    nobody can be asked, as in a lifecycle hook or a scheduled task, the call is refused.
    """
    denials: list[str] = field(default_factory=list)
    """The tools that the operator has denied, whatever `grants` says."""
    needs_sovereign: str | None = None
    """The oldest Sovereign that does what the test stages. On an older one it is not applicable."""

    def level_of(self, tool: str) -> Literal["allow", "deny"] | None:
        """What the operator has set for a tool, if anything."""
        if any(fnmatchcase(tool, pattern) for pattern in self.denials):
            return "deny"
        return "allow" if any(fnmatchcase(tool, pattern) for pattern in self.grants) else None


OPERATOR_HEADER = "x-simulated-operator"
"""Stands for a login: JSON with the fields of the `OperatorContext` that policy should grant."""


@dataclass
class ConsoleSetup:
    """`world.console.setup`. Change it before a boot. `Operator` fills in a working one."""

    talon: dict[str, Any] = field(default_factory=dict)
    """The host configuration's `talon` mapping. If it is empty, the host has none."""
    catalog: dict[str, Any] = field(default_factory=dict)
    """What `claws.catalog` holds. `operating.catalog_for` makes an example."""
    catalog_version: str | None = "1.3.0"
    """Of `claws.catalog`. None leaves the service out."""
    runs_version: str | None = "1.1.0"
    """Of `workflows.runs`. None leaves the service out."""
    injected: dict[str, Any] | None = None
    """Injects an `operator_context_resolver`, which grants the login with these fields changed."""
    injected_for: Literal["talon", "workflows"] = "talon"
    """The mapping of the host's configuration that holds that resolver."""
    at_start: dict[str, Any] | None = None
    """Injects an `execution_context_resolver`, which answers as if for this login."""
    is_listed_first: bool = False
    """It starts before `workflows.runs` is ready, unless it holds a `ServiceRequirement` for it."""
    catalog_has_policy: bool | None = None
    """Whether `claws.catalog` has `resolve_operator_context`. By default it has from 1.3.0."""
    revoked: list[str] = field(default_factory=list)
    """The names of the logins that `Console.revoke` has left only the right to read."""
