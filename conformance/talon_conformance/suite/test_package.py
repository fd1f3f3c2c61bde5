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
    if name == PIPELINE:
        require("pipeline")
    declared = talon.agent.ask(calls.Distribution())["entry_points"]
    assert declared.get(f"kestrel_sovereign.{group}", {}).get(name) is True


@clause("package.discovery", promise="entry-points")
def test_setup_provider_is_published(talon, world):
    assert set_up(talon, world.home, check=True)["steps"] == ["talon:optional"]


@clause("package.discovery", promise="brings-workflows")
def test_requires_workflows_but_not_the_engine(talon):
    requirements = map(Requirement, talon.agent.ask(calls.Distribution())["requires"])
    always = [r for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]
    names = [canonicalize_name(requirement.name) for requirement in always]
    require("pipeline")
    assert "kestrel-feature-workflows" in names
    assert "kestrel-talon" not in names


@clause("package.tools", promise="tool-surface")
@pytest.mark.parametrize("name", SCHEMAS)
def test_prefix_and_parameters(contributed, name):
    if name == "talon_progress":
        require("progress")
    offered = contributed["tools"]
    actual = next((n for n in SCAN_TOOLS if n in offered), name) if name in SCAN_TOOLS else name
    assert actual in list(offered)
    assert offered[actual]["command_prefix"] == SCHEMAS[name]["command_prefix"]
    parameters = {parameter["name"]: parameter for parameter in offered[actual]["parameters"]}
    for parameter, promised in SCHEMAS[name]["parameters"].items():
        assert parameter in list(parameters)
        found = parameters.pop(parameter)
        assert {key: found[key] for key in promised} == promised
    assert [extra for extra, found in parameters.items() if found["required"]] == []


@clause("package.contributions", promise="contributions")
def test_one_coordinator_for_each_agent(talon, world):
    other = world.add_agent("Gull")
    other.boot()
    for agent in (talon.agent, other):
        expected = {"name": "talon.coordinator", "scope": "agent", "agent": agent.did}
        assert agent.ask(calls.Contributions())["services"] == [expected]


@clause("package.contributions", promise="contributions")
def test_wait_provider(contributed):
    assert contributed["wait_providers"] == {"talon": "talon.job_complete"}


@clause("package.contributions", promise="contributions")
def test_sources_for_completion_pipeline_and_fleet_coding(contributed):
    require("pipeline")
    workflows = contributed["workflows"]
    modes = {name: mode for sources in workflows.values() for name, mode in sources.items()}
    assert PIPELINE in list(workflows)
    assert (modes.get("talon.job_complete"), modes.get("talon.job_settled")) == (
        "cognition",
        "artifact",
    )
    stages = ["fleet_coding_approval", "fleet_ci_probe", "talon_job_watch", "talon_job_timeout"]
    assert {modes.get(name) for name in (DISPATCH_SOURCE, *stages)} == {"action"}


@clause("package.contributions", promise="no-rescue-sources")
def test_nothing_of_the_hosts_rescue_workflow(contributed):
    workflows = contributed["workflows"]
    names = [*workflows, *(name for sources in workflows.values() for name in sources)]
    assert [name for name in names if "stalled" in name or "rescue" in name] == []


@clause("package.permissions", promise="permissions")
def test_only_the_scan_runs_unattended(contributed):
    levels = contributed["permissions"]
    assert [levels[name] for name in SCAN_TOOLS if name in levels] == ["allow"]
    assert {level for name, level in levels.items() if name not in SCAN_TOOLS} <= {
        "ask",
        "always_ask",
    }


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
    assert talon.tool("talon_health").status == "ok"
    assert world.engine.runs == []


@clause("package.health", promise="health-tool")
@each("spoil", BREAKAGES)
def test_not_ok_once_broken(talon, world, spoil):
    assert talon.tool("talon_health").status == "ok"
    spoil(world)
    if spoil is BREAKAGES["no-project-parent"]:
        talon.boot()  # only policy and preference are promised to be read at each call
    assert talon.tool("talon_health").status == "error"


@clause("package.health", promise="health-tool")
def test_not_ok_unconfigured(cold):
    cold.agent.config = None
    assert cold.boot().tool("talon_health").status == "error"


@clause("package.health", promise="health-probe")
def test_plain_method_is_synchronous_and_no_hook(talon, world, contributed):
    healthy = talon.agent.ask(calls.PlainHealth())
    world.engine.executable.unlink()
    assert healthy["synchronous"]
    assert talon.agent.ask(calls.PlainHealth()) != healthy
    assert [name for name in contributed["hooks"] if "health" in name] == []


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


@clause("package.setup", promise="setup-writes")
@pytest.mark.parametrize("reviewer", ["octocat", ""], ids=["reviewer", "no-reviewer"])
def test_writes_the_credentials(talon, project, reviewer):
    said = set_up(talon, project, reviewer=reviewer)
    given = {"GITHUB_HUMAN_REVIEWER": reviewer} if reviewer else {}
    assert values(project) == {"GITHUB_TOKEN": SECRET, **given}
    assert SECRET not in json.dumps(said)


@clause("package.setup", promise="setup-keeps")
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
    (project / ".env").write_bytes(before)
    expected = values(project) | {"GITHUB_TOKEN": SECRET}
    set_up(talon, project)
    assert values(project) == expected
    assert [path.read_bytes() for path in project.iterdir() if path.name != ".env"] == [before]


@clause("package.setup", promise="setup-no-more")
def test_touches_no_engine_and_no_runtime_path(talon, world, project):
    before = (world.settings.path.read_bytes(), tree_of(world.projects))
    set_up(talon, project)
    assert (world.settings.path.read_bytes(), tree_of(world.projects)) == before
    assert (tree_of(project), world.programs.started) == ([".env"], [])
