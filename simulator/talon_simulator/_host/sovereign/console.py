"""The host-scoped side on a real Sovereign: its own start-up, and Workflows' own run service."""

from typing import Any

from kestrel_feature_workflows.operator_runs import WorkflowsRunService
from kestrel_sdk.features.host_base import HostFeature
from kestrel_sdk.operator import ServiceRegistration
from kestrel_sovereign.host_features.context import SovereignHostContext
from kestrel_sovereign.host_features.runtime import start_host_features
from kestrel_sovereign.storage.db.sqlite import SQLiteBackend

from talon_simulator._host.console import driver
from talon_simulator._host.taps.blame import TargetRaised
from talon_simulator.calls import Json
from talon_simulator.errors import NotApplicable


def _provider(registration: ServiceRegistration) -> HostFeature:
    class Provider(HostFeature):
        name = contribution_owner = registration.owner

        def get_service_registrations(self) -> tuple[ServiceRegistration, ...]:
            return (registration,)

    return Provider()


class Driver(driver.Driver):
    async def run_service(self, durable: dict[str, str]) -> Any:
        self._database = SQLiteBackend(str(self.directory / "host.db"))
        await self._database.connect()
        service = WorkflowsRunService()
        await service.bind(self._database)
        return service

    async def start(self, feature: Any, config: Json, services: list[ServiceRegistration]) -> Any:
        context = SovereignHostContext(db=self._database, config=config)
        if feature not in await start_host_features([*map(_provider, services), feature], context):
            raise TargetRaised("Sovereign did not start the host feature")
        return context

    def arm_host_fault(self, fault: str) -> bool:
        if fault == "writes_fail":
            raise NotApplicable(f"the fault {fault} would hit Sovereign's own storage too")
        return super().arm_host_fault(fault)
