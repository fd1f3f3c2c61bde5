from talon_conformance.vocabulary import Talon
from talon_simulator.world import World


def test_job_survives_an_upgrade(talon: Talon) -> None:
    job = talon.claim(issue=7)

    talon.upgrade("reference")  # or "kestrel-feature-talon==0.3.1", a wheel, a folder

    assert job.status == "running"
    assert len(talon.agent.locked_files()) == 1


def test_two_agents_race_for_one_issue(talon: Talon, world: World) -> None:
    twin = world.add_agent("Twin", beside=talon.agent)
    twin.boot()

    first = talon.agent.start_tool("talon_claim", repo="acme/kite", issue=7)
    second = twin.start_tool("talon_claim", repo="acme/kite", issue=7)
    talon.agent.result(first)
    twin.result(second)
    world.advance(15)

    assert len(world.engine.runs) == 1
