from talon_conformance.vocabulary import Talon
from talon_simulator.clock import HOUR
from talon_simulator.world import World


def test_question_reaches_the_agent_after_a_crash(world: World) -> None:
    world.git.provision("acme/kite")
    job = Talon(world).boot().claim(issue=7)

    world.agent.crash()
    world.advance(3 * HOUR)
    job.engine.finish("blocked", "Metres or feet?")
    world.agent.boot()

    assert "Metres or feet?" in job.wake().prompt
