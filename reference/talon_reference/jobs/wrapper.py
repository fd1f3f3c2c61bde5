"""Starts the process group of a job or a trigger, and lets it run only once it is recorded."""

import contextlib
import fcntl
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from talon_reference import files
from talon_reference.jobs.signals import default_signals_prefix

# The program starts on a line from the agent, which is sent once the record is durable. If the
# agent dies first, the pipe closes. $0 is the exit file.
_WRAPPER = """read -r _ || exit 125
"$@" </dev/null
printf '{"outcome":"exited","code":%d}' "$?" >"$0"
"""

Record = TypeVar("Record")


@dataclass(frozen=True)
class Command:
    argv: list[str]
    environment: dict[str, str]
    cwd: Path


class Wrappers:
    def __init__(self) -> None:
        self._wrappers: set[subprocess.Popen[bytes]] = set()

    def reap(self) -> None:
        """Collect the wrappers that have exited, so that none stays a zombie."""
        # Over a copy, since a thread may be adding one.
        for wrapper in self._wrappers.copy():
            if wrapper.poll() is not None:
                self._wrappers.discard(wrapper)

    def start(
        self, command: Command, paths: dict[str, Path], store: Callable[[int], Record]
    ) -> Record:
        """`paths` has the `log`, `exit` and `identity` files. `store` is given the group's id.

        If it raises, the program never starts, and the files are the caller's to remove.
        """
        # Until `pop_all`, an error closes the wrapper's pipe, so it exits.
        with contextlib.ExitStack() as undo:
            wrapper = undo.enter_context(self._spawn(command, paths))
            record = store(wrapper.pid)
            undo.pop_all()
        self._wrappers.add(wrapper)
        assert wrapper.stdin is not None
        # The record is on disk, so the program may start.
        with contextlib.suppress(BrokenPipeError), wrapper.stdin as gate:
            gate.write(b"\n")
        return record

    def _spawn(self, command: Command, paths: dict[str, Path]) -> subprocess.Popen[bytes]:
        with (
            files.create_private(paths["identity"]) as identity,
            files.create_private(paths["log"]) as log,
        ):
            # Locked before the wrapper inherits it, so that a new job never looks ended. Our own
            # copy is closed on the way out, which leaves the lock to the job alone.
            # It waits, since someone may be checking the new file at this moment.
            fcntl.flock(identity, fcntl.LOCK_EX)
            wrapper = ["/bin/sh", "-c", _WRAPPER, str(paths["exit"])]
            return subprocess.Popen(
                [*default_signals_prefix(), *wrapper, *command.argv],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[identity.fileno()],
                cwd=command.cwd,
                env=command.environment,
                # A group of its own, which outlives the agent and can be signalled as a whole.
                start_new_session=True,
                umask=0o077,
            )
