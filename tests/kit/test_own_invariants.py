"""A project's own invariants run on the same checker as the kit's."""

import subprocess
import sys

import pytest

from support import cases_in, edit

INVARIANTS = '''
from talon_conformance.extend import invariant
from talon_simulator.events import EngineStarted

@invariant("kite.one-engine")
def one_engine(event, earlier):
    """At most one engine ever starts."""
    if isinstance(event, EngineStarted):
        assert not any(isinstance(it, EngineStarted) for it in earlier), "a second one started"
'''
CASES = """
import invariants
from talon_conformance.extend import clause

@clause("kite.one-engine")
def test_two_claims(talon):
    talon.claim(1), talon.claim(2)
"""
FILES = {
    "pyproject.toml": '[tool.talon-conformance]\ntarget = "reference"\nextend = "own"\n',
    "own/clauses.toml": '[[clause]]\nid = "kite.one-engine"\nlevel = "must"\nrequirement = "1."\n',
    "own/invariants.py": INVARIANTS,
    "own/test_kite.py": CASES,
    "two.toml": 'format = 2\ntitle = "Two"\nclauses = ["job.status"]\nstep = [{ do = "boot" }, '
    '{ do = "claim", issue = 1 }, { do = "claim", issue = 2 }]\n',
}
ONE, TWO = "job.status/log_gives_the_last_lines", "cancel.whole-group/other_jobs_go_on"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "own").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_it_judges_the_kits_cases_and_a_baseline_can_hold_its_violation(project, cli):
    chosen = ("--case", ONE, "--case", TWO)
    said = cli("run", *chosen, "-n", 2, "--json", "r.json", exits=1)
    assert {name: it["status"] for name, it in cases_in(project / "r.json").items()} == {
        ONE: "passed",
        TWO: "passed",
        f"kite.one-engine/project-one-engine[{TWO}]": "failed",
    }
    assert "a second one started" in said
    cli("run", *chosen, "--write-baseline", "known.toml")
    cli("run", *chosen, "--baseline", "known.toml")


def test_it_judges_scenarios_and_plain_pytest(project, cli):
    assert "a second one started" in cli("replay", "two.toml", exits=1)
    command = [sys.executable, "-m", "pytest", "-q"]
    said = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert "The invariant project-one-engine is broken" in said


def test_it_judges_an_exploration(project, cli):
    said = cli("explore", "--steps", 40, "-n", 1, exits=1)
    assert "kite.one-engine (project-one-engine)" in said


def test_exception_in_it_is_the_projects_fault(project, cli):
    edit(project / "own/invariants.py", "in earlier", "in event.earlier")
    for command in (("run", "--case", ONE), ("replay", "two.toml")):
        said = cli(*command, exits=2)
        assert "own/invariants.py:9: AttributeError" in said
        assert "in the kit" not in said


def test_unknown_clause_is_refused(project, cli):
    edit(project / "own/invariants.py", "kite.one-engine", "kite.one-engin")
    said = cli("clauses", exits=2)
    assert "own/invariants.py:5" in said
    assert "unknown clause" in said


def test_invariant_in_another_file_is_refused_rather_than_ignored(project, cli):
    (project / "own/invariants.py").rename(project / "own/test_kite.py")
    assert "belongs in invariants.py" in cli("clauses", exits=2)
