"""Whether a dispatch would work now, and if not, why."""

import asyncio
import os
from pathlib import Path
from typing import Any

from kestrel_sdk.tools.base import ToolCategory
from kestrel_sdk.tools.result import ToolResult

from talon_reference import __version__, credentials, programs
from talon_reference.config.model import absolute
from talon_reference.config.source import required_path
from talon_reference.coordinator import Coordinator
from talon_reference.engine.backend import choose_backend
from talon_reference.engine.command import find_engine
from talon_reference.errors import Refusal
from talon_reference.git.run import Git, GitError
from talon_reference.jobs import lane
from talon_reference.jobs.held import held_jobs
from talon_reference.jobs.history import last_dispatch
from talon_reference.text import one_line
from talon_reference.tools.daily_dispatch import hindrances, obstacles
from talon_reference.tools.declare import ToolGroup, talon_tool

_PROBE_S = 15
_STATUS_OF_STATE = {
    "talon_not_dispatcher": "not_dispatcher",
    "talon_lane_unavailable": "lane_unavailable",
    "talon_policy_rejected": "env_error",
    "engine_error": "engine_error",
    "registry_unreadable": "registry_unreadable",
}


class HealthTools(ToolGroup):
    @talon_tool("health", ToolCategory.SYSTEM, healthy=False)
    async def talon_health(self) -> ToolResult:
        """Check the configuration, the credentials, the engine and the daily dispatch."""
        report = await _probe(self.talon)
        if not report["healthy"]:
            return ToolResult.failed(report["error"], data=report)
        opening = "Talon needs attention." if report["needs_attention"] else "Talon is ready."
        said = [opening, *report["warnings"]]
        if latest := report["last_dispatch"]:
            said.append(f"The last dispatch was job {latest['job_id']}, at {latest['started_at']}.")
        return ToolResult.ok(" ".join(said), data=report)


def quick_report(talon: Coordinator) -> dict[str, Any]:
    """Everything that can be known without running the engine."""
    try:
        return {"healthy": True, "status": "ready", **_facts(talon)}
    except Refusal as refusal:
        status = _STATUS_OF_STATE.get(refusal.data.get("state", ""), "configuration_error")
        return {"healthy": False, "status": status, "error": str(refusal)}


async def _probe(talon: Coordinator) -> dict[str, Any]:
    report = await asyncio.to_thread(quick_report, talon)
    if not report["healthy"]:
        return report
    try:
        await Git(Path(report["project_parent"]))("version")
    except GitError as error:
        return report | {"healthy": False, "status": "configuration_error", "error": str(error)}
    environment = await asyncio.to_thread(lambda: choose_backend(talon.settings()).environment())

    async def ask(flag: str) -> programs.Finished:
        argv = [report["binary"], flag]
        return await programs.run(argv, cwd=None, environment=environment, timeout_s=_PROBE_S)

    try:
        version, usage = await ask("--version"), await ask("--help")
        if usage.code:
            raise OSError(f"--help failed: {usage.error_text}")
    except OSError as error:
        return report | {
            "healthy": False,
            "status": "engine_error",
            "error": f"the engine: {error}",
        }
    said = version.stdout.decode(errors="replace").strip().partition("\n")[0]
    registry, archive = talon.jobs.registry, talon.jobs.archive
    stops = [*await obstacles(talon), *(await asyncio.to_thread(held_jobs, registry)).values()]
    return report | {
        "warnings": stops + report["warnings"] + await hindrances(talon.host),
        "needs_attention": bool(stops),
        "last_dispatch": await asyncio.to_thread(last_dispatch, registry, archive),
        "engine_version": None if version.code else one_line(said, 200),
    }


def _refuse_without_a_settings_file(config_path: str | None) -> None:
    if not config_path:
        raise Refusal(
            "project_parent is not set, and neither is config_path. Name Talon's settings file "
            "there, under [features.talon.config] in this agent's kestrel.toml."
        )
    if not absolute(config_path).exists():
        raise Refusal(f"project_parent is not set, and there is no settings file {config_path}.")


def _facts(talon: Coordinator) -> dict[str, Any]:
    settings = talon.settings_for_dispatch()
    if not settings.runtime.project_parent:
        _refuse_without_a_settings_file(talon.configuration.feature().config_path)
    paths: dict[str, Path] = {
        name: required_path(settings.runtime, name)
        for name in ("project_parent", "running_agent_source_root")
    }
    for name, path in paths.items():
        if not path.is_dir():
            raise Refusal(f"{name} is {path}, which is not a directory")
    engine, backend = find_engine(settings.runtime), choose_backend(settings)
    backend.environment()
    lane.lane_size(paths["project_parent"])
    running = lane.occupants(talon.jobs.registry.read())
    return {
        "feature_version": __version__,
        **{name: str(path) for name, path in paths.items()},
        **dict.fromkeys(("engine_executable", "binary"), str(engine)),
        "env": {
            "backend": backend.name,
            "auth_lane": backend.lane,
            "stripped_anthropic_keys": backend.withheld(),
            "github_token_source": credentials.token_source(),
            "env_var_count": len(os.environ),
        },
        "paused": talon.pause.is_set,
        "warnings": [f"The key {key} is unknown, and ignored." for key in settings.unknown_keys()],
        "lane": lane.describe_lane(paths["project_parent"], running),
    }
