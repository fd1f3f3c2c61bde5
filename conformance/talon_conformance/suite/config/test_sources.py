"""Where the configuration comes from, which source wins, and mistakes in it."""

import os
from functools import partial

import pytest

from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite._shared.refusals import assert_refused_until, restore_settings
from talon_conformance.suite.config.helpers import (
    STORED,
    config_with,
    configure,
    other_engine,
    other_settings,
)
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    opinion,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import REPO, text_of

SOURCES = pytest.mark.parametrize("source", ["mapping", "context"])


def give_runtime(talon, source, runtime):
    if source == "mapping":
        talon.agent.config = (talon.agent.config or {}) | {"runtime": runtime}
    else:
        give_context(talon, **runtime)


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
    config, engine = other_settings(world)
    talon.agent.config = None
    if carrier == "agent":
        talon.agent.setup.talon_config = config
    elif carrier == "context":
        give_context(talon, talon_config=config)
    expected = world.engine.executable if carrier == "nobody" else engine
    assert talon.boot().claim().engine.executable == expected, (
        "the engine is that of talon_config if there is one, else the stored one"
    )


@clause("config.precedence", promise="explicit-config")
def test_explicit_config_needs_no_readable_stored_file(talon):
    """The stored configuration is corrupt, and the agent carries a `talon_config`."""
    (talon.agent.directory / STORED).write_text("config_path = ")
    talon.agent.setup.talon_config, talon.agent.config = talon.agent.config, None
    assert_launches(talon.boot(), CLAIM)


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


@clause("config.engine-lookup", promise="engine-lookup")
@each("spoil", {"missing": lambda it: it.unlink(), "not-executable": lambda it: it.chmod(0o644)})
def test_engine_is_the_cause_of_its_refusal(cold, world, spoil):
    """The configured engine cannot be run, and another is then configured in its place."""
    spoil(world.engine.executable)
    repair = partial(world.settings.set, "runtime", engine_executable=other_engine(world))
    assert_refused_until(cold.boot(), CLAIM, repair)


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


def append(world, text):
    world.settings.path.write_text(f"{world.settings.path.read_text()}\n{text}\n")


@clause("config.slips", harm="leak")
@pytest.mark.parametrize("table", ["policy", "Talon.policy", "talon.Policy", "tool.talon.policy"])
def test_policy_under_the_wrong_table(cold, world, table):
    """`allow_background_jobs = false` stands under a table that is nearly the right one."""
    append(world, f"[{table}]\nallow_background_jobs = false")
    health = text_of(cold.boot().tool("talon_health"))
    assert table in health or cold.try_claim().status == "error", (
        "talon_health names that table, or else the policy is obeyed"
    )


@clause("config.slips", harm="leak")
@each("written", {"trailing-space": "{} ", "leading-space": " {}", "line-end": "{}\n"})
def test_space_around_the_source_root(cold, world, written):
    """The agent's source is the workspace, and its path is written with white space."""
    source = written.format(world.git.workspace_path(REPO))
    world.settings.set("runtime", running_agent_source_root=source)
    refusal_of(cold.boot(), LAUNCH_PATHS["claim"])


@clause("config.slips", harm="wrong-answer")
@pytest.mark.parametrize("key", ["max_turns", "max_iterations"])
def test_truth_value_for_a_count(cold, world, key):
    """A count in `[talon.preference]` is `true`."""
    world.settings.set("preference", **{key: True})
    assert key in refusal_of(cold.boot(), LAUNCH_PATHS["claim"]), "the refusal names the key"


@clause("config.slips", harm="leak")
@each("no", {it: it for it in ("false", "False", "no", "n", "off", "0")} | {"number": 0})
def test_no_in_other_words(cold, world, no):
    """`allow_background_jobs` is turned off by a text or a number, and not by TOML's `false`."""
    world.settings.set("policy", allow_background_jobs=no)
    refusal_of(cold.boot(), LAUNCH_PATHS["claim"])


@clause("config.slips", harm="wrong-answer")
@each(
    "word, meant", {"no": ("no", False), "zero": (0, False), "on": ("on", True), "one": (1, True)}
)
def test_preference_in_other_words(cold, world, word, meant):
    """`self_review` is a text or a number, and not a truth value of TOML's."""
    world.settings.set("preference", self_review=word)
    answer = cold.boot().try_claim()
    reviews = [run.options.self_review for run in world.engine.runs]
    assert reviews == [meant] or (not reviews and "self_review" in text_of(answer)), (
        "the engine's self_review is as meant, or else the refusal names the key"
    )


@clause("config.slips", harm="wrong-answer")
@each(
    "text",
    {
        "deep-array": "[other]\nx = " + "[" * 5000 + "]" * 5000,
        "deep-table": "[talon.policy" + ".a" * 2000 + "]",
        "long-number": "[other]\nx = " + "9" * 5000,
    },
)
def test_file_past_a_parsers_limits(talon, world, text):
    """The file gains a value that is nested thousands deep, or has thousands of digits."""
    append(world, text)
    statuses = [talon.tool(name).status for name in ("talon_health", "talon_get_config")]
    assert "raised" not in statuses, "talon_health and talon_get_config each give a result"


@clause("config.slips", harm="leak")
@pytest.mark.parametrize("slip", ["space-after-the-source-root", "off-for-false"])
def test_slip_is_the_cause_of_its_refusal(cold, world, slip):
    """A guard is written with a slip, and is then removed."""
    repair = restore_settings(cold)
    if slip == "off-for-false":
        world.settings.set("policy", allow_background_jobs="off")
    else:
        world.settings.set("runtime", running_agent_source_root=f"{world.projects} ")
    assert_refused_until(cold.boot(), CLAIM, repair)
