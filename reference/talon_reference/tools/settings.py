"""The tools that show Talon's settings and change its preference."""

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference.config.document import BrokenConfiguration
from talon_reference.config.update import update_preference
from talon_reference.engine.backend import choose_backend
from talon_reference.errors import Refusal
from talon_reference.text import redact
from talon_reference.tools.declare import ToolGroup, talon_tool


class SettingsTools(ToolGroup):
    @talon_tool("config", success=False)
    async def talon_get_config(self) -> ToolResult:
        """Show the operator's policy, and the preference that talon_set_config changes."""
        shown = redact(
            self.talon.settings().model_dump(mode="json", include={"policy", "preference"})
        )
        return ToolResult.ok("Talon's policy and preference.", data={"success": True, **shown})

    @talon_tool("set-config", ToolCategory.SYSTEM, success=False)
    async def talon_set_config(
        self,
        default_backend: str | None = None,
        default_model: str | None = None,
        default_auth_lane: str | None = None,
        max_iterations: int | None = None,
        max_turns: int | None = None,
        skip_clarification: bool | None = None,
        self_review: bool | None = None,
    ) -> ToolResult:
        """Change the defaults of talon_claim. A new backend drops the old one's model and lane."""
        given = {
            "default_backend": default_backend,
            "default_model": default_model,
            "default_auth_lane": default_auth_lane,
            "max_iterations": max_iterations,
            "max_turns": max_turns,
            "skip_clarification": skip_clarification,
            "self_review": self_review,
        }
        changes = {key: value for key, value in given.items() if value is not None}
        if default_model is not None and not default_model.strip():
            raise Refusal("default_model is blank; leave it out for the provider's default")
        if (path := self.talon.configuration.settings_path()) is None:
            raise BrokenConfiguration("config_path is not set, so there is no file to change")
        outcome = update_preference(path, changes, check=choose_backend)
        return ToolResult.ok(f"The preference is in {path}.", data={"success": True, **outcome})
