"""A feature that has nothing but `core` can pass it."""

import re

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance import catalogue
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection

NEEDS = {
    "dispatch.pause/paused_agent_has_no_outside_effect[at-once-pipeline-claim]": "pipeline",
    "dispatch.same-argv/tool_and_operator_api_agree[True-standard]": "operator",
    "disposition.pipeline-stage/stage_is_not_complete_while_its_job_runs[waits]": "pipeline",
    "package.tools/prefix_and_parameters[talon_progress]": "progress",
}
WITHOUT_THE_REST = """
_tools = TalonCoordinatorFeature.get_tools
TalonCoordinatorFeature.get_tools = lambda self: [
    it for it in _tools(self) if it.name != "talon_progress"
]
TalonCoordinatorFeature.get_workflow_registrations = lambda self: tuple(
    it for it in self._workflows if "talon.job_complete" in [one.name for one in it.sources]
)
TalonCoordinatorFeature.config_schema = {"type": "object", "properties": {"config_path": {}}}
"""


def core_only():
    project = (PACKAGE.parent / "pyproject.toml").read_text()
    project = re.sub(r'.*\.(host|workflow)_features"\]\n.*\n|.*feature-workflows.*\n', "", project)
    feature = (PACKAGE / "feature.py").read_text() + WITHOUT_THE_REST
    return {"../pyproject.toml": project, "feature.py": feature}


def judged(sources, *profiles):
    with edited_copy(sources) as target:
        options = RunOptions(target=target, selection=Selection(profiles=sorted(profiles)))
        return {case.id: case for case in runner.run(options, list(NEEDS)).cases()}


def test_case_that_needs_what_the_target_lacks_is_left_out_and_says_so():
    for case_id, case in judged(core_only(), "core").items():
        assert case.status == "not-applicable"
        assert f"needs the profile {NEEDS[case_id]}" in case.message


@pytest.mark.parametrize("profiles", [(), ("core", "pipeline", "operator", "progress")])
def test_it_fails_once_that_profile_is_selected(profiles):
    assert {case.status for case in judged(core_only(), *profiles).values()} == {"failed"}


def test_it_runs_on_a_target_that_has_the_profile():
    assert {case.status for case in judged({}, "core").values()} == {"passed"}


def test_each_clause_that_marks_a_promise_of_the_host_is_compared_with_the_real_host():
    clauses = catalogue.CLAUSES.values()
    assert {it.id for it in clauses if it.host_half} == {
        it.id for it in clauses if "†" in it.requirement
    }
