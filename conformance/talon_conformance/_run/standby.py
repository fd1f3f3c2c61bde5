"""A simulator that gets ready for the next run while nobody waits, all but the target's import."""

import contextlib
from typing import Self

from talon_conformance._run.options import RunOptions
from talon_simulator.errors import TargetUnusable
from talon_simulator.simulator import Simulator


class Standby:
    def __init__(self) -> None:
        self._simulator: Simulator | None = None
        self._suits: object = None
        self._is_taken = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def take(self, options: RunOptions) -> Simulator | None:
        """None for a run that needs a simulator of another kind."""
        if options.coverage or options.host != "simulated":
            return None
        if self._is_taken or self._suits != _needs(options):
            self._replace(options)
        self._is_taken = True
        return self._simulator

    def prepare(self, options: RunOptions) -> None:
        """For a run like the one that had these `options`."""
        is_ready = self._suits == _needs(options) and not self._is_taken
        if is_ready or options.host != "simulated":
            return
        installation = options.target.installation
        with contextlib.suppress(TargetUnusable):  # the next run meets that again, and reports it
            if not (self._simulator and self._simulator.modules and self._suits == _needs(options)):
                self._replace(options).warm_up(installation)
            assert self._simulator is not None
            modules = self._simulator.modules
            self._replace(options).stand_by(installation, modules)

    def _replace(self, options: RunOptions) -> Simulator:
        self._close()
        self._simulator = Simulator(watchdog_s=options.watchdog_s)
        self._suits, self._is_taken = _needs(options), False
        return self._simulator

    def _close(self) -> None:
        if self._simulator:
            self._simulator.close()


def _needs(options: RunOptions) -> object:
    return options.target.installation, options.target.surroundings
