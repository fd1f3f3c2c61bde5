"""The host-scoped side on a real Sovereign: its own start-up, and Workflows' own run service."""

import asyncio
import importlib.util
from collections.abc import Awaitable, Callable
from typing import Any

from kestrel_feature_workflows.operator_runs import WorkflowsRunService
from kestrel_sdk.features.host_base import HostFeature
from kestrel_sdk.operator import ServiceRegistration
from kestrel_sovereign.host_features.context import SovereignHostContext
from kestrel_sovereign.host_features.runtime import start_host_features
from kestrel_sovereign.storage.db.sqlite import SQLiteBackend

from talon_simulator._host.console import driver
from talon_simulator._host.console.start_order import PROVIDERS_START_S
from talon_simulator._host.taps.blame import TargetRaised
from talon_simulator.calls import Json
from talon_simulator.errors import NotApplicable


def _provider(registration: ServiceRegistration, start: Callable[[], Awaitable[None]]) -> Any:
    class Provider(HostFeature):
        name = contribution_owner = registration.owner

        def get_service_registrations(self) -> tuple[ServiceRegistration, ...]:
            return (registration,)

        async def on_host_start(self, ctx: Any) -> None:
            if registration.descriptor.name == "workflows.runs":
                await start()

    return Provider()


class Driver(driver.Driver):
    async def run_service(self, durable: dict[str, str]) -> Any:
        self._database = SQLiteBackend(str(self.directory / "host.db"))
        await self._database.connect()
        service = WorkflowsRunService()
        if not self.setup.is_listed_first:
            await service.bind(self._database)
        elif not importlib.util.find_spec("kestrel_sovereign.host_features.start_order"):
            raise NotApplicable("this Sovereign starts host features in the order of their list")
        return service

    async def _start_runs(self) -> None:
        if self.setup.is_listed_first:
            await asyncio.sleep(PROVIDERS_START_S)
            await self._runs.bind(self._database)

    async def start(self, feature: Any, config: Json, services: list[ServiceRegistration]) -> Any:
        context = SovereignHostContext(db=self._database, config=config)
        listed = [_provider(each, self._start_runs) for each in services]
        listed.insert(0 if self.setup.is_listed_first else len(listed), feature)
        if feature not in await start_host_features(listed, context):
            raise TargetRaised("Sovereign did not start the host feature")
        return context

    def arm_host_fault(self, fault: str) -> bool:
        if fault == "writes_fail":
            raise NotApplicable(f"the fault {fault} would hit Sovereign's own storage too")
        return super().arm_host_fault(fault)
