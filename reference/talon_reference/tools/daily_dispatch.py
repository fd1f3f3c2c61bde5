"""What would stop the host's daily dispatch, each with its remedy. Sovereign is silent on most."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from talon_reference import credentials
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.git.workspace import Workspace
from talon_reference.github.client import GitHub, GitHubError
from talon_reference.github.names import repo_name
from talon_reference.host import Host
from talon_reference.jobs import lane
from talon_reference.jobs.history import finished_runs
from talon_reference.tools import backlog
from talon_reference.workflows import PIPELINE, newest_live, stored_definitions

_ASKING_S = 15
ASKED_OF_THE_HOST = ("pipeline", "grants", "schedule")
"""What cannot be checked from outside the agent."""
_TASK = "signal_dispatch"
_FEATURES = ("WorkflowsFeature", "StrategicMemoryFeature", "SchedulerFeature")
_OWN_FEATURE = "TalonCoordinatorFeature"
# A model reaches every tool through the first.
_AFTER_A_WAKE = ("talon_coordinator_feature", "talon_status", "talon_job_log", "talon_health")
# Called when no person is there to approve.
_GRANTS = {
    "WorkflowsFeature": ("workflow_list_definitions", "workflow_define", "workflow_run"),
    _OWN_FEATURE: ("talon_get_config",),
    "StrategicMemoryFeature": (_TASK,),
}


async def obstacles(talon: Coordinator) -> list[str]:
    is_opted_in = bool((await asyncio.to_thread(talon.configuration.feature)).pipeline_mode)
    found, is_live = await _definition(talon.host, is_opted_in)
    found += await _of_own_token()
    found += await asyncio.to_thread(_of_history, talon)
    if is_opted_in or is_live:
        try:
            async with asyncio.timeout(_ASKING_S):
                found += [each async for each in _of_the_host(talon.host, is_live)]
        except Exception as error:  # whatever the host does, the tools still work
            found.append(f"The host's grants and schedule cannot be read: {error!r}.")
        found += await asyncio.to_thread(_of_launches, talon)
        found += await _of_repositories(talon)
    return found


async def hindrances(host: Host) -> list[str]:
    """What stops no dispatch, but keeps a woken agent from acting when nobody can approve."""
    store: Any = getattr(host.feature("SecurityFeature"), "permission_store", None)
    with contextlib.suppress(Exception):  # `obstacles` tells of a store that cannot be read
        async with asyncio.timeout(_ASKING_S):
            lacking = [it for it in _AFTER_A_WAKE if not await _is_allowed(store, _OWN_FEATURE, it)]
        advice = f"To follow up a wake on its own, the agent needs {', '.join(lacking)} allowed"
        return [f"{advice} in {_OWN_FEATURE}."] if lacking else []
    return []


async def _is_allowed(store: Any, feature: str, tool: str) -> bool:
    return (await store.get_permission(feature, tool)).value in ("allow", "auto")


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
            if is_needed and not await _is_allowed(store, feature, tool):
                yield f"{tool} is not allowed, which stops a daily dispatch; allow it in {feature}."
    if scheduler := host.feature("SchedulerFeature"):
        tasks = (await scheduler.schedule_list()).data["tasks"]
        if not any(task["task_name"] == _TASK and task["enabled"] for task in tasks):
            yield f"No daily dispatch is scheduled; add or resume a schedule for {_TASK}."


async def _of_own_token() -> list[str]:
    try:
        async with asyncio.timeout(_ASKING_S), GitHub() as github:
            await github.request("GET", "/rate_limit")  # any kind of token may, and it is free
    except (GitHubError, TimeoutError) as error:
        source, why = credentials.token_source(), str(error) or "no answer"
        return [f"GitHub cannot be asked with the token in {source}: {why}."]
    return []


async def _of_backlog(scan: backlog.Scan) -> list[str]:
    try:
        async with asyncio.timeout(_ASKING_S):
            return list((await backlog.ready_issues(scan, []))[1].values())
    except TimeoutError:
        return [f"GitHub did not list the issues of scan_repos within {_ASKING_S} s."]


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
        scan = await asyncio.to_thread(backlog.read_scan, talon.host)
    except Refusal as refusal:
        return [str(refusal)]
    found = await _of_backlog(scan)
    if not scan.repos:
        return [
            *found,
            "The daily dispatch looks at no repository; list some under "
            "morning_signal_config.scan_repos in STRATEGY.yaml, and restart.",
        ]
    settings = await asyncio.to_thread(talon.settings)
    for repo in scan.repos:
        try:
            await Workspace.ready(repo_name(repo), settings)
        except Refusal as refusal:
            found.append(f"The daily dispatch skips {repo}: {refusal}.")
    return found
