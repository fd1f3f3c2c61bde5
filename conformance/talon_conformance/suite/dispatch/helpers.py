from talon_conformance.suite.staging import WITH_FILING, assert_launches
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.engine.run import EngineRun
from talon_simulator.github.model import Issue
from talon_simulator.world import World


def assert_options(engine: EngineRun, **expected: object) -> None:
    assert {name: getattr(engine.options, name) for name in expected} == expected, (
        "the options on the engine's command line follow the call and the settings"
    )


def launched(talon: Talon, path: str) -> EngineRun:
    assert_launches(talon, WITH_FILING[path])
    return talon.world.engine.runs[-1]


def filed(world: World) -> list[Issue]:
    return list(world.github.repository(REPO).issues.values())
