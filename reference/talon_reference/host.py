"""Everything that the feature asks of its agent. `talon_host_context` overrides the agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

UNSET: Any = object()


def get_current_signal() -> Any:
    try:
        # Only now: a host has it loaded, and the shell command would wait seconds for it.
        from kestrel_sovereign.signals.context import get_current_signal as current
    except ImportError:  # another host names the current signal in its context
        return None
    return current()


@dataclass(frozen=True)
class AgentOnDisk:
    """Stands for an agent outside its process, where only its files can be reached."""

    agent_name: str
    storage_path: Path
    talon_config: Any = None


@dataclass(frozen=True)
class WorkflowStage:
    run_id: str
    name: str | None


class Host:
    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def from_context(self, name: str) -> Any:
        """`UNSET` if the context leaves it out, which is not the same as None."""
        context = getattr(self.agent, "talon_host_context", None)
        if isinstance(context, Mapping):
            return context.get(name, UNSET)
        return getattr(context, name, UNSET)

    def get(self, name: str) -> Any:
        value = self.from_context(name)
        return getattr(self.agent, name, None) if value is UNSET else value

    def feature(self, name: str) -> Any:
        find = getattr(self.agent, "get_feature", None)
        return find(name) if find else None

    @property
    def can_be_asked(self) -> bool:
        """Whether its features, such as Workflows and the scheduler, are within reach."""
        return not isinstance(self.agent, AgentOnDisk)

    @property
    def name(self) -> str | None:
        return _text(self.get("agent_name"))

    @property
    def did(self) -> str | None:
        if (named := self.from_context("did")) is not UNSET:
            return _text(named)
        return _text(self.get("did")) or _text(getattr(self.agent, "agent_id", None))

    @property
    def state_directory(self) -> Path | None:
        storage = self.get("storage_path")
        is_location = isinstance(storage, str | Path) and str(storage) not in ("", ":memory:")
        return Path(storage).expanduser().absolute().parent if is_location else None

    def origin_session(self) -> str | None:
        of_the_turn = getattr(self.agent, "get_turn_bound_session_id", lambda: None)
        return _text(self._current("origin_session_id", of_the_turn))

    def workflow_stage(self) -> WorkflowStage | None:
        """The stage whose handler is running. Nothing else binds a job to its run."""
        signal = self._current("current_signal", get_current_signal)
        if getattr(signal, "kind", None) != "workflow.stage" or not signal.session_id:
            return None
        causes = [it.source for it in signal.causation_chain if it.source.startswith("workflow.")]
        return WorkflowStage(signal.session_id, causes[-1].rpartition(".")[2] if causes else None)

    async def ask_approval(self, tool: str, **arguments: Any) -> tuple[bool, str]:
        """Whether a person approved, and the scope of the answer. No queue is no approval."""
        queue = getattr(self.feature("SecurityFeature"), "approval_queue", None)
        if queue is None:
            return False, "no_approval_queue"
        approved, scope = await queue.request_approval(
            feature_name="talon", tool_name=tool, tool_args=arguments
        )
        return bool(approved), str(scope)

    def _current(self, name: str, otherwise: Any) -> Any:
        if callable(getter := self.from_context(f"get_{name}")):
            return getter()
        value = self.from_context(name)
        return otherwise() if value is UNSET else value


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value.strip() or None
