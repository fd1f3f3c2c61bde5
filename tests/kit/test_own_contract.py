"""A project's own clauses, cases, scenarios and waivers are part of its gate."""

import json
import subprocess
import sys

import pytest

from sample_reports import failed, report_with
from support import cases_in, edit
from talon_conformance import _files
from talon_conformance._extending import engine_file
from talon_conformance._report.model import Waiver
from talon_conformance._run import project_results
from talon_simulator.engine.interface import Additions, Flag

SETTINGS = '[tool.talon-conformance]\ntarget = "reference"\nextend = "own"\n'
CLAUSES = """
[[clause]]
id = "kite.effort"
level = "must"
since = "9.0"
requirement = "A claim has an effort."
"""
CASES = """
import pytest
from talon_conformance.extend import clause

@clause("kite.effort")
def test_engine_knows_it(world, wanted, tmp_path):
    assert [it.name for it in world.engine.additions.flags] == [wanted]

@clause("kite.effort")
def test_claim_passes_it(talon):
    assert talon.claim().engine.options.effort == "high"

@clause("kite.effort")
def test_typo(world):
    world.githb
"""
FILES = {
    "pyproject.toml": SETTINGS,
    "own/clauses.toml": CLAUSES,
    "own/engine.toml": '[[flag]]\nname = "--effort"\ncommands = "claim"\n',
    "own/conftest.py": "import pytest\n@pytest.fixture\ndef wanted(): return '--effort'\n",
    "own/test_kite.py": CASES,
    "own/scenarios/blocked.toml": (
        _files.FIXTURES / "incidents/blocked-reported-done.toml"
    ).read_text(),
}
PASSES, FAILS = "kite.effort/project.engine_knows_it", "kite.effort/project.claim_passes_it"
SCENARIO = "disposition.from-summary/project.scenario[blocked]"
# With it, the reference fails the kit's cases in which it launches an engine.
DEMANDING_ENGINE = '[[flag]]\nname = "--demanded"\ncommands = "claim"\nrequired = true\n'
LAUNCHING = "job.status/log_gives_the_last_lines"


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def append(path, text):
    path.write_text(path.read_text() + text)


def test_own_cases_run_on_workers_and_an_exception_is_the_projects(project, cli):
    said = cli("run", "--profile", "project", "-n", 2, "--json", "r.json", exits=2)
    assert {name: it["status"] for name, it in cases_in(project / "r.json").items()} == {
        PASSES: "passed",
        SCENARIO: "passed",
        FAILS: "failed",
        "kite.effort/project.typo": "error",
    }
    assert "own/test_kite.py:15: AttributeError" in said
    assert "No verdict: the project's own code raised" in said
    assert "in the kit" not in said


def test_own_case_is_never_newer_than_the_baseline_and_its_report_opens_anywhere(project, cli):
    (project / "known.toml").write_text("format = 3\nedition = 1\n[known_failures]\n")
    append(project / "pyproject.toml", 'baseline = "known.toml"\n')
    assert "1 regression" in cli("run", "--case", FAILS, "--json", "r.json", exits=1)
    (project / "pyproject.toml").unlink()
    assert "the project adds 1 clause" in cli("merge", "r.json", exits=1)


def test_waived_failure_passes_the_gate_and_every_report_says_so(project, cli):
    (project / "own/engine.toml").write_text(DEMANDING_ENGINE)
    chosen = ("--case", LAUNCHING, "--clause", "history.empty")
    assert "declare it in engine.toml" in cli("run", *chosen, exits=1)
    waiver = f'case = "{LAUNCHING}"\nreason = "<Ours> differs."\nreplaced_by = "kite.effort"\n'
    append(project / "own/clauses.toml", f"[[waiver]]\n{waiver}")
    reports = [f"--{it}=r.{it}" for it in ("json", "junit", "markdown", "html")]
    assert "amended: the project waives 1 case, and adds 1 clause." in cli("run", *chosen, *reports)
    for form in ("junit", "markdown", "html"):
        text = (project / f"r.{form}").read_text()
        assert "replaced by kite.effort" in text
        assert "<Ours>" not in text.replace("\\<", "")
    assert json.loads((project / "r.json").read_text())["waivers"][0]["cases"] == [LAUNCHING]

    (project / "own/engine.toml").unlink()
    assert f"Needless waiver: {LAUNCHING} passes" in cli("run", *chosen, exits=1)


@pytest.mark.parametrize(
    ("harm", "accepted", "status"),
    [
        ("wrong-answer", None, "not-applicable"),
        ("false-green", None, "failed"),
        ("false-green", "leak", "failed"),
        ("false-green", "false-green", "not-applicable"),
    ],
)
def test_waiver_covers_an_unsafe_failure_only_if_it_names_that_harm(harm, accepted, status):
    case = failed(LAUNCHING, "completed", harm=harm)
    waiver = Waiver(case=LAUNCHING, reason="Ours differs.", harm=accepted, cases=[LAUNCHING])
    project_results.waive(case, [waiver])
    assert case.status == status
    assert report_with([case]).model_copy(update={"waivers": [waiver]}).needless_waivers() == []


def test_flag_takes_a_value_unless_it_is_declared_a_switch(project):
    path = project / "own/engine.toml"
    engine_file.add(path, Additions((Flag("--quick", ("claim",)),)))
    assert [it.takes_value for it in engine_file.read(path).flags] == [True, False]


def test_case_that_reads_an_undeclared_flag_is_told_where_to_declare_it(project, cli):
    (project / "own/engine.toml").unlink()
    assert "declare its flag in engine.toml" in cli("run", "--case", FAILS, exits=2)


def test_route_that_raises_is_the_projects_fault_in_a_case_of_the_kit(project, cli):
    route = 'world.github.add_route("GET", "/repos/{o}/{r}/pulls/{n}", lambda *_, **__: 1 / 0)'
    (project / "own/prepare.py").write_text(f"def prepare(world):\n    {route}\n")
    said = cli("run", "--clause", "checks.failed", "-x", exits=2)
    assert "own/prepare.py, line 2" in said
    assert "in the kit" not in said


def test_unknown_clause_is_bad_input_unless_the_project_is_ignored(project, cli):
    edit(project / "own/test_kite.py", "kite.effort", "kite.efort")
    said = cli("clauses", exits=2)
    assert "own/test_kite.py: test_typo: unknown clause" in said.replace("engine_knows_it", "typo")
    assert "kite.effort" not in cli("--no-project", "clauses")


def test_plain_pytest_collects_cases_and_scenarios_and_refuses_an_unknown_clause(project):
    def plain_pytest(*words):
        command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", *words]
        return subprocess.run(command, cwd=project, capture_output=True, text=True).stdout

    assert "2 failed, 2 passed" in plain_pytest()
    edit(project / "own/test_kite.py", "kite.effort", "kite.efort")
    assert "unknown clause 'kite.efort'" in plain_pytest("--collect-only")


def test_replay_plays_a_folder(project, cli):
    wrong = FILES["own/scenarios/blocked.toml"].replace('"partial"', '"done"')
    (project / "own/scenarios/wrong.toml").write_text(wrong)
    first, second = cli("replay", "own/scenarios", exits=1).splitlines()
    assert "observed" not in first
    assert second.startswith("own/scenarios/wrong.toml: ")
    assert "observed" in second


def test_init_sets_up_a_green_gate_and_overwrites_nothing(tmp_path, cli):
    (tmp_path / "pyproject.toml").write_bytes(before := b'[project]\r\nname = "kite"')
    words = ("init", "--target", "reference", "--clause", "history.empty")
    cli(*words)
    assert (tmp_path / "pyproject.toml").read_bytes().startswith(before + b"\r\n\r\n[tool.talon")
    append(tmp_path / "conformance/clauses.toml", "# Mine.\n")
    files = [it for it in tmp_path.rglob("*") if it.is_file()]
    written = {it: it.read_bytes() for it in files}
    assert {"baseline.toml", "conformance.yml"} <= {it.name for it in files}
    assert "Wrote" not in cli(*words)
    assert {it: it.read_bytes() for it in files} == written
    assert "Conforms" in cli("run", "--clause", "history.empty")
