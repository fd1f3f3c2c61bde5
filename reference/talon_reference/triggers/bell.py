"""The pipe through which a relay says that it has news. An idle trigger thus needs no polling."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import Self

_POLL_S = 5


class Bell:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._pipe: int | None = None

    def __enter__(self) -> Self:
        # If it is lost, `wait` falls back on a timer.
        with contextlib.suppress(OSError):
            self._pipe = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipe is not None:
            os.close(self._pipe)

    def clear(self) -> bool:
        """Forget the rings so far. True if no relay has the pipe open: not yet, or no longer."""
        if self._pipe is None:
            return False
        try:
            # A pipe holds less than this, so the second read finds out who else has it open.
            return not (os.read(self._pipe, 1 << 20) and os.read(self._pipe, 1 << 20))
        except BlockingIOError:
            return False

    async def wait(self, timeout_s: float) -> None:
        """Until a ring since `clear`, or the relay's death."""
        if self._pipe is None:
            await asyncio.sleep(min(timeout_s, _POLL_S))
            return
        loop, rung = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._pipe, rung.set)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await rung.wait()
        finally:
            loop.remove_reader(self._pipe)
