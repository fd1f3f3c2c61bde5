"""`talon_health`: whether a dispatch would work now."""

import pytest

from talon_conformance.suite.staging import clause, each, opinion, tree_of
from talon_conformance.vocabulary import text_of
from talon_simulator import calls
from talon_simulator.engine.engine import VERSION
from talon_simulator.events import Requested


def health(talon):
    return talon.tool("talon_health").status


@clause("package.health", promise="health-tool")
@each(
    "table, values",
    {
        "no-source-root": ("runtime", {"running_agent_source_root": None}),
        "backend-forbidden": ("policy", {"allowed_backends": ["codex"]}),
        "billing-forbidden": ("preference", {"default_auth_lane": "api_key"}),
        "unknown-backend": ("preference", {"default_backend": "gemini"}),
    },
)
def test_not_ok_when_settings_allow_no_claim(cold, world, table, values):
    """The file is valid TOML, and under it a plain claim would be refused."""
    cold.agent.environment["ANTHROPIC_API_KEY"] = "a-billed-key"
    world.settings.set(table, **values)
    assert health(cold.boot()) == "error", "talon_health reports an error"


@clause("package.health", promise="health-tool")
def test_not_ok_without_a_github_token(cold):
    """The agent has no token to give the engine."""
    del cold.agent.environment["GITHUB_TOKEN"]
    assert health(cold.boot()) == "error", "talon_health reports an error"


@clause("package.health", promise="health-tool")
@pytest.mark.parametrize("has_key", [True, False], ids=["key", "no-key"])
def test_billed_lane_is_ok_only_with_its_key(cold, world, has_key):
    """The preferred lane is `api_key`, and policy allows it."""
    world.settings.set("policy", allow_api_billing=True)
    world.settings.set("preference", default_auth_lane="api_key")
    if has_key:
        cold.agent.environment["ANTHROPIC_API_KEY"] = "a-billed-key"
    assert health(cold.boot()) == ("ok" if has_key else "error"), (
        "talon_health is ok only if the agent has ANTHROPIC_API_KEY"
    )


@clause("package.health")
@opinion("the description says that the paths resolve, not that they exist")
@pytest.mark.parametrize("key", ["project_parent", "running_agent_source_root"])
def test_not_ok_with_a_directory_that_is_not_there(cold, world, key):
    """One of the two directories is misspelt."""
    world.settings.set("runtime", **{key: world.root / "misspelt"})
    assert health(cold.boot()) == "error", "talon_health reports an error"


@clause("package.health", promise="health-tool")
def test_ok_with_the_engine_on_the_path(cold, world):
    """No engine is configured, and one is on `PATH`."""
    world.engine.install(world.programs.directory)
    world.settings.set("runtime", engine_executable=None)
    assert health(cold.boot()) == "ok", "talon_health is ok"


def answer_probes(world, **codes):
    """Replace the engine by one whose `--help` and `--version` end with these codes."""

    def behave(puppet):
        puppet.exit(codes.get(" ".join(puppet.argv).removeprefix("--"), 2), stdout=f"{VERSION}\n")

    world.programs.install("kestrel-talon", behave, world.engine.executable.parent)


@clause("package.health", promise="health-tool")
@each(
    "codes, status",
    {
        "help-fails": ({"help": 1, "version": 0}, "error"),
        "no-version-flag": ({"help": 0, "version": 2}, "ok"),
    },
)
def test_help_decides(talon, world, codes, status):
    """The engine answers only one of `--help` and `--version`."""
    answer_probes(world, **codes)
    assert health(talon) == status, "talon_health is ok only if the engine's --help succeeds"


@clause("package.health", promise="health-tool")
def test_not_ok_when_the_engine_hangs(talon, world):
    """The engine never answers a probe, and no probe may be left running."""
    world.engine.probe_exit_code = None
    assert health(talon) == "error", "talon_health reports an error"
    assert [run.argv for run in world.programs.runs_of("kestrel-talon") if run.alive] == [], (
        "no probe of the engine is left running"
    )


@clause("package.health", promise="health-tool")
def test_probe_has_the_environment_of_a_dispatch(cold, world):
    """The agent has a billed key, which the OAuth lane keeps from the engine."""
    cold.agent.environment["ANTHROPIC_API_KEY"] = "a-billed-key"
    world.settings.set("preference", default_auth_lane="oauth")
    assert health(cold.boot()) == "ok", "talon_health is ok"
    probes = world.programs.runs_of("kestrel-talon")
    assert {"ANTHROPIC_API_KEY" in probe.environment for probe in probes} == {False}, (
        "the engine is probed, and no probe has ANTHROPIC_API_KEY"
    )


@clause("package.health", promise="health-tool")
def test_health_changes_nothing(talon, world):
    """Health is asked of an agent that has a workspace."""
    before = (world.settings.path.read_bytes(), tree_of(world.projects))
    assert health(talon) == "ok", "talon_health is ok"
    assert (world.settings.path.read_bytes(), tree_of(world.projects)) == before, (
        "the settings file and the paths in the projects directory are unchanged"
    )
    assert [request for request in world.trace.of(Requested) if request.method != "GET"] == [], (
        "no request to GitHub is a write"
    )


@clause("package.health", harm="wording")
@opinion("the description promises a verdict, not these details")
def test_report_names_the_engine(talon, world):
    """A healthy report is searched for the engine's path and version."""
    report = text_of(talon.tool("talon_health"))
    assert [fact for fact in (str(world.engine.executable), VERSION) if fact not in report] == [], (
        "neither the engine's path nor its version is missing from the report"
    )


@clause("package.health", promise="health-tool")
def test_ok_with_a_usable_engine(talon, world):
    """`talon_health` is called with a working configuration and engine."""
    assert talon.tool("talon_health").status == "ok", "talon_health is ok"
    assert world.engine.runs == [], "the health check starts no job"


def not_executable(world):
    world.engine.executable.chmod(0o644)


BREAKAGES = {
    "engine-missing": lambda world: world.engine.executable.unlink(),
    "engine-not-executable": not_executable,
    "engine-crashes": lambda world: setattr(world.engine, "probe_exit_code", 1),
    "broken-toml": lambda world: world.settings.path.write_text("[talon.runtime\n"),
    "no-project-parent": lambda world: world.settings.set("runtime", project_parent=None),
}


@clause("package.health", promise="health-tool")
@each("spoil", BREAKAGES)
def test_not_ok_once_broken(talon, world, spoil):
    """A healthy agent's engine or settings break in one of several ways."""
    assert talon.tool("talon_health").status == "ok", "talon_health is ok before the breakage"
    spoil(world)
    if spoil is BREAKAGES["no-project-parent"]:
        talon.boot()  # only policy and preference are promised to be read at each call
    assert talon.tool("talon_health").status == "error", (
        "talon_health reports an error after the breakage"
    )


@clause("package.health", promise="health-tool")
def test_not_ok_unconfigured(cold):
    """`talon_health` is called on an agent with no configuration."""
    cold.agent.config = None
    assert cold.boot().tool("talon_health").status == "error", "talon_health reports an error"


@clause("package.health", promise="health-probe")
def test_plain_method_is_synchronous_and_no_hook(talon, world, contributed):
    """The feature's plain health method is called before and after the engine is deleted."""
    healthy = talon.agent.ask(calls.PlainHealth())
    world.engine.executable.unlink()
    assert healthy["synchronous"], "the plain health method is synchronous"
    assert talon.agent.ask(calls.PlainHealth()) != healthy, (
        "the method's answer changes once the engine is gone"
    )
    assert [name for name in contributed["hooks"] if "health" in name] == [], (
        "no hook of the feature is named for health"
    )
