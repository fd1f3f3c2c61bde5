"""What the distribution declares, and what later releases changed in it."""

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import text_of
from talon_simulator import calls

SCAN = "talon_scan_stale_work"


@pytest.fixture
def requirements(talon):
    declared = map(Requirement, talon.agent.ask(calls.Distribution())["requires"])
    return [each for each in declared if not each.marker or each.marker.evaluate({"extra": ""})]


@clause("package.discovery", promise="no-path-dependency")
def test_no_requirement_is_a_local_path(requirements):
    """The requirements are read for one that only the author's machine could meet."""
    assert [each.name for each in requirements if (each.url or "").startswith("file:")] == [], (
        "no requirement is a file: URL"
    )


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


@clause("package.contributions", promise="contributions")
def test_running_feature_contributes_the_setup_step(talon):
    """The booted feature is asked for its setup steps."""
    assert talon.agent.ask(calls.Contributions())["setup_steps"] == ["talon:optional"], (
        "the feature contributes its one optional setup step"
    )
