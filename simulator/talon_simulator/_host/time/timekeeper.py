"""Tells the world when this host is idle, and wakes its threads when their time has come.

Only the main thread talks to the world about time. It does so from whichever timed wait it is in,
most often the event loop's. Another thread that waits with a timeout is *parked*: it blocks with
no timeout, and the main thread makes its attempts and watches its deadline.
"""

import _thread
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._host.patching import Real
from talon_simulator._host.time.clocks import Clocks
from talon_simulator._host.time.own_threads import OwnThreads
from talon_simulator._host.time.waiting import Attempt, Result, Waiting
from talon_simulator._protocol import messages
from talon_simulator.calls import Request
from talon_simulator.clock import microseconds

# Real pauses between looks at threads that are at work. Most finish within the first.
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.0001, 0.002


def _closed_gate() -> _thread.LockType:
    gate = _thread.allocate_lock()
    gate.acquire()
    return gate


@dataclass(eq=False)
class _Parked:
    attempt: Attempt[Any]
    deadline_us: int
    gate: _thread.LockType = field(default_factory=_closed_gate)
    result: Any = None
    error: Exception | None = None


class Timekeeper(Waiting):
    def __init__(self, clocks: Clocks, channel: Channel) -> None:
        super().__init__(clocks)
        self.on_call: Callable[[int, Request[Any]], object] = lambda call_id, request: None
        self._channel = channel
        self.threads = OwnThreads()
        self._main_thread = threading.get_ident()
        self._parked: list[_Parked] = []
        self._has_parked = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._touched_processes = False
        self._is_resting = False
        self._nudged_at: object = None
        self._alarm_us: int | None = None
        self._alarm_interval_us = 0
        signal.signal(messages.NUDGE, self._on_nudge)

    def note_activity(self) -> None:
        self._touched_processes = True

    def sleep_until(self, deadline_us: int) -> None:
        self.wait(lambda: None, deadline_us)

    def until(self, attempt: Attempt[Result], seconds: float) -> Result | None:
        return self.wait(attempt, self.deadline_in(seconds))

    def wait(self, attempt: Attempt[Result], deadline_us: int) -> Result | None:
        if result := attempt():
            return result
        if threading.get_ident() != self._main_thread:
            return self._park(attempt, deadline_us)
        while self.clocks.us < deadline_us:
            if result := self.rest_once(attempt, deadline_us):
                return result
        return None

    def rest_once(
        self, attempt: Attempt[Result], deadline_us: int | None, descriptor: int | None = None
    ) -> Result | None:
        """On the main thread: let the others finish, and then the world take one step.

        Returns as soon as `attempt` works, which it should once `descriptor` is readable.
        """
        pause_s = _FIRST_PAUSE_S
        while True:
            others_are_idle = self.others_are_idle()
            # After the look, since a thread may hand over its result and then go to sleep.
            if result := attempt():
                return result
            if others_are_idle and not self._wake_one_thread():
                self._nudged_at = None
                self._rest(deadline_us, is_blocked=False)
                return attempt()
            self._pause(pause_s, descriptor)
            pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)

    def others_are_idle(self) -> bool:
        # A thread that waits for the world's answer is asleep, but not idle. It counts as asking
        # from before it sleeps until after it wakes, so both orders of events are covered.
        if self._channel.is_asking:
            return False
        return self.threads.all_asleep() and not self._channel.is_asking

    def let_processes_run(self) -> bool:
        """Wait for those that this host has just started or woken. Says if there were any."""
        if not self._touched_processes:
            return False
        self._touched_processes = False
        self._channel.ask(messages.LetProcessesRun())
        return True

    def set_alarm(self, seconds: float, interval_s: float) -> tuple[float, float]:
        left_us = 0 if self._alarm_us is None else max(self._alarm_us - self.clocks.us, 1)
        earlier = (left_us / 1e6, self._alarm_interval_us / 1e6)
        self._alarm_us = self.deadline_in(seconds) if seconds else None
        self._alarm_interval_us = microseconds(interval_s)
        return earlier

    def _pause(self, seconds: float, descriptor: int | None) -> None:
        """Leave the processor to the other threads, until one of them parks at the latest."""
        watched = [self._has_parked] if descriptor is None else [self._has_parked, descriptor]
        if self._has_parked in Real.select(watched, [], [], seconds)[0]:
            os.eventfd_read(self._has_parked)

    def _park(self, attempt: Attempt[Result], deadline_us: int) -> Result | None:
        parked = _Parked(attempt, deadline_us)
        self._parked.append(parked)
        os.eventfd_write(self._has_parked, 1)
        parked.gate.acquire()
        if parked.error:
            raise parked.error
        result: Result | None = parked.result
        return result

    def _wake_one_thread(self) -> bool:
        """One at a time and by deadline, so that threads take turns in one order on every run."""
        for parked in sorted(self._parked, key=lambda each: each.deadline_us):
            try:
                parked.result = parked.attempt()
            except Exception as error:  # such as a descriptor that was closed meanwhile
                parked.error = error
            if parked.result or parked.error or parked.deadline_us <= self.clocks.us:
                self._parked.remove(parked)
                parked.gate.release()
                return True
        return False

    def _rest(self, deadline_us: int | None, *, is_blocked: bool) -> None:
        deadlines = [deadline_us, self._alarm_us, *(each.deadline_us for each in self._parked)]
        idle = messages.Idle(
            next_timer_us=min((each for each in deadlines if each is not None), default=None),
            touched_processes=self._touched_processes or self.threads.on_real_timers,
            has_real_timers=self.threads.on_real_timers,
            is_blocked=is_blocked,
            holds_a_lease=self._channel.leases_held > 0,
        )
        self._touched_processes, self._is_resting = False, True
        try:
            order = self._channel.rest(idle)
        finally:
            self._is_resting = False
        self.clocks.set(order.now_us)
        self.clocks.set_date_offset(order.date_offset_us)
        for call_id, request in order.calls.items():
            self.on_call(call_id, request)
        if self._alarm_us is not None and self._alarm_us <= order.now_us:
            interval_us = self._alarm_interval_us
            self._alarm_us = order.now_us + interval_us if interval_us else None
            signal.raise_signal(signal.SIGALRM)

    def _on_nudge(self, number: int, frame: FrameType | None) -> None:
        """The main thread is blocked with no timeout, as in `join` or a pipe's `read`.

        What it waits for may need time to pass. Python runs this handler inside the blocked call,
        and goes back to that call afterwards.
        """
        if self._is_resting or not self.others_are_idle() or self._wake_one_thread():
            return
        # The signal may have come just as the call returned. So the first nudge at any place only
        # makes the world look again, and time moves once a second finds the thread still there.
        place = (id(frame), frame.f_lasti if frame else 0)
        if place != self._nudged_at:
            self.note_activity()
        self._nudged_at = place
        self._rest(None, is_blocked=True)
