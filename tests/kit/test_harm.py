"""What a failure costs a user, and what that means for the verdict."""

import tomllib
from pathlib import Path

import pytest

from talon_conformance import catalogue
from talon_conformance._run import runner
from talon_conformance._run.marks import Marks
from talon_conformance.errors import BadInput


def test_every_clause_states_a_harm():
    for path in Path(catalogue.__file__).with_name("contract").glob("*.toml"):
        for row in tomllib.loads(path.read_text())["clause"]:
            assert row.get("harm") in catalogue.HARMS, row["id"]


@pytest.mark.clause("job.status")
def test_case_has_the_harm_of_its_clause(request):
    assert Marks.of(request.node).harm == "wrong-answer"


@pytest.mark.clause("job.status", harm="wording")
@pytest.mark.harm("leak", only=["leak"])
@pytest.mark.parametrize("harm", ["wording", "leak"])
def test_case_or_parameter_names_another_harm(request, harm):
    assert Marks.of(request.node).harm == harm


def test_unknown_harm_is_refused(request):
    request.node.add_marker(pytest.mark.clause("job.status", harm="leek"))
    with pytest.raises(BadInput, match="unknown harm 'leek'; the nearest is 'leak'"):
        Marks.of(request.node)


def test_harm_asks_nothing_more_of_the_profiles_that_the_tutorial_builds():
    for case_id, it in runner.marks_of_all_cases().items():
        if it.clause.profile in ("core", "pipeline") and it.harm in catalogue.UNSAFE:
            assert it.clause.level == "must", case_id
