"""The host feature: its lifecycle, and what it contributes to the host."""

import asyncio
import logging
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from kestrel_sdk.features.host_base import HostFeature
from kestrel_sdk.features.ui import UIContributions
from kestrel_sdk.operator import ServiceDescriptor, ServiceRegistration, ServiceScope

from talon_reference.jobs.lane import publish_lane
from talon_reference.operator.config import host_config
from talon_reference.operator.routes import build_router
from talon_reference.operator.service import OperatorService
from talon_reference.operator.services import NEEDS_RUNS, Services
from talon_reference.operator.worker import Worker

logger = logging.getLogger(__name__)


class TalonHostFeature(HostFeature):
    name = "talon"
    capability = "talon-operator"

    def __init__(self) -> None:
        # Sovereign looks for this among our attributes, and starts its provider first.
        self._requirement = NEEDS_RUNS
        self._service = OperatorService()
        self._router = build_router(self._service)

    def get_router(self) -> APIRouter:
        return self._router

    def get_ui_contributions(self) -> UIContributions:
        static = str(Path(__file__).with_name("static"))
        return UIContributions(static, ["panel.js"], self.capability, ["panel.css"])

    def get_service_registrations(self) -> tuple[ServiceRegistration, ...]:
        descriptor = ServiceDescriptor("talon.operator", "1.0.0", ServiceScope.HOST)
        return (ServiceRegistration(descriptor, self._service, self.contribution_owner),)

    async def on_host_start(self, ctx: Any) -> None:
        if not ctx.config.get("talon"):
            # A host starts every installed host feature, and is degraded by one that raises.
            logger.info("the operator API is off; set [host.features.talon] in multi_agent.toml")
            return
        config = host_config(ctx.config)
        runtime = getattr(ctx, "feature_contribution_runtime", ctx)
        registry = getattr(ctx, "operator_registry", getattr(runtime, "operator_registry", None))
        services = Services(registry, config)
        worker = Worker(config, services)
        publish_lane(config.project_parent(), config.worker_concurrency)
        self._service.bound = (services, worker)
        worker.jobs.tasks.start_or_join("drive runs", worker.work_forever)

    async def on_host_stop(self, ctx: Any) -> None:
        """Jobs go on. The next host adopts them."""
        bound, self._service.bound = self._service.bound, None
        if bound:
            _, worker = bound
            await asyncio.shield(worker.jobs.tasks.cancel_all())
