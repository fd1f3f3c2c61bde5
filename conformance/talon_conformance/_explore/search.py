"""Shares an exploration among the cores."""

import concurrent.futures
import math
import multiprocessing
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from talon_conformance._explore import worker
from talon_conformance._explore.guide import Guide
from talon_conformance._explore.moves import Story
from talon_conformance._explore.player import Harvest
from talon_conformance._explore.stories import Stories
from talon_conformance._explore.triggers import StoriesWithTriggers
from talon_simulator._machine import scratch_directory
from talon_simulator.installation import Installation
from talon_simulator.simulator import DEFAULT_WATCHDOG_S

# A story is chosen by all but this many of those before it, whichever worker ends first. That
# makes a search by steps the same for any number of workers.
_STORIES_UNDER_WAY = 8
_STORIES: dict[str | None, type[Stories]] = {None: Stories, "triggers": StoriesWithTriggers}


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

    def run(self, on_searched: Callable[[Harvest], None] = lambda _: None) -> Harvest:
        """Explore, and then shrink each distinct finding."""
        context = multiprocessing.get_context("spawn")
        stop = context.Event()
        with scratch_directory() as scratch:
            setting = worker.Setting(self.installation, self.watchdog_s, self.seconds, scratch)
            with concurrent.futures.ProcessPoolExecutor(
                self.workers, context, worker.begin, (setting, stop)
            ) as pool:
                try:
                    harvest = self._explore(pool)
                    on_searched(harvest)
                    found = [harvest.findings[kind] for kind in sorted(harvest.findings)]
                    for finding in pool.map(worker.shrink, found):
                        harvest.keep(finding)
                finally:
                    stop.set()
        return harvest

    def _explore(self, pool: concurrent.futures.Executor) -> Harvest:
        guide, harvest = Guide(_STORIES[self.extension], self.seed), Harvest()
        under_way: deque[tuple[Story, concurrent.futures.Future[Harvest | None]]] = deque()
        room = _STORIES_UNDER_WAY if self.steps else 4 * self.workers
        left, has_time = self.steps or sys.maxsize, True
        while True:
            while has_time and left > 0 and len(under_way) < room:
                story = guide.next_story()
                story = Story(story.plot, story.steps[:left])
                left -= len(story.steps)
                under_way.append((story, pool.submit(worker.play, story.steps)))
            if not under_way:
                return harvest
            story, playing = under_way.popleft()
            if share := playing.result():
                guide.learn(story, share.branches)
                harvest.add(share)
                left += len(story.steps) - share.verbs.total()  # if it ended early
            else:
                has_time = False
