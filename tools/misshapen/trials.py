"""Puts a distorted reference through cases, incidents, explored stories and `doctor`."""

import contextlib
import functools
import io
import random
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from rich.console import Console

from mutants.judge import PACKAGE, edited_copy
from talon_conformance._explore.guide import Guide
from talon_conformance._explore.player import play
from talon_conformance._report import listing, pages, terminal
from talon_conformance._report.outputs import Outputs
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._selection import Selection
from talon_conformance._timeline.moments import moments_of
from talon_conformance.cli import doctor
from talon_simulator.simulator import Simulator

_INSTALL = "\nfrom talon_reference.misshapen import hooks\nhooks.install()\n"
# Nothing here makes the target hang, so either of these would be a false report.
_HANGS = ("a hang", "no answer in two virtual hours")
_STEPS_PER_EXPLORATION = 30


@contextlib.contextmanager
def distorted_reference(seed):
    with edited_copy({"feature.py": (PACKAGE / "feature.py").read_text() + _INSTALL}) as target:
        directory = Path(target.spec, "talon_reference", "misshapen")
        directory.mkdir()
        for name in ("__init__.py", "hooks.py", "values.py"):
            (directory / name).write_bytes(Path(__file__).with_name(name).read_bytes())
        yield Trials(target, directory, seed)


class Trials:
    def __init__(self, target, directory, seed):
        self.outcomes = Counter()
        """By command and verdict, of the trials in which something was distorted."""
        self.distortions = Counter()
        self.wrongs = []
        """Each trial that blamed the kit, or reported a hang."""
        self.messages = Counter()
        self._target, self._directory, self._seed = target, directory, seed
        self._number = 0
        self._deal()

    def run_cases(self, count):
        cases = random.Random(self._seed).sample(runner.all_cases(), count)

        def note(result):
            said = f"{result.message} at {result.failure.where}" if result.failure else ""
            self._note("run", result.id, result.status, said)

        options = RunOptions(target=self._target, selection=Selection(cases=cases))
        report = runner.run(options, cases, on_result=note)
        # Only the finished report says which cases failed on the reference too.
        self.wrongs += [
            f"run {it.id}: {it.message}" for it in report.cases() if it.status == "error"
        ]
        with tempfile.TemporaryDirectory() as directory:
            forms = ("json", "junit", "markdown", "html")
            Outputs({form: Path(directory, form) for form in forms}).write_report(report)
        listing.show(_console(), report)

    def play_stories(self, count):
        """That many each of replays, explorations and visits to the doctor."""
        incidents = sorted(file.incidents())
        with Simulator() as simulator:
            new_world = functools.partial(simulator.world, self._target.installation)
            for _ in range(count):
                incident = random.Random(self._trial).choice(incidents)
                self._try("replay", incident, functools.partial(_replay, incident, new_world))
                self._try("explore", "", functools.partial(_explore, self._trial, new_world))
                self._try("doctor", "", functools.partial(_doctor, new_world))

    @property
    def _trial(self):
        return f"{self._seed}/{self._number}"

    def _try(self, command, name, play):
        try:
            complaints = play()
        except Exception:
            self._note(command, name, "error", traceback.format_exc(limit=-4))
        else:
            self._note(command, name, "failed" if complaints else "passed", "; ".join(complaints))

    def _note(self, command, name, status, said):
        if struck := (self._directory / "log").read_text().split():
            self.distortions.update(struck)
            self.outcomes[command, status] += 1
            self.messages[said] += 1
        if status == "error" or any(hang in said for hang in _HANGS):
            self.wrongs.append(f"{command} {name}, trial {self._trial}, after {struck}: {said}")
        self._deal()

    def _deal(self):
        self._number += 1
        (self._directory / "seed").write_text(self._trial)
        (self._directory / "log").write_text("")


def _console():
    return Console(file=io.TextIOWrapper(io.BytesIO(), encoding="utf-8"))


def _replay(incident, new_world):
    scenario = file.find(incident)
    with new_world() as world:
        violations = replay(scenario, world)
        moments = moments_of(world.trace)
    terminal.show(_console(), moments)
    values = {"who": "", "moments": moments, "conclusion": "", "broken": []}
    pages.render("replay.html", scenario=scenario, **values).encode()
    return [violation.observed for violation in violations]


def _explore(seed, new_world):
    steps = [step for move in Guide(seed).next_story() for step in move]
    with new_world() as world:
        harvest = play(steps, _STEPS_PER_EXPLORATION, world, lambda: False)
    return [finding.violation.observed for finding in harvest.findings.values()]


def _doctor(new_world):
    with new_world() as world:
        problem = doctor.first_problem(world, _console())
    return [problem] if problem else []
