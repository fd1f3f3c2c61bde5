"""What would stop the host's daily dispatch, each with its remedy. Sovereign is silent on most."""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Any

import yaml
from dotenv import dotenv_values

from talon_reference import files
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import repo_name
from talon_reference.host import Host
from talon_reference.jobs import lane
from talon_reference.jobs.history import finished_runs
from talon_reference.workflows import PIPELINE, newest_live, stored_definitions

_ASKING_S, _LARGEST_STRATEGY = 15, 8 << 20
ASKED_OF_THE_HOST = ("pipeline", "grants", "schedule")
"""What cannot be checked from outside the agent."""
_TASK = "signal_dispatch"
_FEATURES = ("WorkflowsFeature", "StrategicMemoryFeature", "SchedulerFeature")
# Called when no person is there to approve.
_GRANTS = {
    "WorkflowsFeature": ("workflow_list_definitions", "workflow_define", "workflow_run"),
    "TalonCoordinatorFeature": ("talon_get_config",),
    "StrategicMemoryFeature": (_TASK,),
}


async def obstacles(talon: Coordinator) -> list[str]:
    is_opted_in = bool((await asyncio.to_thread(talon.configuration.feature)).pipeline_mode)
    found, is_live = await _definition(talon.host, is_opted_in)
    found += await asyncio.to_thread(_of_history, talon)
    if is_opted_in or is_live:
        try:
            async with asyncio.timeout(_ASKING_S):
                found += [each async for each in _of_the_host(talon.host, is_live)]
        except Exception as error:  # whatever the host does, the tools still work
            found.append(f"The host's grants and schedule cannot be read: {error!r}.")
        found += await asyncio.to_thread(lambda: _of_token() + _of_launches(talon))
        found += await _of_repositories(talon)
    return found


async def _definition(host: Host, is_opted_in: bool) -> tuple[list[str], bool]:
    if not host.can_be_asked:
        return [], False
    try:
        async with asyncio.timeout(_ASKING_S):
            if newest_live(await stored_definitions(host)):
                return [], True
    except Exception as error:
        return [
            f"Whether {PIPELINE} is defined (see pipeline_mode) cannot be told: {error}."
        ], False
    advice = (
        "pipeline_mode is set: restart, and read the log"
        if is_opted_in
        else "set pipeline_mode and restart"
    )
    return [f"No definition of {PIPELINE} is live, so a daily dispatch fails; {advice}."], False


def _of_history(talon: Coordinator) -> list[str]:
    history = finished_runs(talon.jobs.registry, talon.jobs.archive)
    if history["complete"]:
        return []
    return [f"The history is incomplete, so a daily dispatch stops: {history['reason']}"]


async def _of_the_host(host: Host, is_defined: bool) -> AsyncIterator[str]:
    if not host.can_be_asked:
        return
    if absent := [name for name in _FEATURES if host.feature(name) is None]:
        yield f"A daily dispatch needs {', '.join(absent)}; enable that for this agent."
    store: Any = getattr(host.feature("SecurityFeature"), "permission_store", None)
    for feature, tools in _GRANTS.items() if store else ():
        for tool in tools:
            is_needed = feature not in absent and not (is_defined and tool == "workflow_define")
            if is_needed and (await store.get_permission(feature, tool)).value not in (
                "allow",
                "auto",
            ):
                yield f"{tool} is not allowed, which stops a daily dispatch; allow it in {feature}."
    if scheduler := host.feature("SchedulerFeature"):
        tasks = (await scheduler.schedule_list()).data["tasks"]
        if not any(task["task_name"] == _TASK and task["enabled"] for task in tasks):
            yield f"No daily dispatch is scheduled; add or resume a schedule for {_TASK}."


def _of_token() -> list[str]:
    if os.environ.get("GITHUB_TOKEN") or dotenv_values(".env").get("GITHUB_TOKEN"):
        return []
    return ["The daily dispatch finds issues only with a token in GITHUB_TOKEN; set that too."]


def _of_launches(talon: Coordinator) -> list[str]:
    found = []
    if talon.pause.is_set:
        found.append("Dispatch is paused; call talon_resume.")
    if not talon.settings().policy.allow_background_jobs:
        found.append("Every launch is refused; set allow_background_jobs under [talon.policy].")
    try:
        lane.refuse_if_full(talon.project_parent(), talon.jobs.registry.read())
    except Refusal as refusal:
        found.append(f"A dispatch now would be refused: {refusal}")
    return found


async def _of_repositories(talon: Coordinator) -> list[str]:
    try:
        repos = await asyncio.to_thread(_scanned_repositories, talon.host)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        return [f"The daily dispatch cannot read scan_repos in STRATEGY.yaml; mend that: {error}"]
    if not repos:
        return [
            "The daily dispatch looks at no repository; list some under "
            "morning_signal_config.scan_repos in STRATEGY.yaml, and restart."
        ]
    found, settings = [], await asyncio.to_thread(talon.settings)
    for repo in repos:
        try:
            await Workspace.ready(repo_name(str(repo)), settings)
        except Refusal as refusal:
            found.append(f"The daily dispatch skips {repo}: {refusal}.")
    return found


def _scanned_repositories(host: Host) -> list[Any]:
    path = host.state_directory and host.state_directory / "STRATEGY.yaml"
    if not (path and path.exists()):
        return []
    match yaml.safe_load(files.head(path, _LARGEST_STRATEGY)):
        case {"morning_signal_config": {"scan_repos": list(repos)}}:
            return repos
    return []
