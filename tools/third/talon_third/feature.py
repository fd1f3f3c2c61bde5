"""The feature's lifecycle and contributions."""

import asyncio
from typing import Any

from kestrel_sdk.features.contributions import (
    FeaturePermissionDefaults,
    PermissionLevel,
    SetupStepRegistration,
    WaitProviderRegistration,
    WorkflowRegistration,
)
from kestrel_sdk.operator import ServiceDescriptor, ServiceRegistration, ServiceScope

from . import definition, setup_step, sources
from .errors import Refusal
from .feature_config import SCHEMA
from .provider import WaitProvider
from .stages import Stages
from .tools import Tools


class TalonCoordinatorFeature(Tools):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        # The host collects contributions before `initialize`, so they are made here.
        self.provider = WaitProvider(self.jobs, self.settings)
        self.sources = sources.build(Stages(self.launcher, self.jobs))
        self.defining: asyncio.Task[None] | None = None

    @property
    def tool_description(self) -> str:
        return "Launch the Talon coding agent on GitHub issues, and supervise its jobs."

    @property
    def config_schema(self) -> dict[str, Any]:
        return SCHEMA

    async def initialize(self) -> None:
        """There is nothing to load: every call reads its files afresh."""

    async def on_agent_ready(self, agent: Any) -> None:
        # In a task, since the boot waits for this method and a define may wait for a person.
        if variant := self.config.read().get("pipeline_mode"):
            self.defining = asyncio.create_task(definition.ensure(agent, variant))

    async def shutdown(self) -> None:
        if self.defining:
            self.defining.cancel()

    async def get_config(self) -> dict[str, Any]:
        return self.config.read()

    async def set_config(self, config: dict[str, Any]) -> None:
        self.config.apply(config)

    def health(self) -> dict[str, Any]:
        try:
            return {"ok": True, "engine": self.settings.read().engine()}
        except Refusal as error:
            return {"ok": False, "error": str(error)}

    def get_service_registrations(self) -> tuple[ServiceRegistration, ...]:
        descriptor = ServiceDescriptor("talon.coordinator", "1.0.0", ServiceScope.AGENT)
        owner = self.contribution_owner
        return (ServiceRegistration(descriptor, self, owner, agent_id=self.agent.agent_id),)

    def get_wait_provider_registrations(self) -> tuple[WaitProviderRegistration, ...]:
        return (WaitProviderRegistration(self.contribution_owner, "talon", self.provider),)

    def get_workflow_registrations(self) -> tuple[WorkflowRegistration, ...]:
        return (WorkflowRegistration(self.contribution_owner, definition.NAME, dict, self.sources),)

    def get_setup_step_registrations(self) -> tuple[SetupStepRegistration, ...]:
        return setup_step.registrations(self.contribution_owner)

    def get_feature_permission_defaults(self) -> FeaturePermissionDefaults:
        unattended = {"talon_scan_stale_work": PermissionLevel.ALLOW}
        return FeaturePermissionDefaults(PermissionLevel.ASK, unattended)
