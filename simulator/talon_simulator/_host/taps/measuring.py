"""Runs coverage.py on the target's code. Each process saves a file of its own."""

import contextlib
import os
import resource
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from talon_simulator._measured import AT_IMPORT, UNSEEN
from talon_simulator._protocol import messages

_LAUNCHES = {"subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"}


class Measuring:
    def __init__(self, directory: str | None, package_dir: str) -> None:
        """With no `directory`, it measures nothing."""
        self._directory = directory
        self._files = f"{package_dir}**" if package_dir.endswith(os.sep) else package_dir
        self._coverage: Any = None
        self._label, self._has_started_python = "", False
        self._signs_of_python = ("python", sys.prefix + "/bin", package_dir.rstrip(os.sep))
        if directory:
            sys.addaudithook(self._audit)

    def start(self, label: str) -> None:
        """`label` becomes coverage.py's context of the lines that run."""
        if not self._directory:
            return
        import coverage  # not at the top: it takes long, and needs the support path

        self._label, self._has_started_python = label, False
        self._coverage = coverage.Coverage(
            os.path.join(self._directory, ".coverage"),
            data_suffix=_suffix(),
            branch=True,
            config_file=False,
            include=[self._files],
            context=label,
        )
        self._coverage.set_option("run:disable_warnings", ["no-data-collected"])
        self._coverage.start()

    def start_in_host(self, label: str) -> None:
        self.start(label)
        if self._coverage:
            signal.signal(messages.SAVE_AND_DIE, self._save_and_die)

    def save(self) -> None:
        if self._coverage:
            # A fault may have limited the size of files.
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limits[1], limits[1]))
            self._coverage.save()
            if self._has_started_python:
                self._note_unmeasured_process()
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LAUNCHES:
            command = repr(arguments[:2])
            self._has_started_python |= any(sign in command for sign in self._signs_of_python)
        elif event == "import":  # multiprocessing launches without an event of its own
            self._has_started_python |= arguments[0].startswith("multiprocessing.popen_")
        elif event == "os.fork":
            self._has_started_python = True

    def _note_unmeasured_process(self) -> None:
        """Through SQLite, like the lines, so that no fault of the disk meets it."""
        import coverage

        note = coverage.CoverageData(f"{self._directory}/{UNSEEN}.{_suffix()}")
        note.set_context(self._label)
        note.add_lines({UNSEEN: [1]})

    def _save_and_die(self, *_: object) -> None:
        try:
            self.save()
        finally:
            signal.raise_signal(signal.SIGKILL)

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        self.start(AT_IMPORT)
        yield
        if self._coverage:
            self._coverage.stop()
            self.save()
            self._coverage = None


def _suffix() -> str:
    """coverage.py's own is random, which in a host means the same in every world."""
    return f"{os.getpid()}.{time.process_time_ns()}"
