"""Finds the target as a Sovereign does, and reads what its distribution declares."""

import importlib.util
import os
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import Distribution, EntryPoint, entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.features.contributions import SetupFlow, await_contribution_result

from talon_simulator.errors import TargetUnusable

FEATURE_GROUP = "kestrel_sovereign.features"
FEATURE_NAME = "TalonCoordinatorFeature"
SETUP_GROUP = "kestrel_sovereign.setup_steps"


@dataclass(frozen=True)
class Target:
    feature_class: Any
    distribution: Distribution


def _entry_point() -> EntryPoint:
    entry = next(iter(entry_points(group=FEATURE_GROUP, name=FEATURE_NAME)), None)
    if entry is None or entry.dist is None:
        raise TargetUnusable(f"no distribution has the entry point {FEATURE_GROUP}:{FEATURE_NAME}")
    return entry


def locate_target() -> tuple[str, str]:
    """The name of its top-level package, and how the paths of its code begin. Imports nothing."""
    name = _entry_point().module.partition(".")[0]
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise TargetUnusable(f"the entry point {FEATURE_NAME} names {name}, which is not installed")
    directory = next(iter(spec.submodule_search_locations or []), None)
    return name, directory + os.sep if directory else str(spec.origin)


def load_target() -> Target:
    entry = _entry_point()
    assert entry.dist is not None
    return Target(entry.load(), entry.dist)


def describe(target: Target) -> dict[str, Any]:
    declared: dict[str, dict[str, bool]] = {}
    for entry in target.distribution.entry_points:
        if entry.group.startswith("kestrel_sovereign."):
            is_feature = entry.load() is target.feature_class
            declared.setdefault(entry.group, {})[entry.name] = is_feature
    return {"entry_points": declared, "requires": target.distribution.requires or []}


async def run_setup_steps(
    target: Target, project_dir: Path, secret: str, text: str, check: bool
) -> dict[str, list[str]]:
    """Run the published setup steps, for an operator who types `secret` and `text`."""
    seen: dict[str, list[str]] = {"steps": [], "recorded": [], "blocked": [], "shown": []}

    def typing(answer: str) -> Any:
        def prompt(message: str, default: str = "") -> str:
            seen["shown"].append(message)
            return answer or default  # as Sovereign's prompter does on a bare Enter

        return prompt

    context = SimpleNamespace(
        project_dir=project_dir,
        agent_data_root=project_dir / "agent_data",
        flow=SetupFlow.CHECK if check else SetupFlow.SETUP,
        prompter=SimpleNamespace(
            secret=typing(secret),
            text=typing(text),
            confirm=lambda message, default=True: True,
            info=seen["shown"].append,
        ),
        record=seen["recorded"].append,
        block=seen["blocked"].append,
    )
    for entry in target.distribution.entry_points.select(group=SETUP_GROUP):
        loaded = entry.load()
        declared = loaded() if callable(loaded) else loaded
        for registration in declared if isinstance(declared, tuple) else (declared,):
            seen["steps"].append(_label(registration))
            await await_contribution_result(registration.step(context))
    return seen


def _label(step: Any) -> str:
    return f"{step.name}:{step.classification.value}"


def _settings_of(value: Any) -> Any:
    """Code and files are known by what they do, so only their presence counts."""
    if is_dataclass(value):
        return {it.name: _settings_of(getattr(value, it.name)) for it in fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return "given" if callable(value) or isinstance(value, Path) else value


def contributions(feature: Any) -> dict[str, Any]:
    permissions = feature.get_feature_permission_defaults()
    schemas = [tool.schema for tool in feature.get_tools()]
    workflows = list(feature.get_workflow_registrations())
    return {
        "tools": {schema.name: schema.to_dict() for schema in schemas},
        "permissions": {
            schema.name: permissions.tool_overrides.get(schema.name, permissions.feature_default)
            for schema in (schemas if permissions else [])
        },
        "services": [
            {"name": each.descriptor.name, "scope": each.descriptor.scope, "agent": each.agent_id}
            for each in feature.get_service_registrations()
        ],
        "wait_providers": {
            each.name: each.provider.signal for each in feature.get_wait_provider_registrations()
        },
        "workflows": {
            each.name: {source.name: source.default_mode for source in each.sources}
            for each in workflows
        },
        "sources": {
            source.name: _settings_of(source) for each in workflows for source in each.sources
        },
        "setup_steps": [_label(step) for step in feature.get_setup_step_registrations()],
        "hooks": [str(getattr(hook, "name", hook)) for hook in feature.get_hooks()],
    }
