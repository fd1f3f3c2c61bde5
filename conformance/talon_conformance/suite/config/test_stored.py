"""The configuration that a host applies through the SDK, and its stored copy."""

import tomllib

import pytest

from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite.config.helpers import (
    STORED,
    config_with,
    configure,
    other_engine,
    other_settings,
)
from talon_conformance.suite.staging import assert_launches, clause, each, opinion, refusal_of
from talon_conformance.vocabulary import REPO
from talon_simulator import calls


@clause("config.persisted", promise="stored-config")
@pytest.mark.parametrize("storage", ["str", "path"])
def test_stored_privately_and_used_after_a_restart(cold, world, storage):
    """Configuration is applied to a running agent, which then restarts."""
    config, engine = other_settings(world)
    cold.agent.config, cold.agent.setup.storage = None, storage
    configure(cold.boot(), config)
    assert (cold.agent.directory / STORED).stat().st_mode & 0o777 == 0o600, (
        "the stored file's permission bits are 0o600 (384)"
    )
    assert cold.boot().claim().engine.executable == engine, (
        "after a restart, the engine is that of the applied configuration"
    )


@clause("config.persisted", promise="stored-keys")
def test_holds_the_features_keys_and_nothing_of_the_hosts_file(cold, world):
    """Configuration with an odd path is applied, and the host's file has a preference."""
    world.settings.set("preference", default_model="haiku")
    runtime = {"project_parent": str(world.root / 'a "quoted" \\ ü')}
    cold.agent.config |= {"runtime": runtime}
    cold.boot()
    assert tomllib.loads((cold.agent.directory / STORED).read_text()) == cold.agent.config, (
        "the stored file holds exactly the applied configuration"
    )


@clause("config.persisted", promise="stored-config", harm="lost-work")
def test_failed_write_leaves_the_old_file_whole(talon, world):
    """New configuration is applied while writes fail after ten bytes."""
    config, _ = other_settings(world)
    before = (talon.agent.directory / STORED).read_bytes()
    with talon.agent.failing("writes_fail", limit=10):
        assert talon.agent.ask(calls.Configure(config=config))["error"] is not None, (
            "applying the configuration gives an error"
        )
    assert (talon.agent.directory / STORED).read_bytes() == before, (
        "the stored file's content is unchanged"
    )


@clause("config.persisted", promise="stored-config")
@each("restart", {"at-once": False, "after-restart": True})
def test_applied_mapping_is_in_force(talon, world, restart):
    """A runtime mapping is applied to a running agent that has already launched a job."""
    talon.claim(8)
    engine = other_engine(world)
    configure(talon, config_with(talon, engine))
    if restart:
        talon.agent.config = None
        talon.boot()
    assert talon.claim().engine.executable == engine, (
        "the next claim starts the newly configured engine"
    )


@clause("config.persisted", promise="stored-config", harm="leak")
@pytest.mark.parametrize("change", [True, False], ids=["new-values", "same-values"])
def test_stored_file_is_made_private_again(talon, world, change):
    """Somebody has opened up the stored file, and configuration is applied once more."""
    stored = talon.agent.directory / STORED
    stored.chmod(0o644)
    config = config_with(talon, other_engine(world)) if change else talon.agent.config
    configure(talon, config)
    assert stored.stat().st_mode & 0o777 == 0o600, (
        "the stored file's permission bits are 0o600 (384)"
    )


def error_from(talon, config):
    return talon.agent.ask(calls.Configure(config=config))["error"]


@clause("config.persisted")
@opinion("the README promises an atomic file, not what the process goes on with")
def test_configuration_that_was_not_stored_is_not_in_force(talon, world):
    """The write of new configuration fails, and a claim follows."""
    config = config_with(talon, other_engine(world))
    with talon.agent.failing("writes_fail", limit=10):
        assert error_from(talon, config) is not None, "applying the configuration gives an error"
    assert talon.claim().engine.executable == world.engine.executable, (
        "the claim starts the engine of the old configuration"
    )


@clause("config.corrupt", promise="corrupt-config")
@each(
    "content",
    {
        "cut-short": b'config_path = "/srv/kest',
        "binary": b"\x00\xff\xfe\x01",
        "wrong-type": b"config_path = 7\n",
    },
)
def test_corrupt_stored_file_is_an_error(talon, world, content):
    """The agent restarts with its stored configuration corrupt in one of several ways."""
    world.engine.install(world.programs.directory)
    for likely_guess in ("projects", "source", "src"):
        (world.home / likely_guess).mkdir()
    (talon.agent.directory / STORED).write_bytes(content)
    config, talon.agent.config = talon.agent.config, None
    assert talon.boot().tool("talon_health").status == "error", "talon_health reports an error"
    refusal_of(talon, CLAIM)
    configure(talon, config)
    assert_launches(talon, CLAIM)


@clause("config.corrupt", promise="corrupt-config")
@each("content", {"cut-short": 'config_path = "/srv/kest', "wrong-type": "config_path = 7\n"})
def test_corrupt_file_is_not_taken_for_an_empty_one(cold, world, content):
    """The context has paths that would do if nothing were stored, and the stored file breaks."""
    cold.agent.config = None
    give_context(cold, **world.runtime())
    assert cold.boot().tool("talon_health").status == "ok", (
        "talon_health is ok before the stored file breaks"
    )
    (cold.agent.directory / STORED).write_text(content)
    assert cold.boot().tool("talon_health").status == "error", (
        "talon_health reports an error once the stored file is corrupt"
    )
    assert cold.tool("talon_workspace_status", repo=REPO).status != "ok", (
        "talon_workspace_status is not ok once the stored file is corrupt"
    )


@clause("config.ephemeral", promise="ephemeral-config")
@pytest.mark.parametrize("storage", ["none", "pathlike"])
def test_works_for_this_process_and_stores_nothing(cold, world, storage):
    """A configured agent has no usable storage path, and later restarts unconfigured."""
    cold.agent.setup.storage = storage
    assert cold.boot().tool("talon_health").status == "ok", (
        "talon_health is ok while the configuration is in memory"
    )
    assert cold.tool("talon_workspace_status", repo=REPO).status == "ok", (
        "talon_workspace_status is ok"
    )
    assert (list(world.root.rglob(STORED)), cold.agent.state_files()) == ([], {}), (
        "there is no stored configuration, and no state file"
    )
    cold.agent.config = None
    assert cold.boot().tool("talon_health").status == "error", (
        "talon_health reports an error after the restart"
    )


@clause("config.surface")
def test_applied_values_are_read_back(talon, world):
    """Configuration is applied, and read through the SDK by the next agent."""
    config = config_with(talon, other_engine(world))
    configure(talon, config)
    talon.agent.config = None
    values = talon.boot().agent.ask(calls.Configuration())["values"]
    assert {key: values.get(key) for key in config} == config, (
        "the values read back are those that were applied"
    )


@clause("config.surface")
def test_schema_offers_the_keys(talon):
    """The schema is read as a host's settings page would read it."""
    assert [talon.offers(key) for key in ("config_path", "runtime")] == [True, True], (
        "the schema has config_path, and has runtime"
    )


@clause("config.surface")
@each(
    "values",
    {
        "unknown-key": {"config_file": "/srv/kestrel.toml"},
        "path-is-a-number": {"config_path": 7},
        "runtime-is-text": {"runtime": "/srv"},
        "runtime-path-is-a-number": {"runtime": {"project_parent": 7}},
    },
)
def test_wrong_configuration_is_rejected_whole(talon, values):
    """A working agent is given configuration that makes no sense."""
    before = (talon.agent.directory / STORED).read_bytes()
    assert error_from(talon, talon.agent.config | values) is not None, (
        "applying the configuration gives an error"
    )
    assert (talon.agent.directory / STORED).read_bytes() == before, (
        "the stored file's content is unchanged"
    )
    assert_launches(talon, CLAIM)
