import socket

import pytest

from mutants.judge import PACKAGE, Stillborn, edited_copy, first_failure
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.errors import TargetFault

PAUSE = "await self.talon.pause_dispatch()"


def pausing_does(code):
    source = (PACKAGE / "tools/jobs.py").read_text()
    assert PAUSE in source
    return {"tools/jobs.py": source.replace(PAUSE, code)}


@pytest.mark.parametrize(
    ("code", "observed"),
    [("while True: pass", "a hang"), ("__import__('os').abort()", "its process died")],
)
def test_hang_or_death_fails_that_case_and_the_run_goes_on(code, observed):
    known = runner.all_cases()
    cases = [
        next(c for c in known if c.startswith(name))
        for name in ("dispatch.pause/", "history.empty/")
    ]
    with edited_copy(pausing_does(code)) as target:
        options = RunOptions(target=target, selection=Selection(cases=cases), watchdog_s=5)
        broken, other = runner.run(options, cases).cases()
    assert (broken.status, other.status) == ("failed", "passed")
    assert observed in broken.message


def test_target_that_cannot_be_imported_is_no_verdict():
    with pytest.raises(Stillborn, match="No module named 'nowhere'"):
        first_failure({"tools/jobs.py": "import nowhere"}, runner.all_cases()[:1])


def test_guard_refuses_a_port_that_is_not_the_worlds(talon_simulator):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = listener.getsockname()
        with (
            edited_copy(
                pausing_does(f"__import__('socket').create_connection({address})")
            ) as target,
            talon_simulator.world(target.installation) as world,
        ):
            world.agent.boot()
            assert "sealed" in world.agent.tool("talon_pause").error
            with pytest.raises(TargetFault, match=f"127.0.0.1:{address[1]}"):
                world.verify()
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_any_http_client_reaches_github_through_the_proxy(talon_simulator):
    fetch = (
        "import http.client as c, os; port = int(os.environ['HTTPS_PROXY'].rpartition(':')[2]); "
        "s = c.HTTPSConnection('127.0.0.1', port); s.set_tunnel('api.github.com'); "
        "s.request('GET', '/repos/acme/kite', headers={'User-Agent': 'x'}); "
        "return ToolResult.ok(s.getresponse().read().decode())"
    )
    with (
        edited_copy(pausing_does(fetch)) as target,
        talon_simulator.world(target.installation) as world,
    ):
        world.github.add_repository("acme/kite")
        world.agent.boot()
        assert '"full_name": "acme/kite"' in world.agent.tool("talon_pause").confirmation
        world.verify()


def test_death_by_a_signal_is_traced_before_its_sender_goes_on(talon_simulator):
    groups = "(job.pgid for job in self.talon.jobs.registry.read().live.values())"
    kill = f"__import__('os').killpg(*{groups}, 9)"
    with (
        edited_copy(pausing_does(kill)) as target,
        talon_simulator.world(target.installation) as world,
    ):
        world.git.provision(REPO)
        talon = Talon(world).boot()
        talon.claim()
        mark = len(world.trace)
        talon.tool("talon_pause")
        kinds = [type(event).__name__ for event in world.trace.since(mark)]
    assert kinds == ["Called", "Signalled", "EngineEnded", "Returned"]
