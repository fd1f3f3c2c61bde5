"""Sovereign's permission store, and the hook that asks it before each tool call."""

import contextvars
from typing import Any

from kestrel_sdk.features.contributions import PermissionLevel

from talon_simulator._host.channel import Channel
from talon_simulator._host.simulated.services import ApprovalQueue
from talon_simulator._host.taps.blame import emit_checked
from talon_simulator.events import Audited
from talon_simulator.setup import LIFECYCLE_SESSION, AgentSetup

is_unattended = contextvars.ContextVar("is_unattended", default=False)
"""True in a scheduled task."""
_HOST_DEFAULTS = {"signal_dispatch": PermissionLevel.ALLOW}


class Permissions:
    def __init__(self, channel: Channel, setup: AgentSetup, queue: ApprovalQueue) -> None:
        self._channel, self._setup, self._queue = channel, setup, queue
        self._defaults = dict(_HOST_DEFAULTS)
        self._owners: dict[str, str] = {}

    def register(self, feature: str, tools: list[str], declared: Any = None) -> None:
        self._owners |= dict.fromkeys(tools, feature)
        for tool in tools if declared else ():
            self._defaults[tool] = declared.tool_overrides.get(tool, declared.feature_default)

    async def get_permission(self, feature_name: str, tool_name: str) -> PermissionLevel:
        if tool_name == "consent_collect":
            levels = {"granted": PermissionLevel.ALLOW, "denied": PermissionLevel.DENY}
            return levels.get(self._setup.consent, PermissionLevel.ASK)
        if self._owners.get(tool_name) != feature_name:
            return PermissionLevel.ASK
        if level := self._setup.level_of(tool_name):
            return PermissionLevel(level)
        return self._defaults.get(tool_name, PermissionLevel.ASK)

    async def log_decision(
        self,
        feature_name: str,
        tool_name: str,
        action: str,
        decision: str,
        user_choice: str | None = None,
        args_summary: str | None = None,
    ) -> None:
        row = {
            "feature": feature_name,
            "action": action,
            "decision": decision,
            "user_choice": user_choice,
            "summary": args_summary,
        }
        audited = Audited(agent=self._channel.agent, tool=tool_name, row=row)
        emit_checked(self._channel, audited, "audit row")

    async def refusal(self, tool: str, arguments: dict[str, Any], session: str) -> str | None:
        """Why the call may not run, if so. It waits for a person where one can be asked."""
        feature = self._owners[tool]
        level = await self.get_permission(feature, tool)
        if level in (PermissionLevel.ALLOW, PermissionLevel.AUTO):
            return None
        if level is PermissionLevel.DENY:
            return f"the policy blocks {feature}.{tool}"
        if session in ("scheduler", LIFECYCLE_SESSION) or is_unattended.get():
            return f"{feature}.{tool} needs approval, and nobody can be asked"
        approved, _ = await self._queue.request_approval(feature, tool, arguments)
        return None if approved else f"{feature}.{tool} was not approved"
