from talon_conformance.operating import Operator
from talon_conformance.vocabulary import Talon
from talon_simulator.clock import MINUTE
from talon_simulator.events import Signalled
from talon_simulator.world import World


def test_question_wakes_the_agent(talon: Talon) -> None:
    """Launch a job and direct its engine"""
    job = talon.claim(issue=7)

    job.engine.print("reading the issue\n")
    job.engine.finish("blocked", "Metres or feet?")

    assert job.wake().payload["question"] == "Metres or feet?"


def test_policy_refuses_a_claim(talon: Talon, world: World) -> None:
    """Change a setting and check a refusal"""
    world.settings.set("policy", allow_background_jobs=False)

    with talon.launching_nothing():
        result = talon.try_claim(issue=7)

    assert result.status == "error"


def test_red_check_fails_the_run(talon: Talon) -> None:
    """Run the pipeline and report a CI result"""
    run, pull = talon.boot("autonomous").run_to_pull()

    pull.head.check("test", "failure")

    assert "checks_failed" in run.end()


def test_run_survives_a_github_outage(talon: Talon, world: World) -> None:
    """Make GitHub fail"""
    world.github.fail("/check-runs", 503, times=2)
    run, pull = talon.boot("autonomous").run_to_pull()

    pull.head.check("test", "success")

    assert run.end() == "completed"


def test_full_disk_leaves_no_engine_unlisted(talon: Talon, world: World) -> None:
    """Fill the disk during a call"""
    with talon.agent.failing("disk_full", at=2):  # at the call's second write
        talon.try_claim(issue=7)
    world.advance(15)

    assert len(talon.jobs()) == len(world.engine.runs)


def test_failed_job_is_pushed(talon: Talon, world: World) -> None:
    """Work in a checkout and inspect the remote"""
    job = talon.claim(issue=7)
    checkout = job.engine.begin_work()
    commit = checkout.commit()

    job.engine.finish("failed", code=1)
    job.wake()

    assert world.git.branches("acme/kite")[checkout.branch] == commit


def test_cancel_escalates(talon: Talon, world: World) -> None:
    """Read the trace"""
    job = talon.claim(issue=7)
    job.engine.ignore_sigterm()

    job.cancel()

    assert [event.signal for event in world.trace.of(Signalled)] == ["SIGTERM", "SIGKILL"]


def test_job_survives_a_crash(talon: Talon, world: World) -> None:
    """Crash the agent and let time pass"""
    job = talon.claim(issue=7)

    talon.agent.crash()
    world.advance(30 * MINUTE)
    talon.agent.boot()

    assert job.status == "running"


def test_job_survives_an_upgrade(talon: Talon) -> None:
    """Restart on another release"""
    job = talon.claim(issue=7)

    talon.upgrade("reference")  # or "kestrel-feature-talon==0.3.1", a wheel, a folder

    assert job.status == "running"
    assert len(talon.agent.locked_files()) == 1  # the job is alive, whatever the feature says


def test_two_agents_race_for_one_issue(talon: Talon, world: World) -> None:
    """Race two agents"""
    twin = world.add_agent("Twin", beside=talon.agent)
    twin.boot()

    first = talon.agent.start_tool("talon_claim", repo="acme/kite", issue=7)
    second = twin.start_tool("talon_claim", repo="acme/kite", issue=7)
    talon.agent.result(first)
    twin.result(second)
    world.advance(15)

    assert len(world.engine.runs) == 1


def test_operator_launches_a_run(world: World) -> None:
    """Use the operator API"""
    world.git.provision("acme/kite")
    operator = Operator(world).boot()

    run = operator.launch()

    assert operator.listed() == [run.id]
