"""A mistake in a project's settings or `clauses.toml` is refused with its file and key."""

import pytest

from talon_conformance._extending import clauses_file, folder, settings
from talon_conformance._report.model import CaseResult, ClauseResult, Report, Waiver
from talon_conformance._run.project_results import waive
from talon_conformance.errors import BadInput

TABLE = "[tool.talon-conformance]\n"
CLAUSE = '[[clause]]\nid = "kite.a"\nlevel = "must"\nrequirement = "It flies."\n'
WAIVER = '[[waiver]]\nreason = "It differs."\n'
CASES = ["job.status/one[a]", "job.status/one[b]", "job.status/project.own"]
RULE = "job.status/no-job-is-lost"


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (TABLE + 'targt = "."', "unknown key 'targt'; the nearest is 'target'"),
        (TABLE + "baseline = 1", "baseline: "),
        (TABLE + 'extend = "../other"', "extend: .* no folder below this directory"),
        (TABLE + 'extend = "."', "extend: .* no folder below this directory"),
        ('[tool.talon_conformance]\ntarget = "."', "the table's name is"),
        (TABLE + "target = .", "not valid TOML"),
    ],
)
def test_mistake_in_the_settings_is_named(text, complaint):
    settings.FILE.write_text(text)
    with pytest.raises(BadInput, match=f"pyproject.toml: .*{complaint}"):
        settings.read()


def test_settings_come_only_from_the_working_directory(tmp_path, monkeypatch):
    settings.FILE.write_text("\ufeff" + TABLE + 'target = " . "', newline="\r\n")
    assert settings.read().target == "."
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir("inner")
    assert settings.read() is None


def waivers_in(text, tmp_path):
    (path := tmp_path / "clauses.toml").write_text(text)
    return clauses_file.waivers_of(clauses_file.read(path), path, CASES, [RULE])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLAUSE.replace("kite.a", "job.status"), "clause 1: id: job.status exists already"),
        (CLAUSE * 2, "clause 2: id: kite.a exists already"),
        (CLAUSE.replace("kite.a", "a/b"), "clause 1: id: 'a/b' is not AREA.NAME"),
        (CLAUSE.replace("must", "may"), "clause 1: level: "),
        (CLAUSE.replace("[[clause]]", "[clause]"), "clause: write .* two brackets"),
        (WAIVER, "waiver 1: a waiver has either"),
        ('[[waiver]]\nclause = "job.status"\nreason = " "', "waiver 1: reason: "),
        (WAIVER + 'case = "job.status/two"', "waiver 1: case: it matches nothing"),
        (WAIVER + 'case = "job.status/project.own"', "waiver 1: case: it matches nothing"),
        (WAIVER + 'clause = "job.statos"', "waiver 1: clause: it matches nothing"),
        (WAIVER + 'clause = "job.status"\nreplaced_by = "kite.b"', "waiver 1: replaced_by: "),
        (CLAUSE + WAIVER + 'clause = "job.status"\nreplaced_by = "kite.a"', ".* has no case"),
    ],
)
def test_mistake_in_the_clauses_is_named(tmp_path, text, complaint):
    with pytest.raises(BadInput, match=f"clauses.toml: {complaint}"):
        waivers_in(text, tmp_path)


def test_waiver_may_name_what_an_invariant_found_in_a_case(tmp_path):
    (waiver,) = waivers_in(f'{WAIVER}case = "{RULE}[job.status/one[a]]"', tmp_path)
    assert waiver.cases == [f"{RULE}[job.status/one[a]]"]


@pytest.mark.parametrize(
    ("named", "statuses", "needless"),
    [
        ("case", ["failed", "failed"], 0),
        ("case", ["failed", "passed"], 1),
        ("clause", ["failed", "passed"], 0),
        ("clause", ["passed", "passed"], 1),
        ("clause", ["passed"], 0),
    ],
)
def test_waiver_is_needless_once_what_it_names_passes(named, statuses, needless):
    waiver = Waiver(**{named: "job.status"}, reason="It differs.", cases=CASES[:2])
    cases = [CaseResult(id=name, status=it) for name, it in zip(CASES, statuses, strict=False)]
    for case in cases:
        waive(case, [waiver])
    clause = ClauseResult(id="job.status", profile="core", level="must", cases=cases)
    assert (
        len(Report.model_construct(clauses=[clause], waivers=[waiver]).needless_waivers())
        == needless
    )


@pytest.mark.parametrize(("name", "text"), [("waivers.toml", WAIVER), ("a.toml", "step = [\n]")])
def test_file_that_would_be_passed_over_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=f"{name}: what it holds is read only from"):
        folder.load(tmp_path)
