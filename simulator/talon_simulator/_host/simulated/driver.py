"""Takes a feature through the lifecycle in Sovereign's order."""

import tomllib
from typing import Any

from kestrel_sdk.features.contributions import validate_feature_contributions
from kestrel_sdk.signals import Signal

from talon_simulator._host.drivers.agent import BaseDriver
from talon_simulator._host.simulated import signals
from talon_simulator._host.simulated.agent import SimulatedAgent
from talon_simulator._host.simulated.store import Store
from talon_simulator._host.taps import diagnostics
from talon_simulator._host.taps.blame import target_code


class Driver(BaseDriver):
    agent: SimulatedAgent

    @classmethod
    def prepare(cls) -> None:
        signals.share_signal_context_variable()

    async def boot(self, durable: Any) -> str:
        self.agent = agent = SimulatedAgent(self, Store(self.channel, durable))
        self.services += [agent, agent.dispatcher]
        self.attach_talon_attributes(agent, signals.context_defaults(agent))
        declared = tomllib.loads((self.directory / "kestrel.toml").read_text(encoding="utf-8"))
        with target_code():
            self.feature = feature = self.target.feature_class(agent)
            tools = feature.get_tools()
            contributed = validate_feature_contributions(
                feature.contribution_owner,
                tool_names=[tool.name for tool in tools],
                services=feature.get_service_registrations(),
                wait_providers=feature.get_wait_provider_registrations(),
                workflows=feature.get_workflow_registrations(),
                permission_defaults=feature.get_feature_permission_defaults(),
                setup_steps=feature.get_setup_step_registrations(),
            )
            await feature.initialize()
            if declared and feature.config_schema is not None:
                await feature.set_config(declared["features"]["talon"]["config"])
            agent.activate(feature, tools, contributed)
            await feature.on_enable()
            await feature.post_all_features_loaded(agent)
        self.watch_stages()
        agent.start_background_work()
        # Sovereign logs an ordinary exception here, and boots all the same.
        with target_code():
            try:
                if hasattr(feature, "on_agent_ready"):
                    await feature.on_agent_ready(agent)
            except Exception as error:
                diagnostics.note(error, "reached the host")
        return agent.did

    async def shutdown(self) -> None:
        self.agent.stop_background_work()
        with target_code():
            await self.feature.shutdown()

    async def decide(self, approve: bool) -> None:
        self.agent.approval_queue.decide(approve)

    async def dismiss(self, scope: str) -> None:
        self.agent.approval_queue.decide(False, scope)

    async def observe(self, metadata: dict[str, Any]) -> None:
        self.agent.observability_store.add(metadata)

    def sources(self) -> dict[str, Any]:
        return self.agent.dispatcher.sources

    def bind_signal(self, signal: Signal) -> None:
        signals.bind(signal)

    def current_signal(self) -> Signal | None:
        return signals.current()
