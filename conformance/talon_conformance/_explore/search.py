"""Shares an exploration among the cores."""

import concurrent.futures
import contextlib
import itertools
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

from hypothesis.configuration import set_hypothesis_home_dir

from talon_conformance._explore.machine import Stories, tell_stories
from talon_conformance._explore.player import Finding, Harvest, NewWorld, RoundPlayer
from talon_conformance._explore.shrink import shrink
from talon_conformance._explore.triggers import StoriesWithTriggers
from talon_conformance._run.workers import die_with_parent
from talon_simulator._machine import scratch_directory
from talon_simulator.installation import Installation
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator

# Each round has a seed of its own. That keeps hypothesis's memory flat, and makes a search by
# steps the same for any number of workers.
STEPS_PER_ROUND = 400
_STORIES: dict[str | None, type[Stories]] = {None: Stories, "triggers": StoriesWithTriggers}
_stop: Event | None = None


@dataclass(frozen=True)
class Search:
    installation: Installation
    seed: int = 0
    steps: int | None = None
    seconds: float = float("inf")
    workers: int = 1
    watchdog_s: float = DEFAULT_WATCHDOG_S
    extension: str | None = None
    """The one whose verbs the stories use too."""

    def run(self, on_searched: Callable[[Harvest], None] = lambda _: None) -> Harvest:
        """Explore, and then shrink each distinct finding."""
        context, harvest = multiprocessing.get_context("spawn"), Harvest()
        stop = context.Event()
        with (
            scratch_directory() as scratch,
            concurrent.futures.ProcessPoolExecutor(self.workers, context, _begin, (stop,)) as pool,
        ):
            try:
                shares = range(self.workers)
                for share in pool.map(self.explore, itertools.repeat(scratch), shares):
                    harvest.add(share)
                on_searched(harvest)
                found = [harvest.findings[kind] for kind in sorted(harvest.findings)]
                piles = filter(None, (found[share :: self.workers] for share in shares))
                for pile in pool.map(self._shrink, itertools.repeat(scratch), piles):
                    for finding in pile:
                        harvest.keep(finding)
            finally:
                stop.set()
        return harvest

    def explore(self, scratch: Path, share: int) -> Harvest:
        harvest = Harvest()
        set_hypothesis_home_dir(scratch / f"hypothesis-{share}")
        with self._worlds(scratch) as new_world:
            deadline = time.monotonic() + self.seconds

            def must_stop() -> bool:
                return time.monotonic() > deadline or _is_stopped()

            for number in itertools.count(share, self.workers):
                left = (
                    STEPS_PER_ROUND if self.steps is None else self.steps - number * STEPS_PER_ROUND
                )
                if left <= 0 or must_stop():
                    break
                player = RoundPlayer(new_world, harvest, min(left, STEPS_PER_ROUND), must_stop)
                for batch in itertools.count():
                    tell_stories(player, f"{self.seed}/{number}/{batch}", _STORIES[self.extension])
                    if player.error:
                        raise player.error
                    if player.is_done:
                        break
        return harvest

    def _shrink(self, scratch: Path, findings: list[Finding]) -> list[Finding]:
        with self._worlds(scratch) as new_world:
            return [shrink(finding, new_world, _is_stopped) for finding in findings]

    @contextlib.contextmanager
    def _worlds(self, scratch: Path) -> Iterator[NewWorld]:
        with Simulator(watchdog_s=self.watchdog_s, scratch=scratch) as simulator:
            simulator.warm_up(self.installation)
            # With replay's default seed, so that a saved file needs none.
            yield lambda: simulator.world(self.installation)


def _begin(stop: Event) -> None:
    def carry_on(*_: Any) -> None:
        stop.set()

    global _stop
    _stop = stop
    die_with_parent()
    # A worker takes its world down in order, at the next step.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, carry_on)


def _is_stopped() -> bool:
    return _stop is not None and _stop.is_set()
