"""A crash inside each stage, on both hosts. What follows is the host's doing, so it is no case."""

import pytest

from checkout import release
from talon_conformance._run import story
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases
STAGES = ("approve_dispatch", "talon_run", "await_talon_job", "verify_ci", "talon_job_timeout")


def after_a_crash_in(stage, world):
    world.git.provision(REPO)
    world.agent.setup.consent = "granted"
    talon = Talon(world).boot("consent")
    with talon.agent.holding(stage, after_handler=stage == "talon_run"):
        run = talon.run()
        if stage == "verify_ci":
            run.job().engine.finish(pull=run.job().engine.open_pull())
        elif stage == "talon_job_timeout":
            run.job()
            world.advance(10 * HOUR, stride=2 * HOUR)
        run.reach(stage)
        talon.boot()
    world.advance(3 * MINUTE)
    return run.status, run.reason, run.stages, story.tell(world.trace)


@pytest.mark.parametrize("target", ["reference", release("0.3.1")])
def test_crash_in_each_stage(target):
    outcomes = {}
    for host in ("simulated", "sovereign"):
        installation = resolve(target, host).installation
        with Simulator(host) as simulator:
            simulator.warm_up(installation)
            for stage in STAGES:
                with simulator.world(installation) as world:
                    outcomes.setdefault(host, {})[stage] = after_a_crash_in(stage, world)
    assert outcomes["simulated"] == outcomes["sovereign"]
    assert [stages[-1] for _, _, stages, _ in outcomes["sovereign"].values()] == list(STAGES)


@pytest.mark.parametrize("sovereign", ["0.53.20", "0.55.3"])
def test_wake_that_the_host_repeats_after_a_crash_is_not_held_against_the_target(sovereign):
    """Its own threads decide whether it repeats the wake, so only the count is asserted."""
    installation = resolve("reference", "sovereign", sovereign=sovereign).installation
    with Simulator("sovereign") as simulator:
        simulator.warm_up(installation)
        with simulator.world(installation) as world:
            world.git.provision(REPO)
            talon = Talon(world).boot("autonomous")
            job = talon.run().job()
            job.cancel()
            job.wake()
            world.advance(10)  # between two polls
            talon.boot()
            world.advance(3 * MINUTE)
            assert len(job.wakes) == 1


def test_login_between_two_seconds_is_fresh_to_an_older_run_store(cli):
    """0.3.1 launches a quarter of a second in, and that Workflows counts whole seconds."""
    case = "disposition.pr-identity/operators_batch_has_no_pr"
    host = ("--host", "sovereign", "--sovereign", "0.53.20")
    assert "1 passed" in cli("run", "--target", release("0.3.1"), *host, "--case", case)
