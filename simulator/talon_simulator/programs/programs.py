"""Installs simulated programs as real executables, and adopts each process that runs one."""

import contextlib
import functools
import math
import os
from collections.abc import Callable
from pathlib import Path

from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._own_errors import owns_its_errors
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.events import ProgramRan
from talon_simulator.programs._signals import SignalEffects
from talon_simulator.programs.puppet import REPORTS, Puppet, script
from talon_simulator.trace import Trace

__all__ = ["Programs"]

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}


@owns_its_errors
class Programs:
    """The simulated programs of a world: `world.programs`."""

    def __init__(self, root: Path, scheduler: Scheduler, trace: Trace) -> None:
        self.directory = root / "bin"
        """First on every host's PATH."""
        self.started: list[Puppet] = []
        """Every process that has run one of them, in order."""
        self.signals = SignalEffects(scheduler, trace)
        """Internal: traces the signals that they get."""
        self._scheduler = scheduler
        self._trace = trace
        self._installed: list[tuple[Path, Callable[[Puppet], None]]] = []
        self._groups_that_slept: set[int] = set()
        self._fifos = root / "puppets"
        self._fifos.mkdir()
        os.mkfifo(self._fifos / REPORTS)
        self._reports = (self._fifos / REPORTS).open("r+b", buffering=0)
        os.set_blocking(self._reports.fileno(), False)
        scheduler.watch(self._reports, self._take_reports)
        self.install("sleep", self._sleep)

    def install(
        self, name: str, behaviour: Callable[[Puppet], None], directory: Path | None = None
    ) -> Path:
        """Make `name` a program on PATH, or in `directory`. `behaviour` directs each process."""
        path = (directory or self.directory) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script(self._fifos, len(self._installed)), encoding="utf-8")
        path.chmod(0o755)
        self._installed.append((path, behaviour))
        return path

    @functools.cached_property
    def child(self) -> Path:
        """Internal: a program for puppets to start, which waits for orders too."""
        return self.install("child", lambda _: None, self._fifos)

    def stub(
        self, name: str, code: int | None = 0, *, stdout: str = "", directory: Path | None = None
    ) -> Path:
        """A program that prints and exits with `code`, or hangs if that is None."""

        def behave(puppet: Puppet) -> None:
            self.record(puppet)
            if code is not None:
                puppet.exit(code, stdout=stdout)

        return self.install(name, behave, directory)

    def runs_of(self, name: str) -> list[Puppet]:
        """Every process that has run the program of this name, in order."""
        return [puppet for puppet in self.started if Path(puppet.program).name == name]

    def record(self, puppet: Puppet) -> None:
        """Put a `ProgramRan` into the trace. Call it from a `behaviour` of your own."""
        self._trace.record(ProgramRan(program=Path(puppet.program).name, argv=puppet.argv))

    def _take_reports(self) -> None:
        """Each line has a pid, what happened, and perhaps a program's number or a signal."""
        for line in (self._reports.readall() or b"").decode().splitlines():
            pid, what, *detail = line.split()
            puppet = self._scheduler.puppets.get(int(pid))
            if what == "started":
                with contextlib.suppress(ProcessLookupError):
                    self._adopt(int(pid), *self._installed[int(detail[0])])
            elif isinstance(puppet, Puppet):
                puppet.on_report(what, *detail)

    def _adopt(self, pid: int, program: Path, behaviour: Callable[[Puppet], None]) -> None:
        self.started.append(puppet := Puppet(self._scheduler, self._fifos, program, pid))
        # Whether a wrapper has come as far as its `sleep` when it is signalled is a race.
        if behaviour != self._sleep:
            self.signals.watch(puppet)
        behaviour(puppet)

    def _sleep(self, puppet: Puppet) -> None:
        try:
            seconds = sum(map(_seconds_of, puppet.argv))
        except ValueError:
            puppet.exit(1, stderr="sleep: invalid time interval\n")
            return
        # Whether a new wrapper polls at all is a race with the agent that releases it.
        # Its first short sleep therefore lasts until the agent is idle, and costs no time.
        if seconds <= 1 and puppet.pgid not in self._groups_that_slept:
            self._groups_that_slept.add(puppet.pgid)
            seconds = 0
        if math.isfinite(seconds):
            self._scheduler.wake_after(max(seconds, 0), puppet.exit)


def _seconds_of(interval: str) -> float:
    if unit := _UNITS.get(interval[-1:]):
        return float(interval[:-1]) * unit
    return float(interval)
