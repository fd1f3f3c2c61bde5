"""Installs simulated programs as real executables, and holds the strings of their puppets."""

import contextlib
import marshal
import os
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from talon_simulator import processes
from talon_simulator.events import ProgramRan
from talon_simulator.wire import Message, Wire

if TYPE_CHECKING:
    from talon_simulator.world import World

_PUPPET = Path(__file__).with_name("puppet.py")


class Puppet:
    """A live process. An order takes effect at the world's next `settle`."""

    def __init__(self, world: "World", wire: Wire, introduction: Message) -> None:
        argv, cwd, environment, pid, pgid = marshal.loads(bytes.fromhex(introduction["about"]))
        self.program = bytes.fromhex(introduction["program"]).decode()
        self.argv: list[str] = argv
        self.cwd = Path(cwd)
        self.environment = {os.fsdecode(k): os.fsdecode(v) for k, v in environment.items()}
        self.pid: int = pid
        self.pgid: int = pgid
        self.ended = False
        self._scheduler = world.scheduler
        self._wire = wire
        self._unfinished_orders = 0
        self._scheduler.puppets[self.pid] = True
        self._scheduler.stir()

    @property
    def alive(self) -> bool:
        return not self.ended and processes.alive(self.pid)

    def write(self, text: str, *, fd: int = 1) -> None:
        self._order("write", fd, text)

    def ignore(self, number: signal.Signals) -> None:
        self._order("ignore", number)

    def fork(self, *, keep_descriptors: bool) -> None:
        self._order("fork", keep_descriptors)

    def exit(self, code: int = 0, *, stdout: str = "", stderr: str = "") -> None:
        for fd, text in ((1, stdout), (2, stderr)):
            if text:
                self.write(text, fd=fd)
        self._order("exit", code)

    def on_message(self, _: Message) -> None:
        self._unfinished_orders -= 1
        self._scheduler.puppets[self.pid] = not self._unfinished_orders

    def on_end(self) -> None:
        self.ended = True
        del self._scheduler.puppets[self.pid]
        self._scheduler.stir()

    def _order(self, verb: str, number: int, text: str = "") -> None:
        if self.ended:
            return
        self._unfinished_orders += 1
        self._scheduler.puppets[self.pid] = False
        self._scheduler.stir()
        with contextlib.suppress(OSError):  # a dead puppet is noticed on reading
            content = text.encode(errors="surrogateescape").hex()
            self._wire.socket.sendall(f"{verb} {number:d} {content}\n".encode())


class Programs:
    def __init__(self, world: "World") -> None:
        self.directory = world.root / "bin"
        """First on every host's PATH."""
        self.started: list[Puppet] = []
        self._world = world
        self._behaviours: dict[str, Callable[[Puppet], None]] = {"child": lambda _: None}
        self._groups_that_slept: set[int] = set()
        self.install("sleep", self._sleep)

    def install(
        self, name: str, behaviour: Callable[[Puppet], None], directory: Path | None = None
    ) -> Path:
        path = (directory or self.directory) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        command = shlex.join([sys.executable, "-IS", str(_PUPPET), self._world.address, str(path)])
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        path.chmod(0o755)
        self._behaviours[str(path)] = behaviour
        return path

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

    def adopt(self, wire: Wire, introduction: Message) -> Puppet:
        puppet = Puppet(self._world, wire, introduction)
        self.started.append(puppet)
        self._behaviours[puppet.program](puppet)
        return puppet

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
