"""Signals are traced by their effect, whoever sends them."""

import pytest

from talon_conformance.suite.staging import each, signals_sent
from talon_conformance.vocabulary import Talon
from talon_simulator.events import Signalled

SENDERS = each(
    "send",
    {
        "python": "os.killpg({group}, signal.SIG{name})",
        "shell": "subprocess.run('kill -s {name} -- -{group}', shell=True, check=True)",
        "libc": "import ctypes; ctypes.CDLL(None).killpg({group}, int(signal.SIG{name}))",
        "pidfd": "signal.pidfd_send_signal(os.pidfd_open({pid}), signal.SIG{name})",
        "one-by-one": "[os.kill(pid, signal.SIG{name}) for pid in ({group}, {pid})]",
    },
)


@pytest.fixture
def engine(world):
    return Talon(world).claim().engine


@SENDERS
@pytest.mark.parametrize("name", ["TERM", "INT", "KILL", "STOP"])
def test_signal_is_traced_once(run, world, engine, send, name):
    run(_sending(send, engine, name))
    assert signals_sent(world) == [f"SIG{name}"]
    assert engine.alive == (name == "STOP")


def _sending(send, engine, name):
    return send.format(group=engine.pgid, pid=engine.pid, name=name)


@SENDERS
def test_signal_that_is_ignored_is_traced_too(run, world, engine, send):
    engine.ignore_sigterm()
    run(_sending(send, engine, "TERM"))
    engine.print("still here\n")
    assert (signals_sent(world), engine.alive) == (["SIGTERM"], True)


@each(
    "end",
    {
        "exit": lambda engine: engine.finish(),
        "kill": lambda engine: engine.kill(),
        "kill-group": lambda engine: engine.kill_group(),
    },
)
def test_what_the_world_does_is_no_signal_of_the_targets(world, engine, end):
    end(engine)
    assert (engine.alive, world.trace.of(Signalled)) == (False, [])


def test_stopping_a_helper_of_its_own_is_not_traced(run, world, engine):
    run("helper = subprocess.Popen(['cat'], stdin=subprocess.PIPE); helper.kill(); helper.wait()")
    assert world.trace.of(Signalled) == []
