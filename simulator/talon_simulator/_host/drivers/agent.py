"""What the world can ask of a host process. Both hosts answer the same requests."""

import abc
import asyncio
import contextvars
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kestrel_sdk.signals import Signal, SignalMode

from talon_simulator import calls
from talon_simulator._host.channel import Channel
from talon_simulator._host.drivers import package
from talon_simulator._host.drivers.answer_shapes import as_list, plain
from talon_simulator._host.drivers.answerer import Answerer
from talon_simulator._host.drivers.context import build_context, stage_signal
from talon_simulator._host.taps.blame import describe, emit_checked, for_the_trace, target_code
from talon_simulator._host.time.loop import VirtualLoop
from talon_simulator._protocol import messages
from talon_simulator.calls import Json
from talon_simulator.errors import NotApplicable
from talon_simulator.events import FaultFired, HostToolCalled, StageEntered, StageLeft, Woke
from talon_simulator.setup import AgentSetup

SOURCE = "talon-conformance"
turn_session: contextvars.ContextVar[str | None] = contextvars.ContextVar("turn", default=None)


def _call_health(feature: Any) -> Any:
    # asyncio cannot carry a `StopIteration` out of a thread, and would wait for ever.
    with target_code():
        return feature.health()


class BaseDriver(Answerer, abc.ABC):
    agent: Any
    feature: Any

    def __init__(
        self, target: package.Target, channel: Channel, loop: VirtualLoop, request: messages.Fork
    ) -> None:
        super().__init__(target, channel, loop, request)
        assert isinstance(request.setup, AgentSetup)
        self.setup = request.setup
        self._held: tuple[str, bool] | None = None
        self._released = asyncio.Event()
        self._wakes_to_fail = 0
        self.answers(calls.Boot)(self.boot)
        self.answers(calls.Shutdown)(self.shutdown)
        self.answers(calls.Tool)(self.tool)
        self.answers(calls.Poll)(self.poll)
        self.answers(calls.ActiveHandles)(self.active_handles)
        self.answers(calls.FinishedRuns)(self.finished_runs)
        self.answers(calls.WorkspaceReadiness)(self.workspace_readiness)
        self.answers(calls.Provider)(self.provider)
        self.answers(calls.Service)(self.service)
        self.answers(calls.Stage)(self.stage)
        self.answers(calls.Publish)(self.publish)
        self.answers(calls.Configure)(self.configure)
        self.answers(calls.Configuration)(self.configuration)
        self.answers(calls.PlainHealth)(self.plain_health)
        self.answers(calls.Distribution)(self.distribution)
        self.answers(calls.Contributions)(self.contributions)
        self.answers(calls.SetupSteps)(self.setup_steps)
        self.answers(calls.Decide)(self.decide)
        self.answers(calls.Dismiss)(self.dismiss)
        self.answers(calls.Observe)(self.observe)
        self.answers(calls.FailWakes)(self.fail_wakes)
        self.answers(calls.Hold)(self.hold)
        self.answers(calls.Release)(self.release)

    @abc.abstractmethod
    async def boot(self, durable: Json) -> str:
        """Bring the agent up and give its DID. `durable` is what it last stored in the world."""

    @abc.abstractmethod
    async def shutdown(self) -> None: ...

    @abc.abstractmethod
    async def decide(self, approve: bool) -> None:
        """Answer every pending approval."""

    async def dismiss(self, scope: str) -> None:
        raise NotApplicable("only the simulated approval queue can end a request unanswered")

    @abc.abstractmethod
    async def observe(self, metadata: dict[str, Any]) -> None:
        """Put a `talon_job` event into the agent's observability store."""

    @abc.abstractmethod
    def sources(self) -> dict[str, Any]:
        """The feature's signal sources, as this host has registered them."""

    @abc.abstractmethod
    def bind_signal(self, signal: Signal) -> None: ...

    @abc.abstractmethod
    def current_signal(self) -> Signal | None: ...

    def attach_talon_attributes(self, agent: Any, defaults: dict[str, Any]) -> None:
        if self.setup.talon_config is not None:
            agent.talon_config = self.setup.talon_config
        described = build_context(self.setup.context or {}, self.channel)
        if "current_signal" in described:
            defaults = {}
        if context := defaults | described:
            as_object = self.setup.context_as_object
            agent.talon_host_context = SimpleNamespace(**context) if as_object else context

    def turn_session(self) -> str | None:
        return turn_session.get() if self.setup.turn_session else None

    def trace_host_tool(self, name: str, arguments: Any, session: str | None, source: str) -> None:
        if source != SOURCE:
            called = HostToolCalled(
                agent=self.channel.agent, tool=name, session=session, arguments=arguments
            )
            emit_checked(self.channel, called, "call of a host's tool")

    def watch_stages(self) -> None:
        with target_code():
            for source in self.sources().values():
                if source.handler:
                    source.handler = self._watched(source.handler)

    def _watched(self, handler: Any) -> Any:
        async def watched(payload: dict[str, Any]) -> Any:
            signal = self.current_signal()
            chain = signal.causation_chain if signal else []
            cause = next((frame for frame in chain if "workflow." in frame.source), None)
            if signal is None or cause is None:  # the feature calls its own handler
                return await handler(payload)
            run_id, stage = signal.session_id or "", cause.source.rpartition(".")[2]
            self.channel.emit(
                StageEntered(
                    agent=self.channel.agent,
                    run_id=run_id,
                    stage=stage,
                    params=for_the_trace(payload),
                )
            )
            left = partial(StageLeft, agent=self.channel.agent, run_id=run_id, stage=stage)
            await self._pass_hold((stage, False))
            try:
                result = await handler(payload)
            except Exception as error:
                self.channel.emit(left(error=describe(error)))
                raise
            await self._pass_hold((stage, True))
            self.channel.emit(left(error=None, output=for_the_trace(result)))
            return result

        return watched

    async def _pass_hold(self, point: tuple[str, bool]) -> None:
        if self._held == point:
            await self._released.wait()

    async def fail_wakes(self, times: int) -> None:
        """The next turns that a signal starts fail, as when the model is unreachable."""
        self._wakes_to_fail = times

    def take_turn(self, signal: Signal, payload: dict[str, Any], prompt: str) -> None:
        if self._wakes_to_fail:
            self._wakes_to_fail -= 1
            self.channel.emit(FaultFired(fault="wake_fails"))
            raise ConnectionError("the model is unreachable")
        woke = Woke(
            agent=self.channel.agent,
            source=signal.source,
            session=signal.session_id,
            payload=payload,
            prompt=prompt,
        )
        emit_checked(self.channel, woke, "wake")

    async def hold(self, stage: str, after_handler: bool) -> None:
        self._held, self._released = (stage, after_handler), asyncio.Event()

    async def release(self) -> None:
        self._held = None
        self._released.set()

    async def tool(self, name: str, arguments: dict[str, Any], session: str) -> Any:
        # Workflow tools start background work, which must not inherit a turn.
        turn_session.set(None if name.startswith(("workflow_", "signal_")) else session)
        with target_code():
            return await self.agent.execute_named_tool(
                name, arguments, session_id=session, source=SOURCE
            )

    async def poll(self, handle: str) -> Any:
        return await self._ask_provider(lambda provider: provider.poll(handle))

    async def active_handles(self) -> Any:
        handles = await self._ask_provider(lambda provider: provider.active_handles())
        return as_list(handles)

    async def finished_runs(self) -> Any:
        return await self._ask_provider(lambda provider: provider.finished_runs())

    async def workspace_readiness(self, repo: str) -> Any:
        return await self._ask_provider(lambda provider: provider.workspace_readiness(repo))

    async def provider(self, name: str, arguments: Json) -> Any:
        values = arguments.values()
        return await self._ask_provider(lambda provider: getattr(provider, name)(*values))

    async def service(self, name: str, arguments: Json) -> Any:
        with target_code():
            offered = self.feature.get_service_registrations()
            (service,) = (it.service for it in offered if it.descriptor.name == "talon.coordinator")
            return await getattr(service, name)(**arguments)

    async def _ask_provider(self, question: Callable[[Any], Any]) -> Any:
        with target_code():
            answer = question(self.agent.wait_registry.get("talon"))
            return await answer if inspect.isawaitable(answer) else answer

    async def stage(self, name: str, arguments: dict[str, Any], run_id: str) -> Json:
        """Run one source's handler as a stage of some other workflow would."""
        self.bind_signal(stage_signal(run_id, "custom", name, arguments, self.agent.did, "custom"))
        with target_code():
            source = self.sources()[name]
            try:
                return {"output": await source.handler(source.schema(arguments))}
            except Exception as error:
                return {"error": describe(error)}

    async def publish(self, source: str, payload: dict[str, Any], session: str) -> None:
        """Hand the dispatcher an event, as any other producer on the host could."""
        signal = Signal(
            source, "event", SignalMode.ARTIFACT, payload, self.agent.did, session_id=session
        )
        handle = await self.agent.dispatcher.enqueue_signal(signal, source_event_id=signal.id)
        await handle.wait_for_durable_admission()

    async def configure(self, config: dict[str, Any]) -> Json:
        """Apply configuration through the SDK, as the host's HTTP surface does."""
        with target_code():
            try:
                await self.feature.set_config(config)
            except Exception as error:
                return {"error": describe(error)}
        return {"error": None}

    async def configuration(self) -> Json:
        with target_code():
            return {"schema": self.feature.config_schema, "values": await self.feature.get_config()}

    async def plain_health(self) -> Json:
        # From a thread: a synchronous probe may need an event loop of its own.
        answer = await asyncio.to_thread(_call_health, self.feature)
        if inspect.iscoroutine(answer):
            answer.close()
            return {"synchronous": False}
        return {"synchronous": True, "answer": plain(answer)}

    async def distribution(self) -> Json:
        with target_code():
            return package.describe(self.target)

    async def setup_steps(self, project_dir: str, secret: str, text: str, check: bool) -> Json:
        with target_code():
            return await package.run_setup_steps(
                self.target, Path(project_dir), secret, text, check
            )

    async def contributions(self) -> Json:
        with target_code():
            return package.contributions(self.feature)
