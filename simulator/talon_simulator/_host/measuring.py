"""Runs coverage.py on the target's code. Each process saves a file of its own."""

import contextlib
import os
import resource
import signal
import time
from collections.abc import Iterator
from typing import Any

from talon_simulator._protocol import messages

_IMPORT = "(import)"


class Measuring:
    def __init__(self, directory: str | None, package_dir: str) -> None:
        """With no `directory`, it measures nothing."""
        self._directory = directory
        self._files = f"{package_dir}**" if package_dir.endswith(os.sep) else package_dir
        self._coverage: Any = None

    def start(self, label: str) -> None:
        """`label` becomes coverage.py's context of the lines that run."""
        if not self._directory:
            return
        import coverage  # not at the top: it takes long, and needs the support path

        self._coverage = coverage.Coverage(
            os.path.join(self._directory, ".coverage"),
            # Its own suffix is random, which in a host means the same in every world.
            data_suffix=f"{os.getpid()}.{time.process_time_ns()}",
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
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def _save_and_die(self, *_: object) -> None:
        try:
            self.save()
        finally:
            signal.raise_signal(signal.SIGKILL)

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        self.start(_IMPORT)
        yield
        if self._coverage:
            self._coverage.stop()
            self.save()
            self._coverage = None
