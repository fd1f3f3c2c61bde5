"""Answers the world's calls inside a host process, and says whose fault an exception was."""

import asyncio
import os
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, ParamSpec

from talon_simulator import calls
from talon_simulator._host.channel import Channel
from talon_simulator._host.drivers import answer_shapes, package, resources
from talon_simulator._host.faults.injector import Faults
from talon_simulator._host.taps.blame import RAISED_EXIT, TargetRaised
from talon_simulator._host.time.loop import VirtualLoop
from talon_simulator._protocol import messages
from talon_simulator._shapes import WrongShape
from talon_simulator.calls import Answer, Request
from talon_simulator.errors import NotApplicable

Fields = ParamSpec("Fields")


class Answerer:
    """The base of every driver: the object in a host process that answers the world's calls."""

    def __init__(
        self, target: package.Target, channel: Channel, loop: VirtualLoop, request: messages.Fork
    ) -> None:
        self.target = target
        self.channel = channel
        self.loop = loop
        self.name = request.name
        self.directory = Path(request.directory)
        self.save_coverage: Callable[[], None] = lambda: None
        self._faults = Faults(
            channel, os.path.dirname(request.address), before_dying=lambda: self.save_coverage()
        )
        self.services = self._faults.services
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._census = resources.Census()
        self._given_up: set[int] = set()
        self._handlers: dict[object, Callable[..., Awaitable[object]]] = {}
        self.answers(calls.Arm)(self.arm)
        self.answers(calls.Disarm)(self.disarm)
        self.answers(calls.GiveUp)(self.give_up)
        self.answers(calls.HoldPoints)(self.hold_points)
        self.answers(calls.Resources)(self.count_resources)
        self.answers(calls.FlushCoverage)(self.flush_coverage)

    @classmethod
    def prepare(cls) -> None:
        """Runs once, in the zygote."""

    def answers(
        self, kind: Callable[Fields, Request[Answer]]
    ) -> Callable[[Callable[Fields, Awaitable[Answer]]], None]:
        """Takes the handler of a call. mypy holds it to the call's fields and its answer."""

        def register(handler: Callable[Fields, Awaitable[Answer]]) -> None:
            self._handlers[kind] = handler

        return register

    def begin(self, call_id: int, request: Request[Any]) -> None:
        task = self.loop.create_task(self._answer(call_id, request))
        self._tasks[call_id] = task
        task.add_done_callback(lambda _: self._tasks.pop(call_id))

    async def _answer(self, call_id: int, request: Request[Any]) -> None:
        outcome: messages.Answered | messages.Failed
        try:
            answer = await self._handlers[type(request)](**vars(request))
            outcome = messages.Answered(answer_shapes.checked(request, answer))
        except NotApplicable as reason:
            outcome = messages.Failed("not_applicable", str(reason))
        except (TargetRaised, WrongShape) as error:
            outcome = messages.Failed("target_raised", str(error))
        except GeneratorExit:
            outcome = messages.Failed("target_raised", RAISED_EXIT)
        except asyncio.CancelledError:
            outcome = messages.Failed("target_raised", "it cancelled the host's task")
        except Exception:
            outcome = messages.Failed("kit_raised", traceback.format_exc())
        if call_id in self._given_up:
            outcome = messages.Failed("given_up", "the host gave up on it")
        self.channel.send(messages.Reply(call_id, outcome))

    async def give_up(self, call_id: int) -> None:
        if task := self._tasks.get(call_id):
            self._given_up.add(call_id)
            task.cancel()

    async def hold_points(self) -> int:
        return self._faults.hold_points

    async def count_resources(self) -> dict[str, int]:
        return self._census.count()

    async def arm(
        self,
        fault: str,
        limit: int | None = None,
        at: int | None = None,
        seconds: int | None = None,
    ) -> None:
        if not self.arm_host_fault(fault):
            at = 1 if at is None else at
            self._faults.arm(fault, limit=limit or 0, at=at, seconds=seconds or 1)

    def arm_host_fault(self, fault: str) -> bool:
        """True if this kind of host arms it itself. Raises `NotApplicable` if it cannot have it."""
        return False

    async def disarm(self) -> None:
        self._faults.disarm()

    async def flush_coverage(self) -> None:
        self._faults.disarm()
        self.save_coverage()
