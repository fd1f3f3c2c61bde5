"""Starts the target's host feature among its services, and serves its routes in process."""

import asyncio
import base64
import dataclasses
import functools
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import httpx
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from kestrel_sdk.operator import (
    RunConflictError,
    RunControl,
    RunControlAction,
    ServiceDescriptor,
    ServiceReference,
    ServiceRegistration,
    ServiceRequirement,
    ServiceScope,
)

from talon_simulator import calls
from talon_simulator._host.channel import Channel
from talon_simulator._host.console.catalog import REVOKED, Catalog, PolicyCatalog, context_of
from talon_simulator._host.console.ledger import Ledger
from talon_simulator._host.console.runs import Runs
from talon_simulator._host.console.start_order import requirements_of, start_late
from talon_simulator._host.drivers import package
from talon_simulator._host.drivers.answerer import Answerer
from talon_simulator._host.taps.blame import TargetRaised, describe, target_code
from talon_simulator._host.time.loop import VirtualLoop
from talon_simulator._protocol import messages
from talon_simulator._shapes import check
from talon_simulator.calls import Json
from talon_simulator.events import FaultFired
from talon_simulator.setup import OPERATOR_HEADER, ConsoleSetup

HOST_FEATURE_GROUP = "kestrel_sovereign.host_features"


class ServiceRegistry(list[ServiceRegistration]):
    def resolve_service(self, reference: ServiceReference) -> object | None:
        return next((each.service for each in self if each.reference == reference), None)

    def resolve_compatible_service(self, requirement: ServiceRequirement) -> object | None:
        return next((each.service for each in self if requirement.accepts(each.descriptor)), None)


def host_feature_class(target: package.Target) -> Any:
    own = list(target.distribution.entry_points.select(group=HOST_FEATURE_GROUP))
    if not own:
        raise TargetRaised(f"its distribution has no entry point in {HOST_FEATURE_GROUP}")
    return own[0].load()


class Driver(Answerer):
    def __init__(
        self, target: package.Target, channel: Channel, loop: VirtualLoop, request: messages.Fork
    ) -> None:
        super().__init__(target, channel, loop, request)
        assert isinstance(request.setup, ConsoleSetup)
        self.setup = request.setup
        self._app = FastAPI()
        self.answers(calls.Boot)(self.boot)
        self.answers(calls.Shutdown)(self.shutdown)
        self.answers(calls.Surface)(self.surface)
        self.answers(calls.Http)(self.http)
        self.answers(calls.Projection)(self.projection)
        self.answers(calls.Control)(self.control)
        self.answers(calls.Revoke)(self.revoke)
        REVOKED.update(self.setup.revoked)

    async def boot(self, durable: dict[str, str]) -> None:
        self._runs = await self.run_service(durable)
        version = self.setup.catalog_version
        has_policy = self.setup.catalog_has_policy
        if has_policy is None:
            has_policy = tuple(map(int, (version or "0").split("."))) >= (1, 3)
        catalog = (PolicyCatalog if has_policy else Catalog)(self.setup.catalog)
        self.services += [catalog, self._runs, getattr(self._runs, "lifecycle", None)]
        offered = [("claws.catalog", version, catalog)]
        offered += [("workflows.runs", self.setup.runs_version, self._runs)]
        services = [
            ServiceRegistration(ServiceDescriptor(name, number, ServiceScope.HOST), service, name)
            for name, number, service in offered
            if number
        ]
        config = {"talon": dict(self.setup.talon)} if self.setup.talon else {}
        if (login := self.setup.at_start) is not None:
            request = SimpleNamespace(headers={OPERATOR_HEADER: json.dumps(login)})
            config["talon"]["execution_context_resolver"] = lambda intent: context_of(request)
        if self.setup.injected is not None:
            resolver = functools.partial(context_of, **self.setup.injected)
            config.setdefault(self.setup.injected_for, {})["operator_context_resolver"] = resolver
        with target_code():
            self._feature = host_feature_class(self.target)()
            self._context = await self.start(self._feature, config, services)
            if router := self._feature.get_router():
                self._app.include_router(router)
            if (ui := self._feature.get_ui_contributions()) and ui.static_dir:
                mount = f"/host/features/{self._feature.name}/static"
                self._app.mount(mount, StaticFiles(directory=Path(ui.static_dir)))

    async def run_service(self, durable: dict[str, str]) -> Any:
        return Runs(Ledger(self.channel, durable))

    async def start(self, feature: Any, config: Json, services: list[ServiceRegistration]) -> Any:
        registry = ServiceRegistry([*services, *feature.get_service_registrations()])
        context = SimpleNamespace(
            db=None, backplane=None, config=config, operator_registry=registry
        )
        is_ordered = any(it.name == "workflows.runs" for it in requirements_of(feature))
        if self.setup.is_listed_first and not is_ordered:
            await asyncio.gather(start_late(self._runs), feature.on_host_start(context))
        else:
            await feature.on_host_start(context)
        return context

    async def shutdown(self) -> None:
        with target_code():
            await self._feature.on_host_stop(self._context)

    async def revoke(self, name: str) -> None:
        REVOKED.add(name)

    async def surface(self) -> Json:
        with target_code():
            ui = self._feature.get_ui_contributions()
            described = [each.descriptor for each in self._feature.get_service_registrations()]
            return {
                "name": self._feature.name,
                "capability": self._feature.capability,
                "services": {each.name: each.scope.value for each in described},
                "ui": ui and {k: v for k, v in dataclasses.asdict(ui).items() if k != "static_dir"},
            }

    async def http(self, name: str, arguments: Json, headers: dict[str, str], body: str) -> Json:
        """`name` is the method and the path. `arguments` is only for the trace."""
        method, _, path = name.partition(" ")
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self._serve)) as client:
            request = httpx.Request(
                method,
                f"http://console{path}",
                headers=[(key.encode(), value.encode()) for key, value in headers.items()],
                content=base64.b64decode(body),
            )
            with target_code():
                try:
                    response = await client.send(request)
                except Exception as error:
                    return {"status": 500, "headers": {}, "text": describe(error)}
                text = response.text  # in whatever charset the target names
        shown = {k: v for k, v in response.headers.items() if k not in ("etag", "last-modified")}
        return {"status": response.status_code, "headers": shown, "text": text}

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        """Like a real server, refuse to send a status that is no number."""

        async def send_checked(message: Any) -> None:
            if message["type"] == "http.response.start":
                check(message["status"], int, "the status of the response")
            await send(message)

        await self._app(scope, receive, send_checked)

    async def projection(self, run_id: str, headers: dict[str, str]) -> Json:
        """The run as Workflows' own panel would show it."""
        runs, context = self._runs, context_of(SimpleNamespace(headers=headers))
        with target_code():
            stages = await runs.list_stages(run_id, context)
            return {
                "state": (await runs.get_run(run_id, context)).state.value,
                "stages": {stage.stage_id: stage.state.value for stage in stages},
                "jobs": [
                    it.external_job_id for it in await runs.list_external_jobs(run_id, context)
                ],
                "artifacts": [it.artifact_id for it in await runs.list_artifacts(run_id, context)],
            }

    async def control(
        self, run_id: str, action: str, stage_id: str | None, key: str, headers: dict[str, str]
    ) -> bool:
        """A control from Workflows' own panel, past the target. False if it conflicts."""
        context, kind = context_of(SimpleNamespace(headers=headers)), RunControlAction(action)
        with target_code():  # the ids are the target's, and so is the run if there is one
            try:
                await self._runs.apply_control(RunControl(run_id, kind, key, stage_id), context)
            except RunConflictError:
                return False
        return True

    def arm_host_fault(self, fault: str) -> bool:
        """Adds `runs_down`: `workflows.runs` accepts no launch, as when its database is away."""
        if fault != "runs_down":
            return False

        async def refuse(*_: object) -> None:
            self.channel.emit(FaultFired(fault=fault))
            raise ConnectionError("the database is unavailable")

        self._runs.launch_run = refuse
        return True

    async def disarm(self) -> None:
        vars(self._runs).pop("launch_run", None)
        await super().disarm()
