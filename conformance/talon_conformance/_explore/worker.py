"""What each process of an exploration does: it plays stories, and later shrinks findings."""

import atexit
import functools
import shutil
import signal
import tempfile
import time
from dataclasses import dataclass, field
from multiprocessing.synchronize import Event
from pathlib import Path

from talon_conformance import _measurements
from talon_conformance._explore import player
from talon_conformance._explore import shrink as shrinking
from talon_conformance._explore.player import Branch, Finding, Harvest
from talon_conformance._extending import folder
from talon_conformance._run.workers import die_with_parent
from talon_conformance._scenario.steps.base import Step
from talon_simulator._measured import AT_IMPORT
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
        self.measured = Path(tempfile.mkdtemp(dir=setting.scratch))

    @functools.cached_property
    def measuring(self) -> Simulator:
        return self._simulator(self.measured)

    @functools.cached_property
    def plain(self) -> Simulator:
        return self._simulator(None)

    @functools.cached_property
    def deadline(self) -> float:
        self.measuring.warm_up(self.setting.installation)
        return time.monotonic() + self.setting.seconds

    def must_stop_playing(self) -> bool:
        return self.stop.is_set() or self.deadline < time.monotonic()

    def take_branches(self) -> set[Branch]:
        branches = {
            (file, *arc)
            for data in _measurements.saved_in(self.measured)
            # They belong to no story. The console is imported in whichever first needs it.
            if AT_IMPORT not in data.measured_contexts()
            for file in data.measured_files()
            for arc in data.arcs(file) or ()
        }
        shutil.rmtree(self.measured)
        self.measured.mkdir()
        return branches

    def _simulator(self, coverage: Path | None) -> Simulator:
        setting = self.setting
        made = Simulator(watchdog_s=setting.watchdog_s, scratch=setting.scratch, coverage=coverage)
        atexit.register(made.close)
        return made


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
    with _this.measuring.world(_this.setting.installation) as world:
        harvest = player.play(steps, limit, world, _this.must_stop_playing)
    harvest.branches = _this.take_branches()
    return harvest


def shrink(finding: Finding) -> Finding:
    new_world = functools.partial(_this.plain.world, _this.setting.installation)
    return shrinking.shrink(finding, new_world, _this.stop.is_set)
