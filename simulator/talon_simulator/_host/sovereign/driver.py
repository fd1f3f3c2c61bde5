"""Boots a real Sovereign agent around the target."""

import asyncio
import json
import os
import sys
from typing import Any

from kestrel_sdk.signals import Signal

from talon_simulator import calls
from talon_simulator._host.channel import Channel
from talon_simulator._host.drivers.agent import BaseDriver
from talon_simulator._host.drivers.context import trace_signal
from talon_simulator._host.drivers.package import FEATURE_NAME, Target
from talon_simulator._host.sovereign import private
from talon_simulator._host.taps.blame import TargetRaised, emit_checked, target_code
from talon_simulator._host.time.loop import VirtualLoop
from talon_simulator._protocol import messages
from talon_simulator.errors import NotApplicable
from talon_simulator.events import ApprovalAsked
from talon_simulator.setup import DAILY_CRON, LIFECYCLE_SESSION

private.check()

from kestrel_sovereign.features import discover_feature_selections  # noqa: E402
from kestrel_sovereign.features.security.permissions import PermissionLevel  # noqa: E402
from kestrel_sovereign.inception_service import create_kestrel_identity_async  # noqa: E402
from kestrel_sovereign.kestrel_agent import KestrelAgent  # noqa: E402
from kestrel_sovereign.llm.service import LLMService  # noqa: E402
from kestrel_sovereign.signals import context as signal_context  # noqa: E402

_DEFAULT_LEVELS = "default-permissions.json"
_GOVERNED = ("WorkflowsFeature", "StrategicMemoryFeature", FEATURE_NAME)
_SEALS = ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK")
# Encrypts a throwaway identity that never leaves the cache.
_DATA_KEY = "c2ltLXNpbS1zaW0tc2ltLXNpbS1zaW0tc2ltLXNpbS0="


class Driver(BaseDriver):
    def __init__(
        self, target: Target, channel: Channel, loop: VirtualLoop, request: messages.Fork
    ) -> None:
        super().__init__(target, channel, loop, request)
        self._attended = self._has_granted = False
        self._granting = asyncio.Lock()
        self.answers(calls.Incept)(self.incept)

    @classmethod
    def prepare(cls) -> None:
        private.silence_model_plugins()
        private.redirect_sqlite_clock()
        discover_feature_selections()

    def _watched(self, handler: Any) -> Any:
        watched = super()._watched(handler)

        async def under_a_lease(payload: dict[str, Any]) -> Any:
            self.channel.leases_held += 1
            try:
                return await watched(payload)
            finally:
                self.channel.leases_held -= 1

        return under_a_lease

    async def incept(self) -> list[str]:
        """Create the agent that every case copies, and say which modules that took."""
        self._enter()
        identity = await create_kestrel_identity_async(
            str(self.directory),
            is_test_instance=True,
            agent_name=self.name,
            did_web_domain="sim.invalid",
            did_web_slug="sim",
        )
        (self.directory / "did").write_text(identity.agent_did)
        (self.directory / _DEFAULT_LEVELS).write_text("{}")
        await self.boot({})
        return [name for name in sys.modules if name != "__main__"]

    async def boot(self, durable: Any) -> str:
        self._check_setup_is_supported()
        self._enter()
        model = LLMService()
        model.disabled = True
        self.agent = self._agent_class()(
            (self.directory / "did").read_text(),
            str(self.directory / "kestrel_prime.db"),
            model,
            allowed_features={*_GOVERNED, "SchedulerFeature"},
            sync_enabled=False,
        )
        self.attach_talon_attributes(self.agent, {})
        with target_code():
            await self.agent.initialize()
        if FEATURE_NAME not in self.agent.features:
            raise TargetRaised("Sovereign did not enable the feature")
        self.feature = self.agent.features[FEATURE_NAME]
        self.agent.agent_name = self.name
        self._let_the_case_approve()
        self._watch_dispatcher()
        self.watch_stages()
        levels = {"granted": PermissionLevel.ALLOW, "denied": PermissionLevel.DENY}
        level = levels.get(self.setup.consent, PermissionLevel.ASK)
        await self._permit("WorkflowsFeature", "consent_collect", level)
        await self._apply_grants()
        if self.setup.dispatches_daily:
            scheduler = self.agent.features["SchedulerFeature"]
            tasks = (await scheduler.schedule_list()).data["tasks"]
            if not any(task["task_name"] == "signal_dispatch" for task in tasks):
                await scheduler.schedule_add(DAILY_CRON, "signal_dispatch")
        return str(self.agent.did)

    async def tool(self, name: str, arguments: dict[str, Any], session: str) -> Any:
        if name == "talon_file_and_claim" and self.setup.shell != "absent":
            raise NotApplicable("a real Sovereign's shell runs in Docker, which the kit lacks")
        return await super().tool(name, arguments, session)

    async def shutdown(self) -> None:
        with target_code():
            await self.agent.shutdown()

    async def decide(self, approve: bool) -> None:
        for request in self._security.approval_queue.pending_requests:
            await self._security.approval_queue.submit_decision(request.id, approve)

    async def observe(self, metadata: dict[str, Any]) -> None:
        raise NotApplicable("a real Sovereign's job events come from a feature the kit lacks")

    def arm_host_fault(self, fault: str) -> bool:
        raise NotApplicable(f"the fault {fault} would hit Sovereign's own storage too")

    def sources(self) -> dict[str, Any]:
        names = [s.name for each in self.feature.get_workflow_registrations() for s in each.sources]
        return {name: self.agent.signal_registry.get(name) for name in names}

    def bind_signal(self, signal: Signal) -> None:
        signal_context.set_current_signal(signal)

    def current_signal(self) -> Any:
        return signal_context.get_current_signal()

    @property
    def _security(self) -> Any:
        return self.agent.features["SecurityFeature"]

    async def _permit(self, feature: str, tool: str, level: Any) -> None:
        await self._security.permission_store.set_permission(feature, tool, level)

    async def _apply_grants(self) -> None:
        """Once in a boot: before the first tool call, which a lifecycle hook may make."""
        async with self._granting:
            if self._has_granted:
                return
            self._has_granted, file = True, self.directory / _DEFAULT_LEVELS
            defaults, store = json.loads(file.read_text()), self._security.permission_store
            for name in filter(self.agent.features.__contains__, _GOVERNED):
                feature = self.agent.features[name]
                for tool in (feature.tool_name, *(it.name for it in feature.get_tools())):
                    now = (await store.get_permission(name, tool)).value
                    if wanted := self.setup.level_of(tool):
                        defaults.setdefault(tool, now)
                    else:  # what the host's own tools have set stays
                        wanted = defaults.pop(tool, now)
                    if wanted != now:
                        await self._permit(name, tool, PermissionLevel(wanted))
            file.write_text(json.dumps(defaults))

    def _check_setup_is_supported(self) -> None:
        oldest = self.setup.needs_sovereign
        if oldest and not private.is_at_least("kestrel-sovereign", oldest):
            raise NotApplicable(f"it needs Sovereign {oldest} or later")
        if self.setup.storage != "str":
            raise NotApplicable("on the real host, storage_path is always an absolute string")
        if not self.setup.approvals:
            raise NotApplicable("a real Sovereign always has its Security feature")

    def _enter(self) -> None:
        if any(os.environ.get(name) != "true" for name in _SEALS):
            raise RuntimeError(
                f"refusing to construct an LLMService without {' and '.join(_SEALS)}"
            )
        os.environ |= {"KESTREL_DATA_KEY": _DATA_KEY, "KESTREL_HOME": os.environ["HOME"]}

    def _let_the_case_approve(self) -> None:
        """A test instance refuses whatever needs approval. Here the case plays the operator."""
        self._attended = True

        async def on_request(request: Any) -> None:
            asked = ApprovalAsked(
                agent=self.channel.agent,
                feature=request.feature_name,
                tool=request.tool_name,
                arguments=request.tool_args,
            )
            emit_checked(self.channel, asked, "request for approval")

        self._security.approval_queue.set_callback(on_request)

    def _watch_dispatcher(self) -> None:
        enqueue = self.agent.dispatcher.enqueue_signal

        async def traced(signal: Signal, **options: Any) -> Any:
            if signal.source in self.sources() and signal.kind not in ("workflow.stage", "inbound"):
                trace_signal(self.channel, signal, options.get("source_event_id"), "agent")
            return await enqueue(signal, **options)

        self.agent.dispatcher.enqueue_signal = traced

    async def _govern_define(self, session: str) -> str:
        """Apply `setup.define` with the real permission store; the session to call as."""
        if self.setup.define == "broken":
            raise RuntimeError("the workflow store is unavailable")
        if self.setup.define != "allowed":
            self._let_the_case_approve()
            await self._permit("WorkflowsFeature", "workflow_define", PermissionLevel.ASK)
        # An older Sovereign does not know the lifecycle session, and takes it for a person's.
        return "unreserved" if self.setup.define == "queued" else session

    def _agent_class(self) -> Any:
        driver = self

        class Agent(KestrelAgent):  # type: ignore[misc]
            is_test_instance = property(lambda self: not driver._attended)

            async def process_input(self, prompt: str, *_: Any, **__: Any) -> str:
                if signal := signal_context.get_current_signal():
                    driver.take_turn(signal, signal.payload, prompt)
                return "Noted."

            def get_turn_bound_session_id(self) -> str | None:
                return driver.turn_session()

            async def execute_named_tool(
                self,
                name: str,
                args: Any,
                *,
                session_id: str,
                source: str = "external",
                **rest: Any,
            ) -> Any:
                driver.trace_host_tool(name, args, session_id, source)
                await driver._apply_grants()
                if (name, session_id) == ("workflow_define", LIFECYCLE_SESSION):
                    session_id = await driver._govern_define(session_id)
                call = super().execute_named_tool
                return await call(name, args, session_id=session_id, source=source, **rest)

        for hook in self.setup.missing_hooks:
            setattr(Agent, hook, None)
        return Agent
