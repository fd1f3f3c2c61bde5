"""Writes down what this checkout offers and stores. Run it on the commit that you release:

PYTHONPATH=tests:tools:reference .venv/bin/python -m compatibility.record COMMIT
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from checkout import ROOT
from compatibility import interfaces, state
from talon_conformance._invariants.checker import RULES
from talon_conformance._run import runner
from talon_conformance._selection import released_editions, unreleased_edition
from talon_conformance.targets.resolve import resolve
from talon_simulator.simulator import Simulator

RECORDS = Path(__file__).parent / "releases"
CASE_LISTS = ROOT / "fixtures" / "cases"
# A published release, so that there are failures to store.
_TARGET = ("--target", "kestrel-feature-talon==0.3.1")
CHOSEN = ("--clause", "history.empty", "--clause", "config.corrupt")


def main(commit):
    (record := RECORDS / commit).mkdir(parents=True)
    if added := sorted({*runner.all_cases(), *RULES.values()} - released_editions().keys()):
        (CASE_LISTS / f"{unreleased_edition()}-{commit}.txt").write_text("\n".join(added) + "\n")
    with Simulator() as simulator, tempfile.TemporaryDirectory() as elsewhere:
        new_world = lambda: simulator.world(resolve("reference").installation)  # noqa: E731
        _record_offers(record, new_world, elsewhere)
        _record_state(record, new_world)
        with contextlib.chdir(elsewhere):
            _record_files(record)


def _record_offers(record, new_world, elsewhere):
    shutil.copy(next(ROOT.glob("docs/**/api.md")), record)
    offered = interfaces.declared(elsewhere)
    for name, ask in interfaces.ASKED_OF_A_WORLD.items():
        with new_world() as world:
            offered[name] = ask(world)
    _write(record / "interfaces.json", offered)


def _record_state(record, new_world):
    with new_world() as world:
        state.agent_story(world)
        paths = [world.settings.path, *world.agent.state_files()]
        _write(record / "agent-state.json", state.pack(world, paths))
    with new_world() as world:
        state.operator_story(world, "Stored", model="sonnet")
        _write(record / "operator-state.json", state.pack(world, world.console.state_files()))


def _record_files(record):
    def kit(*words):
        done = subprocess.run([sys.executable, "-m", "talon_conformance", *words])
        assert done.returncode in (0, 1)

    kit("run", *_TARGET, *CHOSEN, "--write-baseline", "baseline.toml")
    judged = ("run", *_TARGET, *CHOSEN, "--strict", "--baseline", "baseline.toml")
    kit(*judged, "--json", "report.json")
    for index in (1, 2):
        kit(*judged, "--shard", f"{index}/2", "--json", f"shard-{index}.json")
    kit("explore", *_TARGET, "--steps", "300", "--save", "found")
    shutil.copy(max(Path("found").iterdir(), key=lambda it: it.stat().st_size), "explored.toml")
    for path in (*Path().glob("*.toml"), *Path().glob("*.json")):
        shutil.copy(path, record)


def _write(path, entries):
    """An entry a line."""
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
