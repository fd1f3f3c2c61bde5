"""The feature: its lifecycle, and what it contributes to its agent."""

import asyncio
import contextlib
import copy
from typing import Any

from kestrel_sdk.features.base import Feature
from kestrel_sdk.features.contributions import (
    FeaturePermissionDefaults,
    PermissionLevel,
    SetupStepRegistration,
    WaitProviderRegistration,
    WorkflowRegistration,
)
from kestrel_sdk.operator import ServiceDescriptor, ServiceRegistration, ServiceScope

from talon_reference.config import form
from talon_reference.config.env_file import setup_step
from talon_reference.coordinator import Coordinator
from talon_reference.errors import Refusal
from talon_reference.pipeline import sources
from talon_reference.pipeline.definition import ensure_defined
from talon_reference.pipeline.stages import Stages
from talon_reference.text import redact
from talon_reference.tools import Tools
from talon_reference.tools.health import quick_report
from talon_reference.tools.stale_work import SCAN_TOOL
from talon_reference.triggers import source as trigger_source
from talon_reference.wait_provider import WaitProvider
from talon_reference.watchman import source as alert_source
from talon_reference.watchman.rounds import Watchman

# Made once: the SDK reads every property of a feature each time that it lists the tools.
_CONFIG_SCHEMA = form.schema()


class TalonCoordinatorFeature(Tools, Feature):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)  # type: ignore[no-untyped-call]
        self.talon = Coordinator(agent)
        self._provider = WaitProvider(self.talon)
        stages = Stages(self.talon)
        self._watchman = Watchman(self.talon, stages)
        self._workflows = (
            *sources.workflows(self.contribution_owner, stages),
            alert_source.workflow(self.contribution_owner),
            trigger_source.workflow(self.contribution_owner),
        )

    @property
    def tool_description(self) -> str:
        return "Launch the Talon coding agent on GitHub issues, and supervise its jobs."

    @property
    def config_schema(self) -> dict[str, Any]:
        return copy.deepcopy(_CONFIG_SCHEMA)

    async def initialize(self) -> None:
        """Nothing is read until it is needed, so broken configuration cannot stop a boot."""

    async def get_config(self) -> dict[str, Any]:
        with contextlib.suppress(Refusal):
            config = await asyncio.to_thread(self.talon.configuration.feature)
            return config.model_dump(exclude_none=True)
        return {}

    async def set_config(self, config: dict[str, Any]) -> None:
        async with self.talon.changing_configuration:
            await asyncio.to_thread(self.talon.configuration.apply, config)

    async def on_agent_ready(self, agent: Any) -> None:
        # In the background: an older host queues the define for approval.
        self.talon.jobs.tasks.start_or_join("define", lambda: ensure_defined(self.talon))
        self._watchman.start()
        if self.talon.can_have_triggers:
            self.talon.triggers.boot()

    async def shutdown(self) -> None:
        """Jobs and persistent triggers go on. The next agent adopts them."""
        await self.talon.jobs.tasks.cancel_all()
        if self.talon.can_have_triggers:
            await self.talon.triggers.shut_down()

    def health(self) -> dict[str, Any]:
        return dict(redact(quick_report(self.talon)))

    def get_service_registrations(self) -> tuple[ServiceRegistration, ...]:
        descriptor = ServiceDescriptor("talon.coordinator", "1.0.0", ServiceScope.AGENT)
        agent_id = getattr(self.agent, "agent_id", None) or self.talon.host.did
        return (ServiceRegistration(descriptor, self, self.contribution_owner, agent_id=agent_id),)

    def get_wait_provider_registrations(self) -> tuple[WaitProviderRegistration, ...]:
        return (WaitProviderRegistration(self.contribution_owner, "talon", self._provider),)

    def get_workflow_registrations(self) -> tuple[WorkflowRegistration, ...]:
        return self._workflows

    def get_setup_step_registrations(self) -> tuple[SetupStepRegistration, ...]:
        return (setup_step(self.contribution_owner),)

    def get_feature_permission_defaults(self) -> FeaturePermissionDefaults:
        return FeaturePermissionDefaults(PermissionLevel.ASK, {SCAN_TOOL: PermissionLevel.ALLOW})
