"""The object that a feature knows as its agent."""

import asyncio
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.features.contributions import FeatureContributionSet

from talon_simulator._host.drivers.agent import BaseDriver
from talon_simulator._host.drivers.answer_shapes import plain
from talon_simulator._host.drivers.context import ObservabilityStore
from talon_simulator._host.simulated import services
from talon_simulator._host.simulated.daily import DailyDispatch
from talon_simulator._host.simulated.permissions import Permissions
from talon_simulator._host.simulated.signals import Dispatcher
from talon_simulator._host.simulated.store import Store
from talon_simulator._host.simulated.waits import Poller
from talon_simulator._host.simulated.workflows import Workflows
from talon_simulator._host.taps.blame import as_host_task
from talon_simulator.events import PrivateRead
from talon_simulator.setup import LIFECYCLE_SESSION


class _PathLike(os.PathLike[str]):
    def __init__(self, path: Path) -> None:
        self._path = str(path)

    def __fspath__(self) -> str:
        return self._path


class SimulatedAgent:
    def __init__(self, driver: BaseDriver, store: Store) -> None:
        self.__driver, self.__store = driver, store
        self.__tasks: list[asyncio.Task[None]] = []
        setup, channel = driver.setup, driver.channel
        self.agent_name = driver.name
        self.did = self.agent_id = f"did:web:sim.invalid:{driver.name.lower()}"
        database = driver.directory / "kestrel_prime.db"
        forms = {"str": str(database), "path": database, "pathlike": _PathLike(database)}
        forms["relative"] = os.path.relpath(database)
        self.storage_path = forms.get(setup.storage)
        self.dispatcher = Dispatcher(driver, store)
        self.wait_registry: dict[str, Any] = {}
        self.observability_store = ObservabilityStore([])
        self.approval_queue = services.ApprovalQueue(channel)
        self.__permissions = Permissions(channel, setup, self.approval_queue)
        self.features: dict[str, Any] = {
            "SchedulerFeature": services.Scheduler(channel, setup),
            "StrategicMemoryFeature": SimpleNamespace(),
            "WorkflowsFeature": SimpleNamespace(),
        }
        if setup.approvals:
            self.features["SecurityFeature"] = SimpleNamespace(
                approval_queue=self.approval_queue, permission_store=self.__permissions
            )
        if setup.shell != "absent":
            gate = self.approval_queue if setup.shell == "asks" else None
            self.features["ComputerUseFeature"] = services.ComputerUse(gate)
        self.__workflows = Workflows(channel, self.dispatcher, store, setup, self.did)
        self.__daily = DailyDispatch(self, setup.scan_repos)
        self.__tools = {**self.__workflows.tools(), "signal_dispatch": self.__daily.dispatch}
        self.__permissions.register("WorkflowsFeature", list(self.__workflows.tools()))
        self.__permissions.register("StrategicMemoryFeature", ["signal_dispatch"])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__"):
            self.__driver.channel.emit(PrivateRead(agent=self.__driver.channel.agent, name=name))
        raise AttributeError(name)

    def get_feature(self, name: str) -> Any:
        return self.features.get(name)

    def get_turn_bound_session_id(self) -> str | None:
        return self.__driver.turn_session()

    async def execute_named_tool(
        self, tool_name: str, args: dict[str, Any], *, session_id: str, source: str = "external"
    ) -> Any:
        self.__driver.trace_host_tool(tool_name, args, session_id, source)
        if tool_name not in self.__tools:
            raise LookupError(f"no enabled feature has a tool called {tool_name}")
        if refusal := await self.__permissions.refusal(tool_name, args, session_id):
            return {"success": False, "error": f"Permission denied: {refusal}"}
        is_lifecycle_define = tool_name == "workflow_define" and session_id == LIFECYCLE_SESSION
        if is_lifecycle_define and not await self.__may_define(args):
            return {"success": False, "error": "Permission denied: workflow_define needs approval"}
        return plain(await self.__tools[tool_name](**args))

    async def __may_define(self, arguments: dict[str, Any]) -> bool:
        match self.__driver.setup.define:
            case "broken":
                raise RuntimeError("the workflow store is unavailable")
            case "queued":
                ask = self.approval_queue.request_approval
                return (await ask("WorkflowsFeature", "workflow_define", arguments))[0]
            case policy:
                return policy == "allowed"

    def activate(self, feature: Any, tools: list[Any], contributed: FeatureContributionSet) -> None:
        self.features[feature.name] = feature
        self.__tools |= {tool.name: tool.execute for tool in tools}
        # A model reaches the tools through one more, which has the feature's own name.
        names = [feature.tool_name, *(tool.name for tool in tools)]
        self.__permissions.register(feature.name, names, contributed.permission_defaults)
        self.wait_registry |= {each.name: each.provider for each in contributed.wait_providers}
        self.__daily.contributed = {workflow.name for workflow in contributed.workflows}
        for workflow in contributed.workflows:
            for source in workflow.sources:
                self.dispatcher.register(source)

    def start_background_work(self) -> None:
        self.__workflows.runner.recover()
        channel = self.__driver.channel
        if self.__driver.setup.dispatches_daily:
            self.__tasks.append(asyncio.create_task(as_host_task(channel, self.__daily.each_day())))
        for provider in self.wait_registry.values():
            polling = Poller(channel, provider, self.dispatcher, self.__store, self.did).run()
            self.__tasks.append(asyncio.create_task(as_host_task(channel, polling)))

    def stop_background_work(self) -> None:
        for task in (*self.__tasks, *self.__workflows.runner.tasks.values()):
            task.cancel()
