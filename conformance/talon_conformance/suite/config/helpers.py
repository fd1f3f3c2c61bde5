from pathlib import Path

from talon_conformance.vocabulary import Row, Talon
from talon_simulator import calls
from talon_simulator.world import World

STORED = "talon_feature_config.toml"


def other_engine(world: World) -> Path:
    return world.engine.install(world.root / "other-engine")


def other_settings(world: World) -> tuple[Row, Path]:
    """A second working configuration, told from the first by its engine."""
    engine, path = other_engine(world), world.root / "other.toml"
    path.write_text(
        world.settings.path.read_text().replace(str(world.engine.executable), str(engine))
    )
    return {"config_path": str(path)}, engine


def config_with(talon: Talon, engine: Path) -> Row:
    return (talon.agent.config or {}) | {"runtime": {"engine_executable": str(engine)}}


def configure(talon: Talon, config: Row) -> None:
    assert talon.agent.ask(calls.Configure(config=config))["error"] is None, (
        "the configuration is applied without an error"
    )
