"""The shapes of configuration. Keys that are not here are the host's, and are left alone."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
)


def _word(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.strip().lower() or None


def _path_text(value: Any) -> Any:
    value = os.fspath(value) if isinstance(value, Path) else value
    if not isinstance(value, str):
        return value
    if value.strip() not in ("", value):
        raise ValueError("it begins or ends with white space, so it is probably another path")
    return value.strip() or None


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


Word = BeforeValidator(_word)
BackendName = Literal["claude", "codex", "opencode"]
LaneName = Literal["oauth", "api_key", "provider_config"]
PipelineMode = Literal["autonomous", "consent"]
PathText = Annotated[
    Annotated[str, Field(pattern=r"^[^\x00]*$")] | None, BeforeValidator(_path_text)
]
Count = Annotated[PositiveInt, BeforeValidator(_no_truth_value)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Runtime(BaseModel, extra="allow"):
    engine_executable: PathText = Field(
        default=None, validation_alias=AliasChoices("engine_executable", "talon_bin")
    )
    project_parent: PathText = None
    running_agent_source_root: PathText = None
    operator_state_path: PathText = None


class Policy(BaseModel, extra="allow"):
    allowed_backends: list[Annotated[BackendName, Word]] = ["claude", "codex", "opencode"]
    allow_api_billing: bool = False
    require_worktree: bool = True
    require_sandboxed_workspace: bool = True
    allow_background_jobs: bool = True
    dispatcher: Name | None = None
    archive_after_days: Count | None = None
    pass_variables: list[Name] = []


class Preference(BaseModel, extra="allow"):
    default_backend: Annotated[BackendName, Word] = "claude"
    default_model: str | None = None
    default_auth_lane: Annotated[LaneName | None, Word] = None
    max_iterations: Count = 3
    max_turns: Count = 50
    skip_clarification: bool = True
    self_review: bool = True


class Settings(BaseModel, extra="allow"):
    """The `[talon]` table."""

    runtime: Runtime = Runtime()
    policy: Policy = Policy()
    preference: Preference = Preference()

    _misplaced: list[str] = PrivateAttr(default_factory=list)

    def note_misplaced(self, keys: list[str]) -> None:
        self._misplaced = keys

    def unknown_keys(self) -> list[str]:
        """They are kept and ignored, so a misspelt or misplaced one would go unnoticed."""
        tables = {
            "talon": self,
            **{f"talon.{name}": getattr(self, name) for name in Settings.model_fields},
        }
        return self._misplaced + [
            f"{name}.{key}" for name, table in tables.items() for key in table.model_extra or {}
        ]


class FeatureConfig(BaseModel):
    """Where Talon's settings are, and whether this agent defines the coding pipeline."""

    model_config = ConfigDict(extra="forbid")

    config_path: PathText = Field(None, description="A TOML file with the [talon.*] tables.")
    runtime: Runtime | None = Field(
        None, description="Overrides [talon.runtime], key by key. In a form, give JSON."
    )
    pipeline_mode: Annotated[PipelineMode | None, Word] = Field(
        None, description="Without it no pipeline is defined, and a daily dispatch has none to run."
    )


def absolute(path: str) -> Path:
    """Links stay as they are: the engine is given the paths that the operator wrote."""
    return Path(os.path.abspath(os.path.expanduser(path)))
