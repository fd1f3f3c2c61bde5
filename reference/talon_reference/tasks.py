"""Background work that several callers may ask for at once."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from talon_reference.errors import Refusal


class BackgroundTasks:
    """Runs at most one task of each name at a time."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[None]] = {}

    def start_or_join(
        self, name: str, work: Callable[[], Coroutine[Any, Any, None]]
    ) -> "asyncio.Task[None]":
        """Start the work, or give the task that is already doing it."""
        if name not in self._running:
            self._running[name] = task = asyncio.create_task(work(), name=f"talon: {name}")
            task.add_done_callback(lambda _: self._running.pop(name))
        return self._running[name]

    async def cancel_all(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def shielded(task: "asyncio.Task[None]") -> None:
    """It goes on if the caller gives up. Raises `Refusal` if a shutdown ends it."""
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        raise Refusal("a shutdown cut this short; try again after the restart") from None
