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
    assert talon.agent.ask(calls.Configure(config=config))["error"] is None


@clause("config.sources", promise="runtime-sources")
@pytest.mark.parametrize("source", ["mapping", "context"])
@pytest.mark.parametrize("with_file", [True, False], ids=["beside-a-file", "alone"])
def test_runtime_paths_without_the_runtime_table(cold, world, source, with_file):
    world.settings.path.write_text("[talon.preference]\nmax_turns = 50\n")
    config = cold.agent.config if with_file else {}
    if source == "mapping":
        cold.agent.config = config | {"runtime": world.runtime()}
    else:
        cold.agent.config = config or None
        give_context(cold, **world.runtime())
    assert cold.boot().claim().engine.executable == world.engine.executable


@clause("config.sources", promise="runtime-sources")
@each("name", {"plain": "kestrel.toml", "odd": "my settings (ü) #1.conf"})
def test_runtime_paths_from_the_named_file(cold, world, name):
    cold.agent.config = {"config_path": str(world.settings.path.rename(world.root / name))}
    engine = cold.boot().claim().engine
    assert engine.executable == world.engine.executable
    assert engine.options.repo_dir == str(world.git.workspace_path(REPO))


@clause("config.sources", promise="no-global-file")
def test_no_global_file_is_picked_up(cold, world):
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
    config, other_engine = other_settings(world)
    talon.agent.config = None
    if carrier == "agent":
        talon.agent.setup.talon_config = config
    elif carrier == "context":
        give_context(talon, talon_config=config)
    expected = world.engine.executable if carrier == "nobody" else other_engine
    assert talon.boot().claim().engine.executable == expected


@clause("config.precedence", promise="explicit-config")
def test_explicit_config_needs_no_readable_stored_file(talon):
    (talon.agent.directory / STORED).write_text("config_path = ")
    talon.agent.setup.talon_config, talon.agent.config = talon.agent.config, None
    assert_launches(talon.boot(), CLAIM)


@clause("config.persisted", promise="stored-config")
@pytest.mark.parametrize("storage", ["str", "path"])
def test_stored_privately_and_used_after_a_restart(cold, world, storage):
    config, engine = other_settings(world)
    cold.agent.config, cold.agent.setup.storage = None, storage
    configure(cold.boot(), config)
    assert (cold.agent.directory / STORED).stat().st_mode & 0o777 == 0o600
    assert cold.boot().claim().engine.executable == engine


@clause("config.persisted", promise="stored-keys")
def test_holds_the_features_keys_and_nothing_of_the_hosts_file(cold, world):
    world.settings.set("preference", default_model="haiku")
    runtime = {"project_parent": str(world.root / 'a "quoted" \\ ü')}
    cold.agent.config |= {"runtime": runtime}
    cold.boot()
    assert tomllib.loads((cold.agent.directory / STORED).read_text()) == cold.agent.config


@clause("config.persisted", promise="stored-config")
def test_failed_write_leaves_the_old_file_whole(talon, world):
    config, _ = other_settings(world)
    before = (talon.agent.directory / STORED).read_bytes()
    with talon.agent.failing("writes_fail", limit=10):
        assert talon.agent.ask(calls.Configure(config=config))["error"] is not None
    assert (talon.agent.directory / STORED).read_bytes() == before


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
    world.engine.install(world.programs.directory)
    (talon.agent.directory / STORED).write_bytes(content)
    config, talon.agent.config = talon.agent.config, None
    assert talon.boot().tool("talon_health").status == "error"
    refusal_of(talon, CLAIM)
    configure(talon, config)
    assert_launches(talon, CLAIM)


@clause("config.ephemeral", promise="ephemeral-config")
@pytest.mark.parametrize("storage", ["none", "pathlike"])
def test_works_for_this_process_and_stores_nothing(cold, world, storage):
    cold.agent.setup.storage = storage
    assert cold.boot().tool("talon_health").status == "ok"
    assert cold.tool("talon_workspace_status", repo=REPO).status == "ok"
    assert (list(world.root.rglob(STORED)), cold.agent.state_files()) == ([], {})
    cold.agent.config = None
    assert cold.boot().tool("talon_health").status == "error"


@clause("config.engine-lookup", promise="engine-lookup")
@pytest.mark.parametrize("configured", [True, False], ids=["configured", "path-only"])
def test_configured_engine_beats_the_path(cold, world, configured):
    on_path = world.engine.install(world.programs.directory)
    if not configured:
        world.settings.set("runtime", engine_executable=None)
    expected = world.engine.executable if configured else on_path
    assert cold.boot().claim().engine.executable == expected


@clause("config.engine-lookup", promise="engine-lookup")
def test_missing_configured_engine_does_not_fall_back(cold, world):
    world.engine.install(world.programs.directory)
    world.engine.executable.unlink()
    refusal_of(cold.boot(), CLAIM)


@clause("config.engine-lookup", promise="engine-lookup")
def test_nowhere_but_the_path_is_searched(cold, world):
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
    world.settings.path.write_text(UNRELATED + "\n" + world.settings.path.read_text())
    before = world.settings.read()
    assert talon.tool("talon_set_config", **changes).status == "ok"
    after = world.settings.read()
    wanted, found = (config["talon"].pop("preference") for config in (before, after))
    assert after == before
    assert {key: found.get(key) for key in wanted | changes} == wanted | changes


@clause("config.update", promise="set-config-tool")
def test_next_claim_uses_it(talon):
    talon.tool("talon_set_config", max_turns=9, default_model="haiku")
    options = talon.claim().engine.options
    assert (options.max_turns, options.model) == (9, "haiku")


@clause("config.update", promise="config-update")
def test_failed_write_changes_nothing(talon, world):
    before = world.settings.path.read_bytes()
    # Room for a backup of the old file, but not for the longer new one.
    with talon.agent.failing("writes_fail", limit=len(before)):
        assert talon.tool("talon_set_config", max_turns=9).status == "error"
    assert world.settings.path.read_bytes() == before


@clause("config.update", promise="config-update")
def test_unreadable_file_is_not_replaced(talon, world):
    broken = world.settings.path.read_text() + "[oops\n"
    world.settings.path.write_text(broken)
    assert talon.tool("talon_set_config", max_turns=9).status == "error"
    assert world.settings.path.read_text() == broken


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
    world.settings.path.write_text("")
    elsewhere = world.root / "elsewhere"
    elsewhere.mkdir()
    boot_with(cold, as_object, **world.runtime(), storage_path=str(elsewhere / "db")).claim()
    assert [path.is_relative_to(elsewhere) for path in world.root.rglob("jobs.json")] == [True]


@clause("config.host-context", promise="context-fallback")
@FORMS
@loses_records
def test_storage_set_to_none_wins(cold, as_object):
    job = cold.boot().claim()
    # Without storage, a feature may list the dead jobs of earlier worlds, which had the same ids.
    listed = boot_with(cold, as_object, storage_path=None).jobs()
    assert job.id not in [name for name, row in listed.items() if row.get("status") in LIVE]
    assert job.id in boot_with(cold, as_object).jobs()


@clause("config.host-context", promise="host-context")
@FORMS
def test_agent_name_reaches_the_engine(cold, as_object):
    environment = boot_with(cold, as_object, agent_name="Named").claim().engine.environment
    assert environment.get("KESTREL_OBSERVABILITY_ORCHESTRATOR") == "Named"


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
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    published = settled_event(boot_with(cold, as_object, **context))
    via, did = expected
    assert {(event.via, event.target) for event in published} == {(via, did or cold.agent.did)}


@clause("config.host-context", promise="context-fallback")
@FORMS
def test_dispatcher_set_to_none_wins(cold, as_object):
    cold.agent.config |= {"pipeline_mode": "autonomous"}
    assert settled_event(boot_with(cold, as_object, dispatcher=None)) == []


@clause("config.host-context", promise="host-context")
@pytest.mark.parametrize("key", ["current_signal", "get_current_signal"])
def test_current_signal_binds_the_job_to_its_run(cold, key):
    boot_with(cold, False, **{key: "run-of-the-context"}).stage(
        run_id="run-of-the-host", issue=ISSUE
    )
    environment = cold.await_engine(0).environment
    assert environment.get("KESTREL_OBSERVABILITY_WORKFLOW_RUN_ID") == "run-of-the-context"


@clause("config.host-context", promise="host-context")
@FORMS
def test_observability_store(cold, as_object):
    event = {"talon_job_id": "seen-elsewhere", "talon_event": "started", "repo": REPO, "issue": 9}
    boot_with(cold, as_object, agent_name="Named", observability_store=[event])
    assert list(cold.jobs()) == ["seen-elsewhere"]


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
    if context:
        give_context(cold, **context)
    assert wake_session(cold.boot().claim()) == session


@clause("config.origin-session", promise="origin-session")
def test_each_job_keeps_its_session_across_a_restart(talon, world):
    jobs = []
    for issue, session in ((7, "first"), (8, "second")):
        arguments = {"repo": REPO, "issue": issue}
        claimed = talon.agent.ask(
            calls.Tool(name="talon_claim", arguments=arguments, session=session)
        )
        job_id = need(claimed.get("data"), "job_id", "the result of talon_claim")
        jobs.append(Job(Talon(world), job_id, talon.await_engine(len(jobs))))
    talon.boot()
    assert [wake_session(job) for job in jobs] == ["first", "second"]


@clause("config.origin-session", promise="origin-session")
def test_no_private_attribute_stands_in(cold, world):
    cold.agent.setup.turn_session = False
    assert wake_session(cold.boot().claim()) is None
    assert [read.name for read in world.trace.of(PrivateRead) if "session" in read.name] == []
