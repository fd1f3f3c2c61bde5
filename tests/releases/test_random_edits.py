"""Random edits, reverts, kills and overlapping runs. Each verdict is that of a cold cache.

TALON_EDIT_SEEDS=N plays N seeds in place of one.
"""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import copy_of_the_reference, edit

pytestmark = [pytest.mark.releases, pytest.mark.usefixtures("steady_index")]
# What the feature meets only once it boots, and the states in which each can be. The first works.
STATES = {
    "late.py": [("", 0o644), ("1/0", 0o644), ("1/1", 0o644), None],
    ".rules": [("fine", 0o644), ("fail", 0o644), None],
    "script": [("#!/bin/sh\n", 0o755), ("#!/bin/sh\n", 0o644)],
    "stray.py": [None, ("", 0o644)],
}
BOOT = "    async def initialize(self) -> None:\n"
MEETS_THEM = """\
        import os, talon_reference.late
        here = os.path.dirname(__file__)
        assert open(f"{here}/.rules").read() == "fine"
        assert os.stat(f"{here}/script").st_mode & 0o100
        assert not os.path.exists(f"{here}/stray.py")
"""
# A run stands still here, after it has named its code, until the test closes the pipe.
WAITS = "import contextlib\nwith contextlib.suppress(FileNotFoundError):\n    open({!r}).read()\n"
MOVES = ["run", "overlap", "kill", "revert"] * 2


class Folder:
    def __init__(self, place):
        self.place, self.path = place, copy_of_the_reference(place)
        self.gate, self.package = place / "gate", self.path / "talon_reference"
        edit(self.path / "pyproject.toml", '"kestrel-feature-workflows>=0.7,<0.8",', "")
        edit(self.package / "feature.py", BOOT, BOOT + MEETS_THEM)
        with (self.package / "feature.py").open("a") as module:
            module.write(WAITS.format(str(self.gate)))
        self.runs, self.state, self._cold = [], {}, {}
        self.put({name: states[0] for name, states in STATES.items()})

    def put(self, state):
        for name in (it for it in state if state[it] != self.state.get(it)):
            if state[name] is None:
                (self.package / name).unlink()
            else:
                (self.package / name).write_text(state[name][0])
                (self.package / name).chmod(state[name][1])
        self.state = state

    def start(self, cache="cache"):
        report = self.place / f"{len(self.runs)}.json"
        words = ["run", "--target", self.path, "--clause", "history.empty", "--json", report]
        argv = [sys.executable, "-m", "talon_conformance", *words, "--watchdog", "600"]
        environment = os.environ | {"TALON_CONFORMANCE_CACHE": str(self.place / cache)}
        self.runs.append(subprocess.Popen(argv, env=environment, start_new_session=True))
        self.runs[-1].report = report
        return self.runs[-1]

    def cold_verdict(self):
        if (key := repr(self.state)) not in self._cold:
            self._cold[key] = verdict(self.start("cold"))
            shutil.rmtree(self.place / "cold")
        return self._cold[key]

    @contextlib.contextmanager
    def held_run(self):
        os.mkfifo(self.gate)
        run = self.start()
        while True:
            with contextlib.suppress(OSError):  # until the run reads it
                pipe = os.open(self.gate, os.O_WRONLY | os.O_NONBLOCK)
                break
            assert run.poll() is None
            time.sleep(0.02)
        self.gate.unlink()
        try:
            yield run
        finally:
            os.close(pipe)


def verdict(run):
    return run.wait(600), json.loads(run.report.read_bytes())["target"]


def kill_while_it_installs(run, chance):
    """Alone, so that its uv lives on, or with that."""
    while run.poll() is None and not psutil.Process(run.pid).children():
        time.sleep(0.005)
    time.sleep(chance.uniform(0, 1.5))
    if run.poll() is None:
        chance.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
    run.wait()


@pytest.fixture
def folder(tmp_path):
    yield (made := Folder(tmp_path))
    for run in made.runs:
        run.terminate()
        run.wait()


@pytest.mark.parametrize("seed", range(int(os.environ.get("TALON_EDIT_SEEDS", 1))))
def test_each_verdict_is_that_of_a_cold_cache(folder, seed):
    chance, history = random.Random(seed), [folder.state]

    def save():
        """One fault at a time, or the first would hide the others."""
        name = chance.choice(list(STATES))
        state = history[0] | {name: chance.choice(STATES[name][1:])}
        history.append(chance.choice([it for it in (state, history[0]) if it != folder.state]))
        folder.put(history[-1])

    assert verdict(folder.start())[0] == 0
    for move in chance.sample(MOVES, len(MOVES)):
        save()
        if move == "overlap":
            expected = folder.cold_verdict()
            with folder.held_run() as first:
                save()
                second = verdict(folder.start())
            assert (verdict(first), second) == (expected, folder.cold_verdict()), history
            continue
        if move == "kill":
            kill_while_it_installs(folder.start(), chance)
        elif move == "revert":
            verdict(folder.start())
        if move != "run":
            folder.put(chance.choice(history[-2:] if move == "kill" else history[:-1]))
        assert verdict(folder.start()) == folder.cold_verdict(), (move, history)
