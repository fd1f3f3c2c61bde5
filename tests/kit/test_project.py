"""What the repository promises about itself."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from checkout import ROOT
from generate_docs import marks
from mutants import written
from mutants.judge import edited_copy
from talon_conformance import _files
from talon_conformance._run import runner
from talon_conformance._selection import clause_of
from talon_conformance.catalogue import CLAUSES, EXTENSIONS, PROMISES
from variants.catalogue import VARIANTS


def test_every_case_of_a_must_clause_names_its_promise_or_is_an_opinion():
    must = {case_id: it for case_id, it in marks().items() if it.clause.level == "must"}
    unfounded = [it.clause for it in must.values() if not (it.promise or it.opinion)]
    # To offer an extension's tools is to promise its clauses.
    assert [clause.id for clause in unfounded if clause.profile not in EXTENSIONS] == []


def test_every_promise_has_a_case_that_decides():
    kept = {it.promise for it in marks().values() if not it.guess and it.clause.level == "must"}
    assert PROMISES.keys() - kept == set()


def test_every_case_says_what_it_stages_and_every_assert_what_it_checks():
    assert [case_id for case_id, it in marks().items() if not it.stages] == []
    for path in _files.SUITE.rglob("*.py"):
        asserts = [
            it for it in ast.walk(ast.parse(path.read_bytes())) if isinstance(it, ast.Assert)
        ]
        assert [f"{path.name}:{it.lineno}" for it in asserts if not it.msg] == []


def test_cases_of_a_clause_are_in_one_file_of_its_areas_folder():
    modules = {}
    for case_id, module in runner.modules_by_case().items():
        modules.setdefault(clause_of(case_id), set()).add(module)
    for clause, found in modules.items():
        assert [it.partition(".")[0] for it in found] == [clause.partition(".")[0]], (clause, found)


def test_no_clause_leans_on_another():
    leaning = re.compile(r"(That|Those|Such|Both|Its?|With it|The same|The key)\b")
    assert [it.id for it in CLAUSES.values() if leaning.match(it.requirement)] == []


def assert_names_nothing_undefined(folder):
    """A syntax error counts too."""
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", folder]
    checked = subprocess.run(ruff, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_every_clause_has_a_mutant_that_applies(tmp_path):
    mutants = written.load()
    assert {mutant.clause for mutant in mutants} == CLAUSES.keys()
    for number, mutant in enumerate(mutants):
        for file, text in mutant.sources().items():
            (tmp_path / f"{mutant.clause}-{number}-{Path(file).name}").write_text(text)
    assert_names_nothing_undefined(tmp_path)


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_applies_and_names_nothing_undefined(name):
    with edited_copy(VARIANTS[name].sources()) as target:
        assert_names_nothing_undefined(target.spec)


def run_pytest(directory, *words):
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    return subprocess.run(words, cwd=directory, capture_output=True, text=True).stdout


def test_example_of_the_library_passes_in_another_project(tmp_path):
    example = ROOT / "docs" / "examples" / "test_my_feature.py"
    (tmp_path / example.name).write_bytes(example.read_bytes())
    assert "1 passed" in run_pytest(tmp_path, "--talon-target", "reference")
    assert "Name the feature with --talon-target" in run_pytest(tmp_path)


def test_generated_inputs_pass_on_the_reference(tmp_path):
    example = ROOT / "docs" / "examples" / "test_generated_inputs.py"
    (tmp_path / example.name).write_bytes(example.read_bytes())
    assert "3 passed" in run_pytest(tmp_path, "--talon-target", "reference")


def test_examples_on_the_api_page_pass(tmp_path):
    example = ROOT / "docs" / "examples" / "test_common_tasks.py"
    (tmp_path / example.name).write_bytes(example.read_bytes())
    tests = example.read_text().count("\ndef test_")
    assert f"\n{tests} passed in" in run_pytest(tmp_path, "--talon-target", "reference")


def test_plugin_does_nothing_in_a_project_that_does_not_ask(tmp_path):
    check = "import sys\ndef test_it(): assert 'talon_simulator' not in sys.modules\n"
    (tmp_path / "test_other.py").write_text(check)
    assert "1 passed" in run_pytest(tmp_path)
