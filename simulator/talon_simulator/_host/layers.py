"""Everything that stands between a target and the real machine, in one process.

The zygote installs it before the target is imported, so that `from os import killpg` and the like
get the replacements too. Each host then connects its copy to a world.
"""

import os

from talon_simulator._host.channel import Channel
from talon_simulator._host.network.guard import EgressGuard
from talon_simulator._host.network.redirect import Network
from talon_simulator._host.network.transports import Transports
from talon_simulator._host.startup import forkserver
from talon_simulator._host.taps import debugger, diagnostics
from talon_simulator._host.taps.system_calls import Taps
from talon_simulator._host.time.clocks import Clocks
from talon_simulator._host.time.timed_waits import TimedWaits
from talon_simulator._host.time.timekeeper import Timekeeper
from talon_simulator._host.time.waiting import InAFork, WhileImporting
from talon_simulator._protocol import messages
from talon_simulator.events import EgressRefused


class Layers:
    def __init__(self, guard: EgressGuard, certificate: str) -> None:
        self._guard = guard
        self._clocks = Clocks()
        self._waits = TimedWaits(WhileImporting(self._clocks))
        self._taps = Taps()
        self._network = Network(certificate, lambda: self._waits.waiting.note_activity())
        self._transports = Transports()
        self._seed_of_fork = 0.0
        for layer in (self._clocks, self._waits, self._taps, self._network, self._transports):
            layer.install()
        forkserver.install()

    def connect(self, channel: Channel, request: messages.Fork, package_dir: str) -> Timekeeper:
        self._clocks.begin(request.now_us)
        self._clocks.set_date_offset(request.date_offset_us)
        self._waits.waiting = timekeeper = Timekeeper(self._clocks, channel)
        self._guard.proxy_port = self._network.proxy_port = request.proxy_port
        self._guard.report = lambda place: channel.emit(EgressRefused(destination=place))
        self._transports.ask = channel.ask
        self._taps.connect(channel, request.seed)
        diagnostics.begin(channel, package_dir)
        debugger.install(channel)
        os.register_at_fork(
            before=self._draw_seed, after_in_child=lambda: self._enter_fork(channel)
        )
        return timekeeper

    def _draw_seed(self) -> None:
        """In the parent, so that no two forks get the same random numbers."""
        self._seed_of_fork = self._taps.random.random()

    def _enter_fork(self, channel: Channel) -> None:
        """A process that the target forks stays in the world, and on its clock."""

        def sleep_until(deadline_us: int) -> int:
            woken = channel.ask(messages.SleepUntil(deadline_us))
            assert isinstance(woken, messages.Now)
            self._clocks.set_date_offset(woken.date_offset_us)
            return woken.us

        channel.enter_fork()
        self._clocks.on_date_step.clear()
        self._clocks.ask_the_world = lambda: sleep_until(0)
        self._waits.waiting = InAFork(self._clocks, sleep_until)
        self._taps.seed(f"fork {self._seed_of_fork}")
