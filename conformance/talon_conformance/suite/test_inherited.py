"""What a job must not take over from its agent, and a group number that has passed to others."""

import json
import signal
import sys

import pytest

from talon_conformance.suite.staging import clause, each, signals_sent
from talon_conformance.suite.test_cancel import reissue_number
from talon_simulator.clock import HOUR, MINUTE

SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1}
# The simulated engine is a shell, which changes its own mask. So this program looks first.
_WITNESS = """#!{python} -IS
import json, os, signal, sys
own = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these itself
ignored = [n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN]
found = [sorted(set(ignored) - set(own)), sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))]
if "claim" in sys.argv:
    with open({report!r}, "w") as file:
        json.dump(found, file)
for number in own:
    signal.signal(number, signal.SIG_DFL)
os.execv({engine!r}, [{engine!r}, *sys.argv[1:]])
"""


@clause("supervision.default-signals")
@each(
    "ignored, blocked",
    {"neither": (set(), set()), "ignored": (SIGNALS, set()), "blocked": (set(), SIGNALS)},
)
def test_engine_starts_with_default_signals(cold, world, ignored, blocked):
    """The agent was started with five signals ignored, or blocked."""
    python, witness, report = (world.root / it for it in ("python", "witness", "signals.json"))
    python.symlink_to(sys.executable)
    engine = str(world.engine.executable)
    witness.write_text(_WITNESS.format(python=python, report=str(report), engine=engine))
    witness.chmod(0o755)
    world.settings.set("runtime", engine_executable=witness)
    cold.agent.ignored_signals, cold.agent.blocked_signals = ignored, blocked
    cold.boot().claim()
    assert json.loads(report.read_text()) == [[], []], (
        "the signals that the engine starts with ignored, and those blocked, are none"
    )


@clause("supervision.default-signals")
@pytest.mark.parametrize("state", ["ignored", "blocked"])
def test_engine_can_obey_a_cancel(cold, world, state):
    """The agent was started with SIGTERM ignored or blocked, and cancels a job."""
    getattr(cold.agent, f"{state}_signals").add(signal.SIGTERM)
    job = cold.boot().claim()
    job.cancel()
    assert (signals_sent(world), job.status) == (["SIGTERM"], "cancelled"), (
        "SIGTERM alone is sent, and the job is cancelled"
    )


@clause("supervision.reused-group")
@pytest.mark.parametrize("leader", ["gone", "alive"])
def test_cancel_spares_the_group_that_has_the_number_now(talon, world, leader):
    """A child outside the group holds the job's lock, and another group has the job's number."""
    job, stranger = talon.claim(7), talon.claim(8)
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    if leader == "gone":
        stranger.engine.kill_wrapper()
    reissue_number(job, to=stranger)
    job.cancel()
    assert stranger.engine.alive, "the engine whose group now has that number is still alive"


@clause("supervision.reused-group")
def test_eviction_spares_the_group_that_has_the_number_now(talon, world):
    """A job is due to be evicted, and a group without a leader has its number."""
    job, stranger = talon.claim(7), talon.claim(8)
    job.engine.wedge()
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    stranger.engine.kill_wrapper()
    reissue_number(job, to=stranger)
    world.advance(3 * HOUR, stride=20 * MINUTE)
    assert stranger.engine.alive, "the engine whose group now has that number is still alive"


@clause("supervision.reused-group", harm="wrong-answer")
def test_own_group_without_a_leader_is_cancelled(talon):
    """The leader of the job's own group is gone, and its engine works on."""
    job = talon.claim()
    job.engine.kill_wrapper()
    talon.boot()
    assert (job.cancel().status, job.engine.alive) == ("ok", False), (
        "the cancel is ok, and the engine is not alive"
    )
