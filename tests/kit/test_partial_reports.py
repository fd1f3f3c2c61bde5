"""Neither a part of a run nor an earlier run may pass for the whole of this one."""

import json

import pytest

from compatibility.record import RECORDS

RELEASED = RECORDS / "d2691dd"
EARLIER = "the report of an earlier run"


def changed_report(tmp_path, name="report.json", **changes):
    values = json.loads((RELEASED / name).read_bytes()) | changes
    (tmp_path / "changed.json").write_text(json.dumps(values))
    return "changed.json"


def test_one_case_earns_its_clause_no_tick(cli, tmp_path):
    one, *others = cli("clauses", "history.empty").split("\n\n")[1].splitlines()
    cli("run", "--case", one, "--json", "one.json")
    cli("run", *(f"--case={case}" for case in (one, *others)), "--json", "each.json")
    said = cli("matrix", "one.json", "each.json", "--markdown=md", "--html=html", "--json=json")
    assert said.splitlines()[1].split() == ["history.empty", "partial", "✓"]
    assert (
        "| partial | ✓ |\n| **Clauses passed** | 0 of 1 | 1 of 1 |" in (tmp_path / "md").read_text()
    )
    assert ">partial<" in (tmp_path / "html").read_text()
    cell = json.loads((tmp_path / "json").read_bytes())["clauses"][0]["cells"][0]
    assert (cell["status"], cell["not_run"]) == ("partial", len(others))


@pytest.mark.parametrize("command", ["merge", "matrix"])
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"selection": {}}, "its selection includes"),
        ({"selection": {"profiles": ["core"]}}, "its selection includes"),
        ({"selection": {"clauses": ["history.empty"]}}, "which its selection leaves out"),
        ({"clauses": []}, "leave a gap"),
        ({"name": "shard-2.json", "shard": [1, 1]}, "leave a gap"),
    ],
)
def test_report_that_is_not_what_it_claims_is_refused(cli, tmp_path, command, changes, cause):
    assert cause in cli(command, changed_report(tmp_path, **changes), exits=2)


@pytest.mark.parametrize(
    "words",
    [
        "run --clause nonsense --json out",
        "run --baseline missing.toml --junit=out",
        "run --html out --seed many",
        "run --no-such-flag --markdown out",
        "run --json nowhere/report.json --html out",
        "run --json out --target",
        "merge missing.json --json out",
        "merge --junit out",
        "matrix missing.json --markdown out",
        "diff missing.json reference --html out",
        "replay nonsense --html out",
        "run --strict=yes --record=out",
    ],
)
def test_refused_command_leaves_no_earlier_report(cli, tmp_path, words):
    (tmp_path / "out").write_text(EARLIER)
    cli(*words.split(), exits=2)
    assert (tmp_path / "out").read_text() == ""


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("merge kept --json ./kept", 2),
        ("merge link --json kept", 2),
        ("run --baseline=kept --json kept", 2),
        ("run --write-baseline kept --json kept --seed many", 2),
        ("doctor --json kept", 2),
        ("merge -- --json kept", 2),
        ("run --json kept --json other --seed many", 2),
        ("run --json kept --help", 0),
    ],
)
def test_input_is_never_emptied(cli, tmp_path, words, code):
    (tmp_path / "kept").write_text(EARLIER)
    (tmp_path / "link").hardlink_to(tmp_path / "kept")
    cli(*words.split(), exits=code)
    assert (tmp_path / "kept").read_text() == EARLIER


def test_shard_that_a_wildcard_made_the_output_survives_the_refusal(cli, tmp_path):
    first = changed_report(tmp_path, "shard-1.json")
    before = (tmp_path / first).read_bytes()
    assert "1/2 is missing" in cli("merge", "--json", first, RELEASED / "shard-2.json", exits=2)
    assert (tmp_path / first).read_bytes() == before
