"""One agent's Talon: its host, configuration, jobs and triggers."""

import asyncio
import os
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from talon_reference import files
from talon_reference.alerts import Alerts
from talon_reference.config.document import BrokenConfiguration
from talon_reference.config.model import Settings
from talon_reference.config.source import Configuration, required_path
from talon_reference.engine.command import Request
from talon_reference.errors import Refusal
from talon_reference.git.workspace import Workspace
from talon_reference.github.names import repo_name
from talon_reference.host import Host
from talon_reference.jobs.batch import bounded
from talon_reference.jobs.earlier_work import cleared
from talon_reference.jobs.pause import Pause
from talon_reference.jobs.plan import Origin, plan_launch
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import jobs_directory
from talon_reference.jobs.supervisor import Supervisor
from talon_reference.triggers.supervisor import Triggers


class Coordinator:
    def __init__(self, agent: Any) -> None:
        self.host = Host(agent)
        self.configuration = Configuration(self.host)
        self.changing_configuration = asyncio.Lock()
        """A change reads a file and writes it back in a thread, so two must take turns."""

    @cached_property
    def jobs(self) -> Supervisor:
        state = self.host.state_directory
        return Supervisor(
            jobs_directory(state) if state else _machine_wide_directory(), self.settings
        )

    @cached_property
    def alerts(self) -> Alerts:
        return Alerts(self.host)

    @cached_property
    def pause(self) -> Pause:
        return Pause(self.jobs.registry.directory)

    @property
    def can_have_triggers(self) -> bool:
        return self.host.state_directory is not None

    @cached_property
    def triggers(self) -> Triggers:
        if not (state := self.host.state_directory):
            raise BrokenConfiguration("triggers need an agent with a storage_path")
        # Not among the jobs, so that the lane and `kestrel-feature-talon` never see them.
        return Triggers(state / "talon_triggers", self.host, self.pause, self.settings)

    def settings(self) -> Settings:
        return self.configuration.settings()

    def project_parent(self) -> Path:
        return required_path(self.settings().runtime, "project_parent")

    def settings_for_dispatch(self) -> Settings:
        try:
            settings = self.settings()
        except BrokenConfiguration as broken:
            raise Refusal(str(broken), state="invalid_talon_runtime") from None
        if (named := settings.policy.dispatcher) not in (None, self.host.name):
            raise Refusal(
                f"[talon.policy] dispatcher is {named}, and this agent is {self.host.name}",
                state="talon_not_dispatcher",
                reason_code="TALON_NOT_DISPATCHER",
                dispatcher=named,
                agent_name=self.host.name,
            )
        return settings

    async def dispatch(self, request: Request) -> Job:
        """The one way in which the tools and the pipeline start the engine."""
        request = replace(request, repo=repo_name(request.repo))
        request.check()
        # Made here, and not by whichever of two threads comes first.
        launcher, pause = self.jobs.launcher, self.pause
        settings = await asyncio.to_thread(self.settings_for_dispatch)
        workspace = await Workspace.ready(request.repo, settings)
        origin = self._origin()
        plan = await asyncio.to_thread(plan_launch, request, settings, workspace, origin)
        await asyncio.to_thread(pause.refuse_if_set)
        plan = await bounded(plan)
        if running := await asyncio.to_thread(launcher.already_running, plan):
            return running
        plan = await cleared(plan, workspace, self.jobs.registry)
        # The pause again, as one may have come during these waits.
        return await launcher.launch(plan, check=pause.refuse_if_set)

    async def pause_dispatch(self) -> None:
        """Once this returns, no launch of this agent is still to come."""
        await asyncio.to_thread(self.pause.set)
        await self.jobs.registry.earlier_writes()

    async def resume_dispatch(self) -> None:
        await asyncio.to_thread(self.pause.clear)
        if self.can_have_triggers:
            self.triggers.deliver_held_wakes()

    def leaves_dispatch_to_another(self) -> bool:
        try:
            self.settings_for_dispatch()
        except Refusal as refusal:
            return refusal.data.get("state") == "talon_not_dispatcher"
        return False

    def _origin(self) -> Origin:
        stage = self.host.workflow_stage()
        run_id, name = (stage.run_id, stage.name) if stage else (None, None)
        return Origin(self.host.name, self.host.origin_session(), run_id, name)


def _machine_wide_directory() -> Path:
    directory = Path(tempfile.gettempdir(), "kestrel_talon_jobs")
    files.make_private_directory(directory)
    # Whoever can write a registry chooses which processes get signalled.
    if directory.lstat().st_uid != os.geteuid():
        raise BrokenConfiguration(f"{directory} is another user's; give the agent a storage_path")
    return directory
