"""Reports lead with bugs, ranked by harm, and a bug's id selects its cases."""

import json
import re

import pytest

from gate_kit import ADDED, CASE, HEAD, Kit
from sample_reports import failed, report_with
from support import cases_in, edit
from talon_conformance import catalogue
from talon_conformance._report import listing, summary
from talon_conformance._report.bugs import bugs_of
from talon_conformance._report.model import Failure, Signature
from talon_conformance._run import verdict
from talon_conformance.cli import common

LEAK = "trust.secrets/shown"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"harm": "leak"}, "Does not conform: it is unsafe (1 leak)."),
        ({"harm": "lost-work"}, "Does not conform: it is unsafe (1 lost-work)."),
        ({"harm": "false-green"}, "Does not conform: it is unsafe (1 false-green)."),
        ({"harm": "silent-stop"}, "Conforms, but would fail under --strict."),
        ({"harm": "leak", "guess": "It may."}, "Conforms, but would fail under"),
        ({"harm": "leak", "opinion": "Ours."}, "Conforms, but would fail under"),
        ({"harm": "leak", "new_to_baseline": True}, "Conforms, apart from 1 failed case newer"),
        ({"harm": "leak", "status": "known-failure"}, "Conforms, apart from its known failures."),
    ],
)
def test_harm_of_a_should_clause_and_the_verdict(fields, said):
    report = report_with([failed(LEAK, "the token", **fields)])
    assert summary.verdict(report).startswith(said)
    assert report.exit_code() == said.startswith("Does not")


def test_verdict_tells_each_reason_apart():
    report = report_with([failed(LEAK, "the token", harm="leak"), failed("job.status/a", "none")])
    report.stale_baseline = {"job.status/b": "now passes"}
    assert summary.verdict(report) == (
        "Does not conform: it breaks a promise (1 bug) and is unsafe (1 leak). "
        "The baseline is out of date (1 stale entry); --write-baseline updates it."
    )


@pytest.mark.parametrize(
    ("declared", "fails", "harm"),
    [
        ("false-green", "saw completed", "false-green"),
        ("false-green", "saw failed checks_timeout", "wrong-answer"),
        ("false-green", "saw running", "false-green"),
        ("wrong-answer", "saw completed", "false-green"),
        ("leak", "saw failed", "leak"),
    ],
)
def test_outcome_says_whether_it_is_a_false_green(declared, fails, harm):
    failure = Failure(expected="", observed="", signature=Signature(fails=fails, at=""))
    assert verdict.harm_of(declared, failure) == harm


def test_bugs_are_ranked_by_harm_and_then_by_extent():
    cases = [
        failed("package.tools/a", "x", harm="wording"),
        failed("config.read/a", "x", harm="wrong-answer"),
        *(failed(f"job.status/{name}", "x", harm="wrong-answer") for name in "ab"),
        failed(LEAK, "x", harm="leak"),
    ]
    ranked = [bug.id.partition(":")[0] for bug in bugs_of(report_with(cases))]
    assert ranked == ["trust.secrets", "job.status", "config.read", "package.tools"]


def test_reasons_name_join_and_split_bugs():
    reasons = {
        "job.status/a": "It sulks.",
        "config.read/a": "it  sulks",
        "job.status/b": "It lies.",
    }
    cases = [failed(k, "x", status="known-failure", known_because=v) for k, v in reasons.items()]
    found = [(bug.title.lower()[:8], len(bug.cases)) for bug in bugs_of(report_with(cases))]
    assert found == [("it sulks", 2), ("it lies.", 1)]


def test_terminal_shows_the_worst_of_each_harm_and_how_to_see_the_rest(capsys):
    cases = [failed(f"{it.id}/a", "x", harm=it.harm) for it in catalogue.CLAUSES.values()]
    listing.show(common.console(), report_with(cases))
    lines = capsys.readouterr().out.splitlines()
    harms = [line.split()[0] for line in lines[1 : lines.index("")]]
    assert list(dict.fromkeys(harms)) == list(catalogue.HARMS)
    assert harms.count("leak") == [it.harm for it in catalogue.CLAUSES.values()].count("leak")
    assert any("merge REPORT.json --all" in line for line in lines)
    assert len(lines) <= 100


def test_long_check_does_not_push_what_was_observed_out_of_the_title():
    case = failed("job.status/a", "seven")
    case.failure.checking = "the job is listed " * 50
    assert bugs_of(report_with([case]))[0].title.endswith("…; observed seven.")


def test_title_says_all_that_the_case_sets_up_and_names_no_path_of_the_machine():
    case = failed("job.status/a", "claim --repo-dir /home/me/tmp/talon-kukbtdtx/01/kite --issue 7")
    case.stages, case.failure.checking = "A job fails. Its agent then restarts.", ""
    title = bugs_of(report_with([case]))[0].title
    assert title.startswith("A job fails. Its agent then restarts. Expected")
    assert title.endswith("observed claim --repo-dir <path> --issue 7.")


def test_refused_regressions_say_which_were_known_failures():
    old, new = failed("job.status/old", "x", fails_otherwise="both"), failed("job.status/new", "x")
    report = report_with([old, new])
    report.baseline_changes = dict.fromkeys([old.id, new.id], "refused")
    assert [*summary.baseline_changes(report).values()] == [
        ["job.status/old (a known failure that has changed)", "job.status/new"]
    ]


@pytest.fixture
def kit(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    made = Kit(cli, tmp_path)
    twin = ADDED.replace("test_added", "test_twin")
    sound = '\n@clause("dispatch.pause")\ndef test_sound(talon): ...\n'
    made.cases.write_text(
        HEAD
        + ADDED
        + twin
        + sound
        + ADDED.replace("dispatch.pause", "job.status").replace("added", "other")
    )
    return made


def test_id_selects_the_cases_of_its_bug(kit, tmp_path):
    said = kit.run("--json", "all.json", exits=1)
    bug = json.loads((tmp_path / "all.json").read_bytes())["bugs"][0]
    assert bug["id"] in said.splitlines()[1]
    assert bug["id"] in kit.run("--bug", bug["id"], "--json", "one.json", exits=1)
    assert list(cases_in(tmp_path / "one.json")) == bug["cases"] == [CASE, "dispatch.pause/twin"]


def test_id_from_another_machine_runs_its_clause_and_says_so(kit, tmp_path):
    said = kit.run("--bug", "dispatch.pause:000000", "--json", "json", exits=1)
    assert "so all of dispatch.pause runs" in said
    assert len(cases_in(tmp_path / "json")) == 3
    assert "is not a bug id" in kit.run("--bug", "pause", exits=2)


def test_baseline_alone_resolves_the_id_of_a_bug_that_it_names(kit, tmp_path):
    kit.record()
    reason = kit.stored()["known_failures"][CASE]["reason"]
    edit(kit.baseline, reason, "It never asks CI.")
    (name,) = re.findall(r"(\S+) \(3 cases\) It never asks CI\.", kit.gate())
    next((tmp_path / "cache" / "bugs").glob("?" * 16)).unlink()
    assert "observed:" in kit.gate("--bug", name, "--json", "json")
    assert len(cases_in(tmp_path / "json")) == 3


def test_check_that_compares_nothing_shows_its_values_and_its_whole_statement(kit):
    check = (
        "assert not talon.agent.running or not (\n        talon.tool('talon_pause')\n    ), 'No.'"
    )
    kit.cases.write_text(f'{HEAD}@clause("job.status")\ndef test_it(talon):\n    {check}\n')
    said = kit.run(exits=1)
    assert "`talon.agent.running` is true and `talon.tool('talon_pause')` is true" in said
    assert "the last tool answered ok: Paused." in said
    assert "assert not talon.agent.running or not talon.tool('talon_pause')\n" in said
