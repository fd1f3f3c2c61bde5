"""The real process behind every simulated program. It does only what the world tells it.

It is a shell, since thousands start in a run and Python takes ten times as long to. It reports
on a FIFO that all puppets share. Each line on a FIFO of its own names a script to run.
"""

import itertools
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

from talon_simulator._kernel import processes
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._own_errors import owns_its_errors

__all__ = ["Puppet"]

REPORTS = "reports"

# It opens no descriptor but 0, as any other number may be the one that holds the job's identity.
# It catches each signal that would end it, to report that and then die of it all the same. A signal
# also interrupts `read`, or the wait for the world to open the FIFO: neither ends its orders.
_SCRIPT = """#!/bin/sh
kill -0 {world_pid} || exit 70
{mkfifo} {directory}/$$
report() {{ echo $$ "$@" 1<> {directory}/{reports}; }}
survive() {{ interrupted=1; report caught $1; }}
die() {{ trap - EXIT $1; report dies $1; kill -s $1 $$; }}
for fatal in {fatal}; do trap "die $fatal" $fatal; done
trap 'survive CONT' CONT
trap 'report exits' EXIT
report started {program}
until {{ command exec < {directory}/$$; }} 2> /dev/null; do
  [ -p {directory}/$$ ] || exit 70
done
while :; do
  interrupted=
  if read -r order; then
    . {directory}/$$.$order
    report done
  elif [ -z "$interrupted" ]; then
    exit 70
  fi
done
"""
_FATAL = "HUP INT QUIT ABRT USR1 USR2 ALRM TERM PIPE XFSZ"
# These come from the kernel, for a write that failed.
_NOT_SENT = ("PIPE", "XFSZ")
_MKFIFO = shutil.which("mkfifo", path=os.defpath) or shutil.which("mkfifo") or "mkfifo"
_PREPARE_AND_RUN = "import os, sys; {}; os.execv(sys.argv[1], sys.argv[1:])"
_FOR_PRINTF = [chr(n) if bytes([n]).isalnum() or n == 32 else f"\\{n:03o}" for n in range(256)]


def script(directory: Path, program: int) -> str:
    """The executable of a program, which introduces itself by this number."""
    paths = {"directory": shlex.quote(str(directory)), "mkfifo": shlex.quote(_MKFIFO)}
    return _SCRIPT.format(
        world_pid=os.getpid(), program=program, reports=REPORTS, fatal=_FATAL, **paths
    )


@owns_its_errors
class Puppet:
    """A process of a simulated program. An order takes effect at the world's next `settle`."""

    def __init__(self, scheduler: Scheduler, directory: Path, program: Path, pid: int) -> None:
        """Internal: raises `ProcessLookupError` if it was killed as soon as it started."""
        launch = processes.launch_of(pid)
        self.program: str = str(program)
        """The path of its executable."""
        self.argv: list[str] = launch.argv[2:]  # after the shell and the script
        """Its command line, without the program's name."""
        self.cwd: Path = launch.cwd
        """The directory in which it started."""
        self.environment: dict[str, str] = launch.environment
        """The variables with which it started."""
        self.pid = pid
        """Its real process id."""
        self.pgid: int = os.getpgid(pid)
        """The process group in which it started."""
        self.host_pid = launch.host_pid
        """Internal: that of the host which it descends from."""
        self.printed: list[str] = []
        """Each text that it was told to print."""
        self.ended = False
        """Internal: whether the world has noticed its end."""
        self.unfinished_orders = 0
        """Internal: how many orders it has yet to carry out."""
        self.reported_its_end = False
        """Internal: a process that ends without a report was killed outright."""
        self._caught: list[signal.Signals] = []
        self._ignored: list[str] = []
        self._scheduler = scheduler
        self._fifo = directory / str(pid)
        # Also for reading, so that neither opening nor writing depends on the other end.
        self._orders = os.open(self._fifo, os.O_RDWR)
        self._numbers = itertools.count()
        scheduler.puppets[pid] = self
        scheduler.note_activity()

    @property
    def alive(self) -> bool:
        """Whether it has not ended yet."""
        return not self.ended and processes.alive(self.pid)

    def write(self, text: str, *, fd: int = 1) -> None:
        """Print `text`: to standard error if `fd` is 2."""
        self.printed.append(text)
        content = text.encode(errors="surrogateescape").decode("latin-1")
        self._order(f"printf '{content.translate(_FOR_PRINTF)}' >&{fd} || exit 1")

    def ignore(self, number: signal.Signals) -> None:
        """From now on, survive this signal."""
        self._ignored.append(name := signal.Signals(number).name.removeprefix("SIG"))
        self._order(f"trap 'survive {name}' {name}")

    def start_child(self, program: Path, *, keep_descriptors: bool, keep_group: bool) -> None:
        """Internal: fork, and run `program` in the child."""
        steps = [] if keep_descriptors else ["os.closerange(3, 4096)"]
        steps += [] if keep_group else ["os.setsid()"]
        prelude = [sys.executable, "-ISc", _PREPARE_AND_RUN.format(";".join(steps))] * bool(steps)
        command = shlex.join([*prelude, str(program)])
        inherited = "".join(f"trap '' {name}; " for name in self._ignored)
        # Where the shell is bash, it would report a killed child in the job's log.
        self._order(f"({inherited}exec {command}) &\nPATH= disown 2> /dev/null")

    def exit(self, code: int = 0, *, stdout: str = "", stderr: str = "") -> None:
        """Print these texts, and end with `code`."""
        for fd, text in ((1, stdout), (2, stderr)):
            if text:
                self.write(text, fd=fd)
        self._order(f"exit {code:d}")

    def on_report(self, what: str, signal_name: str = "") -> None:
        """Internal: take a line that its process wrote."""
        if what == "done":
            self.unfinished_orders -= 1
        if what in ("exits", "dies"):
            self.reported_its_end = True
        if signal_name and signal_name not in _NOT_SENT:
            self._caught.append(signal.Signals[f"SIG{signal_name}"])
            self._scheduler.note_activity()

    def take_caught_signals(self) -> list[signal.Signals]:
        """Internal: those that it has reported since the last call."""
        caught, self._caught = self._caught, []
        return caught

    def on_end(self) -> None:
        """Internal: release what the world held for it."""
        self.ended = True
        del self._scheduler.puppets[self.pid]
        os.close(self._orders)
        self._fifo.unlink(missing_ok=True)

    def _order(self, commands: str) -> None:
        if self.ended:
            return
        number = next(self._numbers)
        with open(f"{self._fifo}.{number}", "wb") as file:
            file.write(os.fsencode(commands))
        os.write(self._orders, b"%d\n" % number)
        self.unfinished_orders += 1
        self._scheduler.note_activity()
