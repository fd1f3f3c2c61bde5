"""Watches what a target does through the standard library, and seeds its randomness."""

import logging
import os
import random
import signal
from collections.abc import Callable

from talon_simulator._host.channel import Channel
from talon_simulator._protocol import messages
from talon_simulator.events import Logged, Signalled


class Taps:
    """Installed before the target is imported, so that `from os import killpg` is covered."""

    def __init__(self) -> None:
        self.on_signal: Callable[[int, int, bool], None] = lambda pid, number, group: None
        self.random = random.Random(0)

    def install(self) -> None:
        os.kill = self._tap(os.kill, group=False)
        os.killpg = self._tap(os.killpg, group=True)
        os.urandom = lambda size: self.random.randbytes(size)
        # `secrets` draws from this class, which kept its own reference to the real urandom.
        random.SystemRandom.randbytes = lambda _, n: os.urandom(n)  # type: ignore[method-assign,assignment]
        # An unseeded generator, such as `tempfile`'s, would ask the kernel.
        seed = random.Random.seed
        random.Random.seed = lambda generator, a=None, version=2: seed(  # type: ignore[method-assign,assignment]
            generator, random.getrandbits(64) if a is None else a, version
        )

    def connect(
        self, channel: Channel, seed: str, package_dir: str, stir: Callable[[], None]
    ) -> None:
        self.random.seed(seed)
        random.seed(seed)

        def on_signal(pid: int, number: int, group: bool) -> None:
            name = signal.Signals(number).name
            channel.emit(
                Signalled(agent=channel.agent, pid=abs(pid), signal=name, group=group or pid < 0)
            )
            stir()
            channel.ask(messages.SignalSent())

        self.on_signal = on_signal
        logging.getLogger().addHandler(_LogTap(channel, package_dir))

    def _tap(self, send: Callable[[int, int], None], *, group: bool) -> Callable[[int, int], None]:
        def tapped(pid: int, number: int, /) -> None:
            try:
                send(pid, number)
            finally:
                # Signal 0 only asks. An attempt on a group that is gone still counts.
                if number:
                    self.on_signal(pid, number, group)

        return tapped


class _LogTap(logging.Handler):
    def __init__(self, channel: Channel, package_dir: str) -> None:
        super().__init__(logging.INFO)
        self._channel = channel
        self._package_dir = package_dir

    def emit(self, record: logging.LogRecord) -> None:
        if record.pathname.startswith(self._package_dir):
            self._channel.emit(
                Logged(agent=self._channel.agent, level=record.levelname, text=record.getMessage())
            )
