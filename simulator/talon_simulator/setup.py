"""The ways in which hosts differ, as far as a Talon feature can tell."""

from dataclasses import dataclass, field
from typing import Any, Literal

AWAIT_HOOKS = (
    "workflow_await_signal_event_trust_verifier",
    "workflow_await_signal_privacy_transition_lock",
)
LIFECYCLE_SESSION = "feature-lifecycle"


@dataclass
class AgentSetup:
    storage: Literal["str", "path", "pathlike", "none"] = "str"
    """The type of `agent.storage_path`. `pathlike` is neither a `str` nor a `Path`."""
    talon_config: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    """`talon_host_context`. See `talon_simulator._host.context` for keys that are not plain."""
    context_as_object: bool = False
    missing_hooks: list[str] = field(default_factory=list)
    define: Literal["allowed", "refused", "queued", "broken"] = "allowed"
    """What becomes of a `workflow_define` from a lifecycle hook. Older hosts queue it."""
    consent: Literal["undecided", "granted", "denied"] = "undecided"
    """The operator's standing answer to a `consent_collect` gate."""
    approvals: bool = True
    """Whether there is a SecurityFeature with an approval queue."""
    shell: Literal["allowed", "asks", "absent"] = "allowed"
    """ComputerUseFeature, through which a feature runs `gh`."""
    turn_session: bool = True
    """Whether `get_turn_bound_session_id()` knows the session of a tool call."""
    scan_repos: list[str] = field(default_factory=list)
    """Where the daily dispatch looks for issues."""


OPERATOR_HEADER = "x-simulated-operator"
"""Stands for a login: JSON with the fields of the `OperatorContext` that policy should grant."""


@dataclass
class ConsoleSetup:
    talon: dict[str, Any] = field(default_factory=dict)
    """The host configuration's `talon` mapping."""
    catalog: dict[str, Any] = field(default_factory=dict)
    """What `claws.catalog` holds. See `talon_simulator._host.console.catalog`."""
    catalog_version: str | None = "1.3.0"
    runs_version: str | None = "1.1.0"
    """Of `workflows.runs`. None leaves a service out."""
    injected: dict[str, Any] | None = None
    """Injects an `operator_context_resolver`, which grants the login with these fields changed."""
