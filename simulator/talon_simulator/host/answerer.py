"""Answers the world's calls inside a host process, and says whose fault an exception was."""

import asyncio
import contextlib
import dataclasses
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from talon_simulator.errors import NotApplicable
from talon_simulator.host import package
from talon_simulator.host.channel import Channel
from talon_simulator.host.faults import Faults
from talon_simulator.host.loop import VirtualLoop
from talon_simulator.wire import Message


class TargetRaised(Exception):
    pass


@contextlib.contextmanager
def target_code() -> Iterator[None]:
    """Marks an exception from within as the target's doing, not the kit's."""
    try:
        yield
    except NotApplicable:
        raise
    except Exception as error:
        raise TargetRaised(f"it raised {describe(error)}") from error


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value


class Answerer:
    def __init__(
        self, target: package.Target, channel: Channel, loop: VirtualLoop, request: Message
    ) -> None:
        self.target = target
        self.channel = channel
        self.loop = loop
        self.name: str = request["name"]
        self.directory = Path(request["directory"])
        self.coverage: Any = None
        self._faults = Faults(channel)
        self._tasks: set[asyncio.Task[None]] = set()

    def begin(self, call: Message) -> None:
        task = self.loop.create_task(self._answer(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, call: Message) -> None:
        try:
            reply = {"value": plain(await getattr(self, call["method"])(**call["arguments"]))}
        except NotApplicable as reason:
            reply = {"not_applicable": str(reason)}
        except TargetRaised as error:
            reply = {"target_raised": str(error)}
        except Exception:
            reply = {"kit_raised": traceback.format_exc()}
        self.channel.send("result", id=call["id"], **reply)

    async def arm(self, fault: str, **details: int) -> None:
        self._faults.arm(fault, **details)

    async def disarm(self) -> None:
        self._faults.disarm()

    async def flush_coverage(self) -> None:
        self._faults.disarm()
        if self.coverage:
            self.coverage.save()
