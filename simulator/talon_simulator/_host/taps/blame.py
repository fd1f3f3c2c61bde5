"""Inside a host process, tells what the target did wrong from what the kit did wrong."""

import asyncio
import contextlib
import traceback
from collections.abc import Awaitable, Iterator
from typing import Any

from talon_simulator import _shapes
from talon_simulator._host.channel import Channel
from talon_simulator._host.taps import diagnostics
from talon_simulator._shapes import Shape, WrongShape
from talon_simulator.errors import NotApplicable
from talon_simulator.events import AgentEvent, HostBroke, Misshapen

RAISED_EXIT = "it raised GeneratorExit"
_LONGEST_MESSAGE = 100_000
# The fields of events that the world looks into, and that a target fills.
_EVENT_SHAPES: dict[str, Shape] = {"source": str, "payload": dict, "tool": str, "arguments": dict}


class TargetRaised(Exception):
    """The target gave no answer. If it raised something, that is the `__cause__`."""


@contextlib.contextmanager
def target_code() -> Iterator[None]:
    """Marks an exception from within as the target's doing, not the kit's.

    That includes `SystemExit` and a stray `CancelledError`, which would otherwise end the task
    without a word, and look like a hang.
    """
    try:
        yield
    except (NotApplicable, TargetRaised):
        raise
    except GeneratorExit:
        raise  # Python lets only the outermost coroutine of a task carry on after this one
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
            raise
        raise TargetRaised(f"it raised {describe(error)}") from error


def _is_being_cancelled() -> bool:
    try:
        task = asyncio.current_task()
    except RuntimeError:  # on a thread, which nobody can cancel
        return False
    return task is not None and task.cancelling() > 0


def describe(error: BaseException) -> str:
    """Of an exception that has reached the host. Its traceback goes to the world."""
    diagnostics.note(error, "reached the host")
    try:
        text = str(error)[:_LONGEST_MESSAGE]
    except Exception:
        text = "(its message cannot be printed)"
    return f"{type(error).__name__}: {text}"


@contextlib.contextmanager
def reporting_misshapen(channel: Channel, expected: str) -> Iterator[None]:
    """Fails the test for what the target hands over while no call of the test is open.

    An ordinary exception is not reported: a host logs it and carries on.
    """
    try:
        yield
    except (WrongShape, TargetRaised) as problem:
        if isinstance(problem, WrongShape) or not isinstance(problem.__cause__, Exception):
            channel.emit(Misshapen(agent=channel.agent, expected=expected, observed=str(problem)))
        raise


def emit_checked(channel: Channel, event: AgentEvent, what: str) -> None:
    """Trace an event whose fields come from the target. Raises `WrongShape` if it cannot be."""
    fields = vars(event)
    shape = {name: inner for name, inner in _EVENT_SHAPES.items() if name in fields}
    with reporting_misshapen(channel, f"a well-formed {what}"):
        checked = _shapes.as_checked_json(fields, shape, f"the {what}")
    channel.emit(type(event)(**checked))


def for_the_trace(value: Any) -> Any:
    """As JSON, or else why it is none. Whether that is a fault is for its receiver to say."""
    try:
        return _shapes.as_checked_json(value, object, "it")
    except WrongShape as problem:
        return str(problem)


@contextlib.contextmanager
def host_code(channel: Channel) -> Iterator[None]:
    """Reports a bug in the simulated host, where the target or a task would swallow it."""
    try:
        yield
    except Exception:
        channel.emit(HostBroke(agent=channel.agent, traceback=traceback.format_exc()))
        raise


async def as_host_task(channel: Channel, work: Awaitable[Any]) -> None:
    try:
        with host_code(channel):
            await work
    except GeneratorExit:
        expected = "the feature to leave its host's tasks running"
        channel.emit(Misshapen(agent=channel.agent, expected=expected, observed=RAISED_EXIT))
