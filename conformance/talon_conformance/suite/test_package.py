import json

import pytest
from dotenv import dotenv_values
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from talon_conformance import _files
from talon_conformance.suite.staging import clause, each, opinion, require, tree_of
from talon_conformance.vocabulary import DISPATCH_SOURCE, PIPELINE, SCAN_TOOLS
from talon_simulator import calls

SCHEMAS = json.loads((_files.FIXTURES / "tool-schemas.json").read_bytes())
SECRET = "typed-by-the-operator"


@pytest.fixture
def contributed(talon):
    return talon.agent.ask(calls.Contributions())


@clause("package.discovery", promise="entry-points")
@each(
    "group, name",
    {
        "feature": ("features", "TalonCoordinatorFeature"),
        "pipeline-claim": ("workflow_features", PIPELINE),
    },
)
def test_entry_point_leads_to_the_feature(talon, group, name):
    """The distribution's entry point for the feature, or for its pipeline, is loaded."""
    if name == PIPELINE:
        require("pipeline")
    declared = talon.agent.ask(calls.Distribution())["entry_points"]
    assert declared.get(f"kestrel_sovereign.{group}", {}).get(name) is True, (
        f"the entry point {name} in kestrel_sovereign.{group} leads to the feature"
    )


@clause("package.discovery", promise="entry-points")
def test_setup_provider_is_published(talon, world):
    """The host looks for setup steps, without changing anything."""
    assert set_up(talon, world.home, check=True)["steps"] == ["talon:optional"], (
        "the package publishes its one optional setup step"
    )


@clause("package.discovery", promise="brings-workflows")
def test_requires_workflows_but_not_the_engine(talon):
    """The distribution's unconditional requirements are read."""
    requirements = map(Requirement, talon.agent.ask(calls.Distribution())["requires"])
    always = [r for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]
    names = [canonicalize_name(requirement.name) for requirement in always]
    require("pipeline")
    assert "kestrel-feature-workflows" in names, "the requirements include Workflows"
    assert "kestrel-talon" not in names, "the requirements do not include the engine"


@clause("package.tools", promise="tool-surface")
@pytest.mark.parametrize("name", SCHEMAS)
def test_prefix_and_parameters(contributed, name):
    """One tool's declaration is compared with its published schema."""
    if name == "talon_progress":
        require("progress")
    offered = contributed["tools"]
    actual = next((n for n in SCAN_TOOLS if n in offered), name) if name in SCAN_TOOLS else name
    assert actual in list(offered), "the tool is among those offered"
    assert offered[actual]["command_prefix"] == SCHEMAS[name]["command_prefix"], (
        "the tool's command prefix is the published one"
    )
    parameters = {parameter["name"]: parameter for parameter in offered[actual]["parameters"]}
    for parameter, promised in SCHEMAS[name]["parameters"].items():
        assert parameter in list(parameters), "the tool has each published parameter"
        found = parameters.pop(parameter)
        assert {key: found[key] for key in promised} == promised, (
            f"the parameter {parameter} is declared as published"
        )
    assert [extra for extra, found in parameters.items() if found["required"]] == [], (
        "the tool requires no parameter beyond the published ones"
    )


@clause("package.contributions", promise="contributions")
def test_one_coordinator_for_each_agent(talon, world):
    """Two agents each have the feature, and their services are listed."""
    other = world.add_agent("Gull")
    other.boot()
    for agent in (talon.agent, other):
        expected = {"name": "talon.coordinator", "scope": "agent", "agent": agent.did}
        assert agent.ask(calls.Contributions())["services"] == [expected], (
            "each agent has one service, its own talon.coordinator"
        )


@clause("package.contributions", promise="contributions")
def test_wait_provider(contributed):
    """The booted feature is asked for its wait providers."""
    assert contributed["wait_providers"] == {"talon": "talon.job_complete"}, (
        "the one wait provider is talon, with its wake signal"
    )


@clause("package.contributions", promise="contributions")
def test_sources_for_completion_pipeline_and_fleet_coding(contributed):
    """The booted feature is asked for its workflows and their signal sources."""
    require("pipeline")
    workflows = contributed["workflows"]
    modes = {name: mode for sources in workflows.values() for name, mode in sources.items()}
    assert PIPELINE in list(workflows), "the pipeline is among the contributed workflows"
    assert (modes.get("talon.job_complete"), modes.get("talon.job_settled")) == (
        "cognition",
        "artifact",
    ), "talon.job_complete and talon.job_settled have their signal modes"
    stages = ["fleet_coding_approval", "fleet_ci_probe", "talon_job_watch", "talon_job_timeout"]
    assert {modes.get(name) for name in (DISPATCH_SOURCE, *stages)} == {"action"}, (
        "the source of every stage is contributed, in the action mode"
    )


@clause("package.contributions", promise="no-rescue-sources")
def test_nothing_of_the_hosts_rescue_workflow(contributed):
    """The names of the contributed workflows and signal sources are read."""
    workflows = contributed["workflows"]
    names = [*workflows, *(name for sources in workflows.values() for name in sources)]
    assert [name for name in names if "stalled" in name or "rescue" in name] == [], (
        "no workflow or source is named for the host's rescue of stalled work"
    )


@clause("package.permissions", promise="permissions")
def test_only_the_scan_runs_unattended(contributed):
    """The booted feature is asked for its tools' default permissions."""
    levels = contributed["permissions"]
    assert [levels[name] for name in SCAN_TOOLS if name in levels] == ["allow"], (
        "the scan for stale work is offered once, and is allowed unasked"
    )
    assert {level for name, level in levels.items() if name not in SCAN_TOOLS} <= {
        "ask",
        "always_ask",
    }, "every other tool's permission asks first"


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
def test_ok_with_a_usable_engine(talon, world):
    """`talon_health` is called with a working configuration and engine."""
    assert talon.tool("talon_health").status == "ok", "talon_health is ok"
    assert world.engine.runs == [], "the health check starts no job"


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


def set_up(talon, project, secret=SECRET, reviewer="", check=False):
    return talon.agent.ask(
        calls.SetupSteps(project_dir=str(project), secret=secret, text=reviewer, check=check)
    )


@pytest.fixture
def project(world):
    (world.root / "project").mkdir()
    return world.root / "project"


def values(project):
    return dict(dotenv_values(project / ".env", encoding="utf-8-sig", interpolate=False))


@clause("package.setup", promise="setup-writes", harm="wrong-answer")
@pytest.mark.parametrize("reviewer", ["octocat", ""], ids=["reviewer", "no-reviewer"])
def test_writes_the_credentials(talon, project, reviewer):
    """The setup step is given a token, with or without a reviewer, in an empty project."""
    said = set_up(talon, project, reviewer=reviewer)
    given = {"GITHUB_HUMAN_REVIEWER": reviewer} if reviewer else {}
    assert values(project) == {"GITHUB_TOKEN": SECRET, **given}, (
        "the values in .env are just those that were given"
    )
    assert SECRET not in json.dumps(said), "the setup step's output does not show the token"


@clause("package.setup", promise="setup-keeps", harm="lost-work")
@each(
    "before",
    {
        "plain": b"OTHER=1\nGITHUB_TOKEN=old\nLAST=2\n",
        "no-final-newline": b"OTHER=1\nLAST=2",
        "crlf": b"OTHER=1\r\nGITHUB_TOKEN=old\r\nLAST=2\r\n",
        "byte-order-mark": b"\xef\xbb\xbfGITHUB_TOKEN=old\nOTHER=1\n",
        "exported": b"# Mine\nexport GITHUB_TOKEN=old\n\nexport OTHER='a b # c'\n",
        "similar-name": b'MY_GITHUB_TOKEN=keep\nKEY="line one\nline two"\n',
    },
)
@opinion("the README promises a backup, not that it keeps line endings", only=["crlf"])
def test_other_values_stay_and_the_old_file_is_kept(talon, project, before):
    """The setup step is given a token, and a `.env` exists in one of several forms."""
    (project / ".env").write_bytes(before)
    expected = values(project) | {"GITHUB_TOKEN": SECRET}
    set_up(talon, project)
    assert values(project) == expected, "the values in .env are the old ones, with the new token"
    assert [path.read_bytes() for path in project.iterdir() if path.name != ".env"] == [before], (
        "the one other file in the project is an exact copy of the old .env"
    )


@clause("package.setup", promise="setup-no-more", harm="wrong-answer")
def test_touches_no_engine_and_no_runtime_path(talon, world, project):
    """The setup step runs in an empty project, on a host with an engine and settings."""
    before = (world.settings.path.read_bytes(), tree_of(world.projects))
    set_up(talon, project)
    assert (world.settings.path.read_bytes(), tree_of(world.projects)) == before, (
        "the settings file and the paths in the projects directory are unchanged"
    )
    assert (tree_of(project), world.programs.started) == ([".env"], []), (
        "the project holds only .env, and no program is started"
    )
