"""What the feature reads of its agent, with the host context's overrides applied."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import Refusal

ABSENT: Any = object()


def member(holder: Any, key: str, default: Any = None) -> Any:
    """Hosts hand over mappings and objects alike."""
    if isinstance(holder, Mapping):
        return holder.get(key, default)
    return getattr(holder, key, default)


class Host:
    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def override(self, key: str, default: Any = None) -> Any:
        return member(getattr(self.agent, "talon_host_context", None), key, default)

    def get(self, key: str) -> Any:
        value = self.override(key, ABSENT)
        return getattr(self.agent, key, None) if value is ABSENT else value

    def state_directory(self) -> Path | None:
        storage = self.get("storage_path")
        return Path(storage).absolute().parent if isinstance(storage, str | Path) else None

    def origin_session(self) -> str | None:
        session = self._current("origin_session_id")
        if session is ABSENT:
            getter = getattr(self.agent, "get_turn_bound_session_id", None)
            session = getter() if getter else None
        return session if isinstance(session, str) else None

    def run_and_stage(self) -> tuple[str | None, str | None]:
        signal = self._current("current_signal")
        if signal is ABSENT:
            signal = sovereign_signal()
        if member(signal, "kind") != "workflow.stage":
            return None, None
        chain = member(signal, "causation_chain")
        stage = member(chain[-1], "source", "").rpartition(".")[2] if chain else None
        return member(signal, "session_id"), stage

    async def require_approval(self, tool_name: str, **tool_args: Any) -> None:
        queue = getattr(self.agent.get_feature("SecurityFeature"), "approval_queue", None)
        if queue is None:
            raise Refusal(f"{tool_name} needs approval, and this host has no approval queue")
        approved, scope = await queue.request_approval(
            feature_name="talon", tool_name=tool_name, tool_args=tool_args
        )
        if not approved:
            raise Refusal(f"{tool_name} was not approved: {scope}")

    def _current(self, key: str) -> Any:
        getter = self.override(f"get_{key}")
        return getter() if callable(getter) else self.override(key, ABSENT)


def sovereign_signal() -> Any:
    try:
        context = importlib.import_module("kestrel_sovereign.signals.context")
    except ImportError:
        return None
    return context.get_current_signal()
