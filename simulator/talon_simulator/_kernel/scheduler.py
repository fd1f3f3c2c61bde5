"""Moves time, but only when no host, child process or socket has work left.

The world is one thread. Hosts run only inside `settle`, and are otherwise blocked on their
connection, so a test sees a world that stands still between its steps.

Every step of a test ends with `Scheduler.settle`, which runs all that can run at this instant:

1. The world sends each host `Go`, with the time and any new calls, and waits for its `Idle`.
2. The host works until its main thread reaches a wait with a timeout, usually the event loop's.
   Its `Timekeeper` asks the kernel whether the other threads are asleep, and wakes those whose wait
   is over, one at a time. Then it sends `Idle` with its earliest deadline, and blocks.
3. If anything may have set a process going, the world takes a `Census`. The processes are quiet
   when every thread is asleep in the kernel, two looks show the same counts of context switches,
   no request or order is open, and no real timer holds time. Until then the world pauses and
   returns to step 1, since a child may need its host to read a pipe.
4. Once they are quiet, engines' starts and ends enter the trace. The hosts then run once more,
   because a child's end may have woken one.
5. If all is still quiet, one due timer of the world fires and the round repeats. With none due,
   `settle` returns.

`advance` sets the clock to the earliest deadline, settles, and repeats.

A main thread that blocks with no timeout, as in `thread.join()`, never reaches step 2. So when a
host is silent and every process is asleep, the world sends it SIGURG, the "nudge". The handler
sends `Idle` from inside the blocked call.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from talon_simulator._kernel.census import Census, Host, Look
from talon_simulator._kernel.real_timers import RealTimers, Sleepers
from talon_simulator._kernel.sockets import Sockets
from talon_simulator._kernel.stepping import Stepping
from talon_simulator._kernel.watchdog import Watchdog, describe_processes
from talon_simulator.clock import Clock, microseconds
from talon_simulator.errors import TargetFault

# Most programs end within a millisecond or two, so the first pause between looks is short. It
# then grows, since looking takes the processor from those that are being waited for.
_FIRST_PAUSE_S, _PAUSE_GROWTH, _LONGEST_PAUSE_S = 0.0004, 1.2, 0.004
# Real Workflows renews a stage's lease of 30 s every 10 s, and runs nothing more once one lapses.
_LATEST_RENEWAL_US = 15_000_000


class Scheduler(Sockets):
    def __init__(self, clock: Clock, watchdog_s: float, sleepers: Sleepers | None = None) -> None:
        super().__init__()
        self.clock = clock
        self.watchdog = Watchdog(watchdog_s)
        self._census = Census(RealTimers(sleepers or Sleepers(), watchdog_s))
        self.hosts = self._census.hosts
        self.reapers = self._census.reapers
        self.puppets = self._census.puppets
        self.open_requests: set[object] = set()
        """Connections that the proxy is serving, on threads of its own."""
        self.when_quiet: list[Callable[[], None]] = []
        """Called each time that all processes have come to rest."""
        self.while_waiting: list[Callable[[], None]] = []
        """Called again and again while the target is at work."""
        self.after_signal: list[Callable[[], None]] = []
        """Called once the receivers of a host's signal have reacted."""
        self.last_look: Look = {}
        """The processes, as those two kinds of observer find them."""
        self.while_running: AbstractContextManager[None] = nullcontext()
        """Entered, perhaps several times over, for as long as the target may act."""
        self._is_quiet = False
        self._sleeps = Clock()
        """Timers of other processes than hosts. Unlike a test's own, they may fire late."""
        self._real_timer_us: int | None = None

    def close(self) -> None:
        for puppet in list(self.puppets.values()):
            puppet.on_end()
        super().close()

    def census(self) -> Look:
        """Every process of the world but the hosts."""
        return self._census.look()

    def note_activity(self) -> None:
        """Some process may have work, so the next `settle` must look at them all."""
        self._is_quiet = False
        self._census.forget_pollers()

    def reset_watchdog(self) -> None:
        self.watchdog.reset()

    def wake_after(self, seconds: float, wake: Callable[[], object]) -> None:
        """Put a process to sleep on virtual time."""
        self._sleeps.us = self.clock.us
        self._sleeps.after(seconds, wake)

    def settle(self) -> None:
        """Run everything that can run without time passing."""
        self.reset_watchdog()
        pause_s = _FIRST_PAUSE_S
        with self.while_running:
            while True:
                # Also once more after the processes have come to rest: they may have woken a host.
                for host in list(self.hosts):
                    host.run()
                if self._is_still_quiet():
                    if not self._fire_one_timer():
                        return
                elif not self._find_quiet():
                    self.check_watchdog("a process that the target started to finish or wait")
                    pause_s = self.pause(pause_s)
                    continue
                self.check_watchdog("the target to come to rest")

    def advance(
        self, seconds: float, *, stride_s: float = 0, until: Callable[[], object] = lambda: False
    ) -> None:
        """Move time on, timer by timer. With a stride, timers fire late and together."""
        horizon_us = self.clock.us + microseconds(seconds)
        stepping = Stepping(self.clock.us, microseconds(stride_s))
        with self.while_running:
            self.settle()
            while self.clock.us < horizon_us and not until():
                timers = [self._sleeps.next_timer_us, *(host.next_timer_us for host in self.hosts)]
                stop_us = stepping.next_stop(self.clock.us, _earliest(timers, or_else=horizon_us))
                # No stride skips what a test has scripted, or a sleeper on the real clock.
                never_late = [self.clock.next_timer_us, self._real_timer_us, *self._last_renewals()]
                self.clock.us = _earliest([stop_us, horizon_us, *never_late], or_else=horizon_us)
                if self.clock.us == self._real_timer_us:
                    self.note_activity()
                self.settle()

    def pause(self, seconds: float) -> float:
        """Serve the sockets for a moment between two looks. Gives the next pause's length."""
        self.pump(seconds)
        if self.open_requests:  # a TLS exchange takes several turns, each of them short
            return _FIRST_PAUSE_S
        return min(seconds * _PAUSE_GROWTH, _LONGEST_PAUSE_S)

    def wait_for(self, done: Callable[[], bool], what: str, *, poll_s: float = 0.05) -> None:
        """Serve the sockets until `done`. No virtual time passes."""
        while not done():
            self.check_watchdog(what)
            self.pump(poll_s)

    def wait_until_still(self) -> None:
        """Let a signal take effect before its sender looks, which is otherwise a race."""
        self.let_processes_run()
        self._end_dead_puppets()
        for observer in self.after_signal:
            observer()

    def let_processes_run(self) -> None:
        """Wait until every process but the hosts has ended or is waiting."""
        self.note_activity()
        pause_s = _FIRST_PAUSE_S
        # What a puppet has just reported may be answered with an order, which sets it going.
        while (found := self._census.still()) is None or self.pump(0):
            self.check_watchdog("a process that the target started to finish or wait")
            pause_s = self.pause(pause_s)
        self.last_look = found

    def is_stuck(self, host: Host) -> bool:
        """Whether a host that has not said that it is idle can do nothing until time moves."""
        return self._idle_processes([host]) is not None

    def check_watchdog(self, what: str) -> None:
        for check in self.while_waiting:
            check()
        if self.watchdog.expired:
            observed = f"a hang: no progress in {self.watchdog.seconds:g} real seconds"
            raise TargetFault(what, observed, self.describe_hang(), code="hang")

    def describe_hang(self) -> str:
        """The stack of each thread in the hosts, and every process but the simulated ones."""
        real = (process for pid, process in self.census().items() if pid not in self.puppets)
        parts = [*(host.stacks() for host in self.hosts), describe_processes(real)]
        return "\n".join(filter(None, parts))

    def _last_renewals(self) -> list[int]:
        """A stride only saves real time. To make a lease lapse, `suspend` the machine."""
        timers = (host.next_timer_us for host in self.hosts if host.holds_a_lease)
        return [timer_us + _LATEST_RENEWAL_US for timer_us in timers if timer_us is not None]

    def _is_still_quiet(self) -> bool:
        if not self._is_quiet or self._census.has_moved():
            return False
        # A puppet may have reported a signal and gone back to sleep.
        return not (self.puppets and self.pump(0)) and self._is_quiet

    def _fire_one_timer(self) -> bool:
        """One at a time, so that the world settles after each. Hosts' timers have fired by now."""
        self._sleeps.us = self.clock.us
        return self._sleeps.fire_one() or self.clock.fire_one()

    def _idle_processes(self, with_hosts: list[Host]) -> Look | None:
        if self.open_requests:
            return None
        found = self._census.idle(with_hosts)
        # Last, since a process may have written to the world just before it went to sleep.
        return None if found is None or self.pump(0) else found

    def _find_quiet(self) -> bool:
        self._is_quiet = False
        found = self._idle_processes([host for host in self.hosts if host.has_real_timers])
        if found is None:
            return False
        self._is_quiet, self.last_look = True, found
        self._real_timer_us = None
        if (next_turn_s := self._census.real_timers.end_turn()) is not None:
            self._real_timer_us = self.clock.us + max(microseconds(next_turn_s), 1000)
        self._end_dead_puppets()
        for observer in self.when_quiet:
            observer()
        return True

    def _end_dead_puppets(self) -> None:
        for pid, puppet in list(self.puppets.items()):
            process = self.last_look.get(pid)
            if (process is None or process.zombie) and not puppet.alive:
                puppet.on_end()


def _earliest(times_us: Iterable[int | None], or_else: int) -> int:
    return min((each for each in times_us if each is not None), default=or_else)
