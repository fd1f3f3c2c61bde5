"""Watches what a target does through the standard library, and seeds its randomness."""

import contextlib
import functools
import os
import random
import signal
import subprocess
from collections.abc import Callable
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.patching import replace_functions
from talon_simulator._protocol import messages
from talon_simulator._threads import read

_NAMED_SIGNALS = frozenset(signal.Signals)
_COMMAND_WIDTH = 2000


class Taps:
    def __init__(self) -> None:
        self.random = random.Random(0)
        self._channel: Channel | None = None

    def install(self) -> None:
        replace_functions(
            {
                os.kill: self._tap(os.kill, to_group=False),
                os.killpg: self._tap(os.killpg, to_group=True),
            }
        )
        subprocess.Popen.__init__ = self._tap_launch(subprocess.Popen.__init__)  # type: ignore[method-assign]
        os.urandom = lambda size: self.random.randbytes(size)
        # `secrets` draws from this class, which kept its own reference to the real urandom.
        random.SystemRandom.randbytes = lambda _, n: os.urandom(n)  # type: ignore[method-assign,assignment]
        # An unseeded generator, such as `tempfile`'s, would ask the kernel.
        seed = random.Random.seed
        random.Random.seed = lambda generator, a=None, version=2: seed(  # type: ignore[method-assign,assignment]
            generator, random.getrandbits(64) if a is None else a, version
        )

    def connect(self, channel: Channel, seed: str) -> None:
        self._channel = channel
        self.seed(seed)

    def seed(self, seed: str) -> None:
        self.random.seed(seed)
        random.seed(seed)

    def _tap(self, send: Callable[[int, int], None], *, to_group: bool) -> Callable[..., None]:
        def tapped(pid: int, number: int, /) -> None:
            # Signal 0 only asks whether the receiver exists.
            if self._channel is None or not isinstance(pid, int) or number not in _NAMED_SIGNALS:
                send(pid, number)
                return
            # Described first, since afterwards the receiver may be gone.
            sent = _describe_signal(abs(pid), int(number), to_group or pid < 0)
            try:
                send(pid, number)
            finally:
                # An attempt on a group that is gone counts too: its number may have been reused.
                self._channel.ask(sent)

        return tapped

    def _tap_launch(self, launch: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(launch)
        def tapped(process: Any, args: Any, *rest: Any, **options: Any) -> None:
            if self._channel:
                self._channel.send(messages.Launched(repr(args)[:_COMMAND_WIDTH]))
            launch(process, args, *rest, **options)

        return tapped


def _describe_signal(pid: int, number: int, to_group: bool) -> messages.SignalSent:
    group, is_own_child = pid if to_group else None, False
    with contextlib.suppress(OSError, OverflowError, IndexError):
        group = group or os.getpgid(pid)
        parent = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1]
        is_own_child = os.getpid() in (pid, int(parent)) or group == os.getpgrp()
    return messages.SignalSent(pid, number, to_group, group, is_own_child)
