"""A hang obeys the watchdog and says where it is. Slow progress is no hang."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.suite.staging import each
from talon_conformance.vocabulary import REPO
from talon_simulator._kernel import watchdog
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator.clock import DAY, Clock
from talon_simulator.errors import TargetFault, TargetUnusable
from talon_simulator.simulator import Simulator

SPIN = "'while True: pass'"


@pytest.fixture
def world(installation_that_runs_code):
    with (
        Simulator(watchdog_s=3) as simulator,
        simulator.world(installation_that_runs_code) as world,
    ):
        world.git.provision(REPO)
        world.agent.boot()
        yield world


def importing_does(code):
    return {"__init__.py": f"{(PACKAGE / '__init__.py').read_text()}\n{code}\n"}


@each(
    "hang",
    {
        "loop": ("while True: pass", '"<the test\'s code>", line 3 in body'),
        "thread": (f"await asyncio.to_thread(exec, {SPIN})", '"<string>", line 1 in <module>'),
        "child": (f"subprocess.run([sys.executable, '-c', {SPIN}])", "Busy process: "),
        "in-circles": ("while True: subprocess.run(['true'])", "line 3 in body"),
    },
)
def test_hang_shows_where_it_is(run, hang):
    code, shown = hang
    with pytest.raises(TargetFault, match="a hang: no progress in 3 real seconds") as failed:
        run(code)
    assert shown in failed.value.details


def test_progress_at_one_instant_may_outlast_the_watchdog(run, world):
    run("for n in range(20): subprocess.run(['/bin/sleep', f'0.2{n:02}'])")
    assert world.clock.seconds == 0


def test_hang_on_import_shows_where_it_is():
    with (
        edited_copy(importing_does("while True: pass")) as target,
        Simulator(watchdog_s=3) as simulator,
        pytest.raises(TargetUnusable, match="no progress in 3 real seconds") as failed,
    ):
        simulator.warm_up(target.installation)
    assert "talon_reference/__init__.py" in str(failed.value)


_HANGS_BESIDE_A_DAEMON = """
import os, subprocess
def hang(*_):
    subprocess.Popen(["/bin/sleep", "9999"], start_new_session={detached})
    with open({fifo!r}, "w") as started:
        started.write("!")
    while True: pass
{when}
"""
_AT_BOOT = "from talon_reference import feature; feature.TalonCoordinatorFeature.initialize = hang"
_KIT = """
import sys
from talon_conformance.cli import app, common
from talon_conformance.targets.resolve import Target
target = sys.argv.pop()
common.ready = lambda *_: Target.model_validate_json(target)
app.main()
"""


@each("when", {"import": "hang()", "boot": _AT_BOOT})
@each(
    "command",
    {"run": ["run", "-n", "2", "--clause", "job.status"], "explore": ["explore", "-n", "2"]},
)
def test_killing_the_kit_leaves_no_process(tmp_path, command, when):
    os.mkfifo(fifo := tmp_path / "started")
    code = _HANGS_BESIDE_A_DAEMON.format(fifo=str(fifo), when=when, detached=when == _AT_BOOT)
    with edited_copy(importing_does(code)) as target, open(fifo, "r+b", buffering=0) as started:
        kit = subprocess.Popen(
            [sys.executable, "-c", _KIT, *command, target.model_dump_json()],
            stdout=subprocess.DEVNULL,
        )
        started.read(1)
        family = psutil.Process(kit.pid).children(recursive=True)
        kit.send_signal(signal.SIGKILL)
        kit.wait()
        give_up = time.monotonic() + 30
        while (left := list(filter(_runs, family))) and time.monotonic() < give_up:
            psutil.wait_procs(left, timeout=0.1)
        for process in left:
            process.kill()
    assert len(family) >= 4
    assert left == []


def _runs(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_story_may_take_any_real_time_while_its_clock_moves(monkeypatch):
    real = SimpleNamespace(seconds=0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(monotonic=lambda: real.seconds))
    scheduler = Scheduler(Clock(), watchdog_s=10)

    def run_for_a_real_second():
        real.seconds += 1
        host.next_timer_us = scheduler.clock.us + 60_000_000

    host = SimpleNamespace(
        pid=0, has_real_timers=False, holds_a_lease=False, run=run_for_a_real_second
    )
    scheduler.hosts.append(host)
    with contextlib.closing(scheduler):
        scheduler.advance(DAY)
    assert (scheduler.clock.seconds, real.seconds > 1000) == (DAY, True)
