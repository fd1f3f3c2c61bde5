"""What each process of an exploration does: it plays stories, and later shrinks findings."""

import atexit
import functools
import signal
import tempfile
import time
from dataclasses import dataclass, field
from multiprocessing.synchronize import Event
from pathlib import Path

from talon_conformance._explore import player
from talon_conformance._explore import shrink as shrinking
from talon_conformance._explore.player import Branch, Finding, Harvest
from talon_conformance._extending import folder
from talon_conformance._run.workers import die_with_parent
from talon_conformance._scenario.steps.base import Step
from talon_simulator.installation import Installation
from talon_simulator.simulator import Simulator


@dataclass(frozen=True)
class Setting:
    installation: Installation
    watchdog_s: float
    seconds: float
    """For how long it plays, once the target is loaded."""
    scratch: Path
    project: Path | None = field(default_factory=folder.loaded_path)


class _Worker:
    def __init__(self, setting: Setting, stop: Event) -> None:
        self.setting, self.stop = setting, stop
        self._probes = Path(tempfile.mkdtemp(dir=setting.scratch), "branches")

    @functools.cached_property
    def simulator(self) -> Simulator:
        made = Simulator(watchdog_s=self.setting.watchdog_s, scratch=self.setting.scratch)
        atexit.register(made.close)
        made.probes = self._probes
        return made

    @functools.cached_property
    def deadline(self) -> float:
        self.simulator.warm_up(self.setting.installation)
        return time.monotonic() + self.setting.seconds

    def must_stop_playing(self) -> bool:
        return self.stop.is_set() or self.deadline < time.monotonic()

    def take_branches(self) -> set[Branch]:
        with self._probes.open("r+b") as file:
            marks = file.read()
            file.seek(0)
            file.write(bytes(len(marks)))
        return {number for number, mark in enumerate(marks) if mark}


_this: _Worker


def begin(setting: Setting, stop: Event) -> None:
    global _this
    folder.load(setting.project)
    _this = _Worker(setting, stop)
    die_with_parent()
    # A worker takes its world down in order, at the next step.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())


def play(steps: list[Step], limit: int) -> Harvest | None:
    """None once the time is up."""
    if _this.must_stop_playing():
        return None
    # With replay's default seed, so that a saved file needs none.
    with _this.simulator.world(_this.setting.installation) as world:
        harvest = player.play(steps, limit, world, _this.must_stop_playing)
    harvest.branches = _this.take_branches()
    return harvest


def shrink(finding: Finding) -> Finding:
    new_world = functools.partial(_this.simulator.world, _this.setting.installation)
    return shrinking.shrink(finding, new_world, _this.stop.is_set)
