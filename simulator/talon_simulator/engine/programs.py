"""Installs simulated programs as real executables, and holds the strings of their puppets."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from talon_simulator.engine.puppet import REPORTS, Puppet, script
from talon_simulator.events import ProgramRan

if TYPE_CHECKING:
    from talon_simulator.world import World


class Programs:
    def __init__(self, world: "World") -> None:
        self.directory = world.root / "bin"
        """First on every host's PATH."""
        self.started: list[Puppet] = []
        self._world = world
        self._installed: list[tuple[Path, Callable[[Puppet], None]]] = []
        self._groups_that_slept: set[int] = set()
        self._backstage = world.root / "puppets"
        self._backstage.mkdir()
        os.mkfifo(self._backstage / REPORTS)
        self._reports = (self._backstage / REPORTS).open("r+b", buffering=0)
        os.set_blocking(self._reports.fileno(), False)
        world.scheduler.watch(self._reports, self._take_reports)
        self.install("sleep", self._sleep)

    def install(
        self, name: str, behaviour: Callable[[Puppet], None], directory: Path | None = None
    ) -> Path:
        path = (directory or self.directory) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script(self._backstage, len(self._installed)), encoding="utf-8")
        path.chmod(0o755)
        self._installed.append((path, behaviour))
        return path

    @functools.cached_property
    def child(self) -> Path:
        """A program for puppets to start, which waits for orders too."""
        return self.install("child", lambda _: None, self._backstage)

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
        return [puppet for puppet in self.started if Path(puppet.program).name == name]

    def record(self, puppet: Puppet) -> None:
        self._world.trace.record(ProgramRan(program=Path(puppet.program).name, argv=puppet.argv))

    def _take_reports(self) -> None:
        """A pid says that an order is done; with a program's number, that it has started."""
        scheduler = self._world.scheduler
        for line in (self._reports.readall() or b"").splitlines():
            pid, *program = map(int, line.split())
            if program:
                with contextlib.suppress(ProcessLookupError):
                    self._adopt(pid, *self._installed[program[0]])
            elif puppet := scheduler.puppets.get(pid):
                puppet.unfinished_orders -= 1

    def _adopt(self, pid: int, program: Path, behaviour: Callable[[Puppet], None]) -> None:
        self.started.append(puppet := Puppet(self._world.scheduler, self._backstage, program, pid))
        behaviour(puppet)

    def _sleep(self, puppet: Puppet) -> None:
        try:
            seconds = sum(float(argument.removesuffix("s")) for argument in puppet.argv)
        except ValueError:
            puppet.exit(1, stderr="sleep: invalid time interval\n")
            return
        # Whether a new wrapper sleeps at all is a race with the agent that releases it.
        # Its first sleep therefore lasts until the agent is idle, and costs no time.
        if puppet.pgid not in self._groups_that_slept:
            self._groups_that_slept.add(puppet.pgid)
            seconds = 0
        self._world.clock.after(seconds, puppet.exit)
