"""The `talon` mapping of the host's configuration."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from talon_reference.config.model import FeatureConfig, PathText, Runtime, Settings, absolute
from talon_reference.config.source import load_settings, required_path, validated


class HostConfig(FeatureConfig):
    operator_state_path: PathText = None
    catalog: Literal["built-in"] | None = None
    operators: tuple[Annotated[str, Field(pattern=r"^\S+@\S+$", max_length=254)], ...] = ()
    """The addresses of those who may use the built-in catalog without the host's key."""
    worker_concurrency: int = Field(default=1, ge=1, le=8)
    operator_context_resolver: Callable[..., Any] | None = None
    execution_context_resolver: Callable[..., Any] | None = None

    def settings(self) -> Settings:
        return load_settings(self, Runtime())

    def project_parent(self) -> Path:
        return required_path(self.settings().runtime, "project_parent")

    def state_root(self) -> Path:
        named = self.operator_state_path or self.settings().runtime.operator_state_path
        return absolute(named) if named else self.project_parent() / ".talon-operator-state"


def host_config(whole: Mapping[str, Any]) -> HostConfig:
    """Without a resolver of its own, Talon is held to the one that the host gave Workflows."""
    config = validated(HostConfig, whole.get("talon", {}), "the host's configuration", "talon")
    if config.operator_context_resolver is not None:
        return config
    nested = (whole.get("workflows") or {}).get("operator_context_resolver")
    shared = nested or whole.get("workflows_operator_context_resolver")
    return config.model_copy(update={"operator_context_resolver": shared})
