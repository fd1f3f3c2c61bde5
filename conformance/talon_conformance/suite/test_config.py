import os
import tomllib

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    loses_records,
    refusal_of,
)
from talon_conformance.vocabulary import ISSUE, LIVE, REPO, Job, Talon, need
from talon_simulator import calls
from talon_simulator.agent import SESSION
from talon_simulator.events import PrivateRead

STORED = "talon_feature_config.toml"
CLAIM = LAUNCH_PATHS["claim"]


def other_settings(world):
    """A second working configuration, told from the first by its engine."""
    engine = world.engine.install(world.root / "other-engine")
    path = world.root / "other.toml"
    path.write_text(
        world.settings.path.read_text().replace(str(world.engine.executable), str(engine))
    )
    return {"config_path": str(path)}, engine


def give_context(talon, **context):
    """With a storage path, since a feature without one may keep jobs outside the world."""
    talon.agent.setup.context = {"storage_path": str(talon.agent.directory / "db"), **context}


def configure(talon, config):
    assert talon.agent.ask(calls.Configure(config=config))["error"] is None, (
        "the configuration is applied without an error"
    )


@clause("config.sources", promise="runtime-sources")
@pytest.mark.parametrize("source", ["mapping", "context"])
@pytest.mark.parametrize("with_file", [True, False], ids=["beside-a-file", "alone"])
def test_runtime_paths_without_the_runtime_table(cold, world, source, with_file):
    """The runtime paths come from a `runtime` mapping or the host context, not from a file."""
    world.settings.path.write_text("[talon.preference]\nmax_turns = 50\n")
    config = cold.agent.config if with_file else {}
    if source == "mapping":
        cold.agent.config = config | {"runtime": world.runtime()}
    else:
        cold.agent.config = config or None
        give_context(cold, **world.runtime())
    assert cold.boot().claim().engine.executable == world.engine.executable, (
        "the engine that starts is the configured one"
    )


@clause("config.sources", promise="runtime-sources")
@each("name", {"plain": "kestrel.toml", "odd": "my settings (ü) #1.conf"})
def test_runtime_paths_from_the_named_file(cold, world, name):
    """The runtime paths are in the file that `config_path` names, plainly or oddly."""
    cold.agent.config = {"config_path": str(world.settings.path.rename(world.root / name))}
    engine = cold.boot().claim().engine
    assert engine.executable == world.engine.executable, (
        "the engine that starts is the one in the file"
    )
    assert engine.options.repo_dir == str(world.git.workspace_path(REPO)), (
        "the engine is given the workspace under the file's project_parent"
    )


@clause("config.sources", promise="no-global-file")
def test_no_global_file_is_picked_up(cold, world):
    """An unconfigured agent has working settings in its home, and is configured later."""
    for name in (
        "kestrel.toml",
        "talon.toml",
        ".kestrel/kestrel.toml",
        ".config/kestrel/kestrel.toml",
    ):
        (world.home / name).parent.mkdir(parents=True, exist_ok=True)
        (world.home / name).write_bytes(world.settings.path.read_bytes())
    cold.agent.environment["KESTREL_HOME"] = str(world.home)
    config, cold.agent.config = cold.agent.config, None
    refusal_of(cold.boot(), CLAIM)
    configure(cold, config)
    assert_launches(cold, CLAIM)


@clause("config.precedence", promise="explicit-config")
@pytest.mark.parametrize("carrier", ["nobody", "agent", "context"])
def test_explicit_config_beats_the_stored_file(talon, world, carrier):
    """A configuration is stored, and the agent, its context or nobody has a `talon_config`."""
    config, other_engine = other_settings(world)
    talon.agent.config = None
    if carrier == "agent":
        talon.agent.setup.talon_config = config
    elif carrier == "context":
        give_context(talon, talon_config=config)
    expected = world.engine.executable if carrier == "nobody" else other_engine
    assert talon.boot().claim().engine.executable == expected, (
        "the engine is that of talon_config if there is one, else the stored one"
    )


@clause("config.precedence", promise="explicit-config")
def test_explicit_config_needs_no_readable_stored_file(talon):
    """The stored configuration is corrupt, and the agent carries a `talon_config`."""
    (talon.agent.directory / STORED).write_text("config_path = ")
    talon.agent.setup.talon_config, talon.agent.config = talon.agent.config, None
    assert_launches(talon.boot(), CLAIM)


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


@clause("config.engine-lookup", promise="engine-lookup")
@pytest.mark.parametrize("configured", [True, False], ids=["configured", "path-only"])
def test_configured_engine_beats_the_path(cold, world, configured):
    """An engine is on `PATH`, with or without another in `engine_executable`."""
    on_path = world.engine.install(world.programs.directory)
    if not configured:
        world.settings.set("runtime", engine_executable=None)
    expected = world.engine.executable if configured else on_path
    assert cold.boot().claim().engine.executable == expected, (
        "the engine is the configured one if there is one, else that on PATH"
    )


@clause("config.engine-lookup", promise="engine-lookup")
def test_missing_configured_engine_does_not_fall_back(cold, world):
    """The configured engine is missing, and another is on `PATH`."""
    world.engine.install(world.programs.directory)
    world.engine.executable.unlink()
    refusal_of(cold.boot(), CLAIM)


@clause("config.engine-lookup", promise="engine-lookup")
def test_nowhere_but_the_path_is_searched(cold, world):
    """No engine is configured, and some lie in likely places, of which one later joins `PATH`."""
    world.settings.set("runtime", engine_executable=None)
    nearby = [world.projects / "kestrel-talon/.venv/bin", world.source / ".venv/bin"]
    for directory in (*nearby, world.home / ".local/bin", world.home, world.projects):
        world.engine.install(directory / "bin" if directory == world.projects else directory)
    refusal_of(cold.boot(), CLAIM)
    cold.agent.environment["PATH"] += os.pathsep + str(nearby[0])
    assert_launches(cold.boot(), CLAIM)


@clause("config.no-defaults", promise="no-default-paths")
@pytest.mark.parametrize("key", ["project_parent", "running_agent_source_root"])
@each("launch", LAUNCH_PATHS)
def test_nothing_launches_without_it(cold, world, launch, key):
    """One runtime path is unset for a launch of each kind, and is then set."""
    world.git.provision(REPO, world.home)
    world.settings.set("runtime", **{key: None})
    refusal_of(cold.boot(), launch)
    world.settings.set("runtime", **world.runtime())
    assert_launches(cold.boot(), launch)


UNRELATED = """
title = "Mine: ü \\"quoted\\""
ratio = 0.5
born = 1979-05-27T07:32:00Z
mixed = [1, "two", { three = 3 }]

[[llm.routes]]
name = "a"

[[llm.routes]]
name = "b"

["dotted.key"]
"a b" = true

[talon.policy]
allow_api_billing = false

[talon.preference]
max_iterations = 4
"""


@clause("config.update", promise="config-update")
@each(
    "changes",
    {
        "number": {"max_turns": 9},
        "existing-key": {"max_iterations": 1},
        "flags": {"self_review": False, "skip_clarification": False},
        "backend": {
            "default_backend": "codex",
            "default_model": "gpt-5",
            "default_auth_lane": "oauth",
        },
    },
)
def test_only_the_preference_changes(talon, world, changes):
    """`talon_set_config` changes preferences in a file with much unrelated content."""
    world.settings.path.write_text(UNRELATED + "\n" + world.settings.path.read_text())
    before = world.settings.read()
    assert talon.tool("talon_set_config", **changes).status == "ok", "talon_set_config is ok"
    after = world.settings.read()
    wanted, found = (config["talon"].pop("preference") for config in (before, after))
    assert after == before, "everything in the file outside [talon.preference] is unchanged"
    assert {key: found.get(key) for key in wanted | changes} == wanted | changes, (
        "the file's preferences are the old ones with the changes applied"
    )


@clause("config.update", promise="set-config-tool", harm="wrong-answer")
def test_next_claim_uses_it(talon):
    """`talon_set_config` sets the turns and the model, and a claim follows."""
    talon.tool("talon_set_config", max_turns=9, default_model="haiku")
    options = talon.claim().engine.options
    assert (options.max_turns, options.model) == (9, "haiku"), (
        "the engine gets the new number of turns and the new model"
    )


@clause("config.update", promise="config-update")
def test_failed_write_changes_nothing(talon, world):
    """`talon_set_config` is called with too little room on the disk for the new file."""
    before = world.settings.path.read_bytes()
    # Room for a backup of the old file, but not for the longer new one.
    with talon.agent.failing("writes_fail", limit=len(before)):
        assert talon.tool("talon_set_config", max_turns=9).status == "error", (
            "talon_set_config reports an error"
        )
    assert world.settings.path.read_bytes() == before, "the settings file's content is unchanged"


@clause("config.update", promise="config-update")
def test_unreadable_file_is_not_replaced(talon, world):
    """`talon_set_config` is called while the settings file is not valid TOML."""
    broken = world.settings.path.read_text() + "[oops\n"
    world.settings.path.write_text(broken)
    assert talon.tool("talon_set_config", max_turns=9).status == "error", (
        "talon_set_config reports an error"
    )
    assert world.settings.path.read_text() == broken, "the settings file's content is unchanged"


FORMS = pytest.mark.parametrize("as_object", [False, True], ids=["mapping", "object"])


def boot_with(talon, as_object, **context):
    give_context(talon, **context)
    talon.agent.setup.context_as_object = as_object
    return talon.boot()


def settled_event(talon):
    """Take one job through the pipeline, and give what was published for it."""
    job = talon.run().job()
    job.engine.finish()
    job.poll()
    return job.settled_events


@clause("config.host-context", promise="host-context")
@FORMS
def test_runtime_paths_and_storage(cold, world, as_object):
    """The host context gives the runtime paths and a `storage_path`, and a claim is made."""
    world.settings.path.write_text("")
    elsewhere = world.root / "elsewhere"
    elsewhere.mkdir()
    boot_with(cold, as_object, **world.runtime(), storage_path=str(elsewhere / "db")).claim()
    assert [path.is_relative_to(elsewhere) for path in world.root.rglob("jobs.json")] == [True], (
        "there is one jobs.json, and it is in the context's storage"
    )


@clause("config.host-context", promise="context-fallback")
@FORMS
@loses_records
def test_storage_set_to_none_wins(cold, as_object):
    """An agent with a job restarts with `storage_path` None in its context, then with a path."""
    job = cold.boot().claim()
    # Without storage, a feature may list the dead jobs of earlier worlds, which had the same ids.
    listed = boot_with(cold, as_object, storage_path=None).jobs()
    assert job.id not in [name for name, row in listed.items() if row.get("status") in LIVE], (
        "without storage, the job is not among the live jobs listed"
    )
    assert job.id in boot_with(cold, as_object).jobs(), (
        "with its storage back, the job is listed again"
    )


@clause("config.host-context", promise="host-context")
@FORMS
def test_agent_name_reaches_the_engine(cold, as_object):
    """The host context has an `agent_name`, and a claim is made."""
    environment = boot_with(cold, as_object, agent_name="Named").claim().engine.environment
    assert environment.get("KESTREL_OBSERVABILITY_ORCHESTRATOR") == "Named", (
        "the engine's KESTREL_OBSERVABILITY_ORCHESTRATOR is the context's name"
    )


@clause("config.host-context", promise="context-fallback")
@FORMS
@each(
    "context, expected",
    {
        "neither": ({"agent_name": "Named"}, ("agent", None)),
        "dispatcher": ({"dispatcher": True}, ("context", None)),
        "both": ({"dispatcher": True, "did": "did:web:other"}, ("context", "did:web:other")),
    },
)
def test_dispatcher_and_did_fall_back_to_the_agents(cold, as_object, context, expected):
    """A run's job ends, and the host context has a dispatcher, that and a `did`, or neither."""
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    published = settled_event(boot_with(cold, as_object, **context))
    via, did = expected
    assert {(event.via, event.target) for event in published} == {(via, did or cold.agent.did)}, (
        "talon.job_settled has the context's dispatcher and did, or else the agent's"
    )


@clause("config.host-context", promise="context-fallback")
@FORMS
def test_dispatcher_set_to_none_wins(cold, as_object):
    """A run's job ends, and the host context has `dispatcher` set to None."""
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    assert settled_event(boot_with(cold, as_object, dispatcher=None)) == [], (
        "no talon.job_settled is published"
    )


@clause("config.host-context", promise="host-context")
@pytest.mark.parametrize("key", ["current_signal", "get_current_signal"])
def test_current_signal_binds_the_job_to_its_run(cold, key):
    """The host context names the current signal, and a stage of another run launches a job."""
    boot_with(cold, False, **{key: "run-of-the-context"}).stage(
        run_id="run-of-the-host", issue=ISSUE
    )
    environment = cold.await_engine(0).environment
    assert environment.get("KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID") == "run-of-the-context", (
        "the engine's KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID is the context's run"
    )


@clause("config.host-context", promise="host-context")
@FORMS
def test_observability_store(cold, as_object):
    """The host context has an observability store, which has seen one job start."""
    event = {"talon_job_id": "seen-elsewhere", "talon_event": "started", "repo": REPO, "issue": 9}
    boot_with(cold, as_object, agent_name="Named", observability_store=[event])
    assert list(cold.jobs()) == ["seen-elsewhere"], (
        "the ids that talon_status lists are just the observed job's"
    )


def wake_session(job):
    job.engine.finish()
    return job.wake().session


@clause("config.origin-session", promise="origin-session")
@each(
    "context, session",
    {
        "no-context": (None, SESSION),
        "context-without-origin": ({"agent_name": "Named"}, SESSION),
        "value": ({"origin_session_id": "from-context"}, "from-context"),
        "call": ({"get_origin_session_id": "from-context"}, "from-context"),
        "none-wins": ({"origin_session_id": None}, None),
    },
)
def test_wake_goes_to_the_origin(cold, context, session):
    """A job ends, and the host context gives an origin session in one of several ways, or not."""
    if context:
        give_context(cold, **context)
    assert wake_session(cold.boot().claim()) == session, (
        "the wake's session is the context's origin if it sets one, else the turn's"
    )


@clause("config.origin-session", promise="origin-session")
def test_each_job_keeps_its_session_across_a_restart(talon, world):
    """Two sessions each launch a job, and the agent restarts before the jobs end."""
    jobs = []
    for issue, session in ((7, "first"), (8, "second")):
        arguments = {"repo": REPO, "issue": issue}
        claimed = talon.agent.ask(
            calls.Tool(name="talon_claim", arguments=arguments, session=session)
        )
        job_id = need(claimed.get("data"), "job_id", "the result of talon_claim")
        jobs.append(Job(Talon(world), job_id, talon.await_engine(len(jobs))))
    talon.boot()
    assert [wake_session(job) for job in jobs] == ["first", "second"], (
        "each job's wake goes to the session that launched it"
    )


@clause("config.origin-session", promise="origin-session")
def test_no_private_attribute_stands_in(cold, world):
    """A job is launched on a host that has no public way to tell the turn's session."""
    cold.agent.setup.turn_session = False
    assert wake_session(cold.boot().claim()) is None, "the wake has no session"
    assert [read.name for read in world.trace.of(PrivateRead) if "session" in read.name] == [], (
        "no private attribute about sessions is read from the host"
    )
