"""Where configuration and the host's services come from, on the paths beside a plain claim."""

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    breaks,
    clause,
    each,
    opinion,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, Job, text_of
from talon_simulator import calls
from talon_simulator.agent import SESSION

STORED = "talon_feature_config.toml"
CLAIM = LAUNCH_PATHS["claim"]
SOURCES = pytest.mark.parametrize("source", ["mapping", "context"])


def give_context(talon, as_object=False, **context):
    """With a storage path, since a feature without one may keep jobs outside the world."""
    talon.agent.setup.context = {"storage_path": str(talon.agent.directory / "db"), **context}
    talon.agent.setup.context_as_object = as_object


def give_runtime(talon, source, runtime):
    if source == "mapping":
        talon.agent.config = (talon.agent.config or {}) | {"runtime": runtime}
    else:
        give_context(talon, **runtime)


def other_engine(world):
    return world.engine.install(world.root / "other-engine")


def config_with(talon, engine):
    return talon.agent.config | {"runtime": {"engine_executable": str(engine)}}


def configure(talon, config):
    return talon.agent.ask(calls.Configure(config=config))["error"]


@clause("config.sources", promise="runtime-sources")
@SOURCES
def test_paths_alone_serve_health_and_workspaces(cold, world, source):
    """The runtime paths are given directly, and no file is named."""
    cold.agent.config = None
    give_runtime(cold, source, world.runtime())
    assert cold.boot().tool("talon_health").status == "ok", "talon_health is ok"
    reported = cold.tool("talon_workspace_status", repo=REPO)
    assert str(world.git.workspace_path(REPO)) in text_of(reported), (
        "talon_workspace_status names the workspace's path"
    )


@clause("config.sources", promise="runtime-sources")
@SOURCES
def test_sources_add_up(cold, world, source):
    """The file has two of the paths, and the engine is given directly."""
    engine = other_engine(world)
    world.settings.set("runtime", engine_executable=None)
    give_runtime(cold, source, {"engine_executable": str(engine)})
    assert cold.boot().claim().engine.executable == engine, (
        "the engine that starts is the one given directly"
    )


@clause("config.sources")
@opinion("the README names three sources of the paths, but not their order")
@SOURCES
def test_mapping_beats_the_file_which_beats_the_context(cold, world, source):
    """The file names one engine, and another source a second."""
    engine = other_engine(world)
    give_runtime(cold, source, {"engine_executable": str(engine)})
    expected = engine if source == "mapping" else world.engine.executable
    assert cold.boot().claim().engine.executable == expected, (
        "the engine is the mapping's before the file's, and the file's before the context's"
    )


@clause("config.sources")
@opinion("the README does not say under which key a context holds the runtime mapping")
def test_context_holds_the_mapping_as_the_configuration_does(cold, world):
    """The host context has the three paths below the key `runtime`."""
    world.settings.path.write_text("")
    give_context(cold, runtime=world.runtime())
    assert_launches(cold.boot(), CLAIM)


@clause("config.sources")
@opinion("the README shows only absolute paths")
def test_tilde_is_the_home_directory(cold, world):
    """The file, the engine and the projects are all named from `~`."""
    engine, workspace = world.engine.install(world.home / "bin"), world.home / "kites"
    clone = world.git.provision(REPO, workspace)
    world.settings.set("runtime", engine_executable="~/bin/kestrel-talon", project_parent="~/kites")
    world.settings.path.rename(world.home / "mine.toml")
    cold.agent.config = {"config_path": "~/mine.toml"}
    run = cold.boot().claim().engine
    assert (run.executable, run.options.repo_dir) == (engine, str(clone.path)), (
        "the engine's path and its workspace are under the home directory"
    )


@clause("config.precedence", promise="explicit-config")
def test_explicit_config_on_a_context_object(talon, world):
    """A file is stored, and the next host's context is an object with a `talon_config`."""
    engine = other_engine(world)
    give_context(talon, as_object=True, talon_config=config_with(talon, engine))
    talon.agent.config = None
    assert talon.boot().claim().engine.executable == engine, (
        "the engine that starts is that of the context's talon_config"
    )


@clause("config.precedence", promise="context-fallback")
def test_contexts_config_beats_the_agents(cold, world):
    """The agent and its context each carry a `talon_config`."""
    engine = other_engine(world)
    give_context(cold, talon_config=config_with(cold, engine))
    cold.agent.setup.talon_config, cold.agent.config = cold.agent.config, None
    assert cold.boot().claim().engine.executable == engine, (
        "the engine that starts is that of the context's talon_config"
    )


@clause("config.persisted", promise="stored-config")
@each("restart", {"at-once": False, "after-restart": True})
def test_applied_mapping_is_in_force(talon, world, restart):
    """A runtime mapping is applied to a running agent that has already launched a job."""
    talon.claim(8)
    engine = other_engine(world)
    assert configure(talon, config_with(talon, engine)) is None, (
        "the configuration is applied without an error"
    )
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
    assert configure(talon, config) is None, "the configuration is applied without an error"
    assert stored.stat().st_mode & 0o777 == 0o600, (
        "the stored file's permission bits are 0o600 (384)"
    )


@clause("config.persisted")
@opinion("the README promises an atomic file, not what the process goes on with")
def test_configuration_that_was_not_stored_is_not_in_force(talon, world):
    """The write of new configuration fails, and a claim follows."""
    config = config_with(talon, other_engine(world))
    with talon.agent.failing("writes_fail", limit=10):
        assert configure(talon, config) is not None, "applying the configuration gives an error"
    assert talon.claim().engine.executable == world.engine.executable, (
        "the claim starts the engine of the old configuration"
    )


@clause("config.surface")
def test_applied_values_are_read_back(talon, world):
    """Configuration is applied, and read through the SDK by the next agent."""
    config = config_with(talon, other_engine(world))
    assert configure(talon, config) is None, "the configuration is applied without an error"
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
    assert configure(talon, talon.agent.config | values) is not None, (
        "applying the configuration gives an error"
    )
    assert (talon.agent.directory / STORED).read_bytes() == before, (
        "the stored file's content is unchanged"
    )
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


@clause("config.engine-lookup", promise="engine-lookup")
def test_engine_that_cannot_be_run_does_not_fall_back(cold, world):
    """The configured engine has lost its execute bit, and another is on `PATH`."""
    world.engine.install(world.programs.directory)
    world.engine.executable.chmod(0o644)
    refusal_of(cold.boot(), CLAIM)


@clause("config.engine-lookup")
@opinion("the README asks for the engine's absolute path")
def test_configured_name_is_looked_up_on_the_path(cold, world):
    """`engine_executable` is a bare name, which is not the usual one."""
    engine = world.programs.directory / "talon-next"
    engine.symlink_to(world.engine.executable)
    world.settings.set("runtime", engine_executable=engine.name)
    assert_launches(cold.boot(), CLAIM)


@clause("config.no-defaults", promise="no-default-paths")
@pytest.mark.parametrize("key", ["project_parent", "running_agent_source_root"])
def test_nothing_is_cloned_or_verified_without_it(cold, world, key):
    """One path is unset, and a workspace and a verification are asked for."""
    world.git.publish("acme/string")
    world.git.provision(REPO, world.home)
    world.programs.stub("pytest")
    world.settings.set("runtime", **{key: None})
    call = cold.boot().agent.start_tool("talon_setup_workspace", repo="acme/string")
    cold.agent.decide(approve=True)
    assert (cold.agent.result(call).status, cold.verify("pytest").status) == ("error", "error"), (
        "talon_setup_workspace and talon_verify are both refused"
    )
    assert [name for name in tree_of(world.root) if "acme__string" in name] == [], (
        "no file of a clone is made anywhere"
    )
    assert world.programs.runs_of("pytest") == [], "the verification's command is never run"


@clause("config.host-context", promise="context-fallback")
@each("did", {"another": "did:web:other", "none": None})
def test_did_alone_overrides_the_agents(cold, did):
    """The context sets `did` and no dispatcher, and a run's job ends."""
    give_context(cold, did=did)
    job = cold.boot("autonomous").run().job()
    job.engine.finish()
    job.poll()
    targets = {event.target for event in job.settled_events if event.target}
    assert targets == ({did} if did else set()), (
        "the targets of talon.job_settled are the context's did, or none"
    )


@clause("config.host-context", promise="context-fallback")
def test_store_set_to_none_wins(cold):
    """The agent's own store has seen a job, and the context says that there is no store."""
    give_context(cold, observability_store=None)
    cold.boot().agent.ask(calls.Observe(metadata={"talon_job_id": "seen-elsewhere"}))
    assert cold.jobs() == {}, "talon_status lists no job"


@clause("config.host-context", promise="host-context")
@pytest.mark.parametrize("key", ["current_signal", "get_current_signal"])
def test_context_object_binds_the_job_to_its_run(cold, key):
    """A context that is an object names the current signal, and a stage launches."""
    give_context(cold, as_object=True, **{key: "run-of-the-context"})
    cold.boot().stage(run_id="run-of-the-host", issue=ISSUE)
    environment = cold.await_engine(0).environment
    assert environment.get("KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID") == "run-of-the-context", (
        "the engine's KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID is the context's run"
    )


@clause("config.host-context", promise="host-context")
@breaks("pause-holds")
def test_pause_is_kept_in_the_contexts_storage(cold, world):
    """An agent is paused under one `storage_path` of its context, and moved to another."""
    for name in ("first", "second"):
        (world.root / name).mkdir()
    give_context(cold, storage_path=str(world.root / "first" / "db"))
    cold.boot().tool("talon_pause")
    refusal_of(cold.boot(), CLAIM)
    give_context(cold, storage_path=str(world.root / "second" / "db"))
    assert_launches(cold.boot(), CLAIM)


@clause("config.origin-session", promise="origin-session")
@each(
    "context, session",
    {
        "value": ({"origin_session_id": "from-context"}, "from-context"),
        "call": ({"get_origin_session_id": "from-context"}, "from-context"),
        "none-wins": ({"origin_session_id": None}, None),
        "left-out": ({}, SESSION),
    },
)
def test_wake_goes_to_the_origin_of_a_context_object(cold, context, session):
    """The host context is an object, with or without an origin."""
    give_context(cold, as_object=True, **context)
    job = cold.boot().claim()
    job.engine.finish()
    assert job.wake().session == session, (
        "the wake's session is the context's origin if it sets one, else the turn's"
    )


@clause("config.origin-session", promise="origin-session")
@pytest.mark.parametrize("path", ["batch", "file-and-claim"])
def test_other_launches_wake_their_turn_too(talon, world, path):
    """A job is launched by a tool other than `talon_claim`, and fails."""
    assert_launches(talon, WITH_FILING[path])
    job = Job(talon, next(iter(talon.jobs())), world.engine.runs[0])
    job.engine.exit(1)
    assert job.wake().session == SESSION, "the wake goes to the session that launched the job"
