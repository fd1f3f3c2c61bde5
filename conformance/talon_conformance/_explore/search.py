"""Shares an exploration among the cores."""

import concurrent.futures
import math
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from talon_conformance._explore import worker
from talon_conformance._explore.guide import STEPS_PER_STORY, Guide, Story
from talon_conformance._explore.player import Harvest, Kind
from talon_simulator._machine import scratch_directory
from talon_simulator.installation import Installation
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

# A story is chosen by all but this many of those before it, whichever worker ends first. That
# makes a search by steps the same for any number of workers.
_STORIES_UNDER_WAY = 8
_MOST_STEPS_PER_STORY = 3 * STEPS_PER_STORY


@dataclass(frozen=True)
class Search:
    installation: Installation
    seed: int = 0
    steps: int | None = None
    seconds: float = math.inf
    workers: int = 1
    watchdog_s: float = DEFAULT_WATCHDOG_S
    extension: str | None = None
    """The one whose verbs the stories use too."""

    def run(
        self,
        on_searched: Callable[[Harvest], None] = lambda _: None,
        stops_at: Callable[[Kind], bool] = lambda _: False,
    ) -> Harvest:
        """Explore, and then shrink each distinct finding."""
        context = multiprocessing.get_context("spawn")
        stop = context.Event()
        with scratch_directory() as scratch:
            setting = worker.Setting(self.installation, self.watchdog_s, self.seconds, scratch)
            with concurrent.futures.ProcessPoolExecutor(
                self.workers, context, worker.begin, (setting, stop)
            ) as pool:
                try:
                    harvest = self._explore(pool, stops_at)
                    on_searched(harvest)
                    found = [harvest.findings[kind] for kind in sorted(harvest.findings)]
                    for finding in pool.map(worker.shrink, found):
                        harvest.keep(finding)
                finally:
                    stop.set()
        return harvest

    def _explore(
        self, pool: concurrent.futures.Executor, stops_at: Callable[[Kind], bool]
    ) -> Harvest:
        guide, harvest = Guide(self.seed, self.extension), Harvest()
        under_way: deque[tuple[Story, int, concurrent.futures.Future[Harvest | None]]] = deque()
        room = _STORIES_UNDER_WAY if self.steps else 4 * self.workers
        left, has_time = self.steps or sys.maxsize, True
        while True:
            while has_time and left > 0 and len(under_way) < room:
                story, limit = guide.next_story(), min(left, _MOST_STEPS_PER_STORY)
                steps = [step for move in story for step in move]
                left -= limit
                under_way.append((story, limit, pool.submit(worker.play, steps, limit)))
            if not under_way or any(map(stops_at, harvest.findings)):
                for *_, unwanted in under_way:
                    unwanted.cancel()
                return harvest
            story, limit, playing = under_way.popleft()
            if share := playing.result():
                guide.learn(story, share.branches)
                harvest.add(share)
                left += limit - share.verbs.total()
            else:
                has_time = False
