"""What the distribution declares, and what the feature contributes to its host."""

import json

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from talon_conformance import _files
from talon_conformance.suite._shared.credentials import set_up
from talon_conformance.suite.staging import clause, each, require
from talon_conformance.vocabulary import DISPATCH_SOURCE, PIPELINE, SCAN_TOOLS, text_of
from talon_simulator import calls

SCHEMAS = json.loads((_files.FIXTURES / "tool-schemas.json").read_bytes())
SCAN = "talon_scan_stale_work"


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
    assert set_up(talon, world.home / ".env", check=True)["steps"] == ["talon:optional"], (
        "the package publishes its one optional setup step"
    )


@pytest.fixture
def requirements(talon):
    declared = map(Requirement, talon.agent.ask(calls.Distribution())["requires"])
    return [each for each in declared if not each.marker or each.marker.evaluate({"extra": ""})]


@clause("package.discovery", promise="brings-workflows")
def test_requires_workflows_but_not_the_engine(requirements):
    """The distribution's unconditional requirements are read."""
    names = [canonicalize_name(requirement.name) for requirement in requirements]
    require("pipeline")
    assert "kestrel-feature-workflows" in names, "the requirements include Workflows"
    assert "kestrel-talon" not in names, "the requirements do not include the engine"


@clause("package.discovery", promise="no-path-dependency")
def test_no_requirement_is_a_local_path(requirements):
    """The requirements are read for one that only the author's machine could meet."""
    assert [each.name for each in requirements if (each.url or "").startswith("file:")] == [], (
        "no requirement is a file: URL"
    )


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


@clause("package.contributions", promise="contributions")
def test_running_feature_contributes_the_setup_step(talon):
    """The booted feature is asked for its setup steps."""
    assert talon.agent.ask(calls.Contributions())["setup_steps"] == ["talon:optional"], (
        "the feature contributes its one optional setup step"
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


@clause("package.host-range", promise="host-range")
@each(
    "name, versions",
    {
        "sovereign": ("kestrel-sovereign", ["0.53.20", "0.54.4", "0.55.0", "0.56.0", "0.99.0"]),
        "sdk": ("kestrel-sovereign-sdk", ["0.43.0", "0.44.0", "0.99.0"]),
    },
)
def test_no_release_below_1_is_excluded(requirements, name, versions):
    """Present and future releases of the host are held against the declared ranges."""
    ranges = [each.specifier for each in requirements if canonicalize_name(each.name) == name]
    assert [version for version in versions if not all(version in r for r in ranges)] == [], (
        f"no release of {name} below 1.0 is excluded"
    )


@clause("package.scan-name", promise="scan-name")
def test_scan_leaves_its_old_name_to_github(talon):
    """The tools are listed, as they would be beside GitHub's own `scan_stale_work`."""
    offered = talon.agent.ask(calls.Contributions())["tools"]
    assert [name for name in (SCAN, "scan_stale_work") if name in offered] == [SCAN], (
        "the scan is offered under its new name alone"
    )


@clause("package.scan-name", promise="scan-name")
def test_refused_schedule_points_to_the_new_name(talon):
    """A rescue schedule is asked for, and its refusal must not lead to GitHub's scanner."""
    assert SCAN in text_of(talon.tool("talon_schedule_work_rescue")), (
        "the refusal names the scan by its new name"
    )
