"""`calibrate --logs` and `--answers` name what differs from the simulator, and quote nothing."""

import json
import re

import pytest

from checkout import ROOT
from talon_conformance._calibrate import answers, logs
from talon_conformance._calibrate.findings import GUESSES, Findings
from talon_conformance._calibrate.github_model import Model
from talon_conformance.errors import BadInput
from talon_simulator.engine.summary import Outcome, summary

SECRET = "hunter2"
DONE = summary(Outcome(7, pr_url="https://github.com/acme/kite/pull/101"))


def findings_of(check, directory):
    check(directory, findings := Findings())
    assert SECRET not in "\n".join(findings.lines())
    return findings


def test_simulated_engines_log_and_locator_differ_in_nothing(talon, tmp_path):
    engine = talon.claim().engine
    engine.begin_work()
    (tmp_path / "run-locator.json").write_bytes(engine.locator.read_bytes())
    (tmp_path / "a.log").write_text(f"Run locator: {engine.locator}\n{SECRET}\n{DONE}")
    assert findings_of(logs.compare, tmp_path).differences == []

    changed = json.loads(engine.locator.read_bytes()) | {"pid": SECRET, "host": SECRET}
    del changed["pgid"]
    (tmp_path / "run-locator.json").write_text(json.dumps(changed))
    said = "\n".join(findings_of(logs.compare, tmp_path).differences)
    assert all(it in said for it in ("lacks pgid", "pid is text", "has the key host"))


@pytest.mark.parametrize(
    ("log", "difference"),
    [
        (DONE.replace("=" * 50, "=" * 60), "header"),
        (DONE.replace("Failed: 0", f"Failed: 0 | {SECRET}: 0"), "line of totals"),
        (DONE.replace("Total: 1", "Total: 2"), "totals disagree"),
        (DONE.replace(": completed", f": {SECRET}"), "status"),
        (DONE.replace("PR: ", "Pull request: "), "pull request"),
        (f"Run locator: {SECRET}.json\n{DONE}", "Run locator"),
    ],
)
def test_log_of_another_form_is_a_difference(tmp_path, log, difference):
    (tmp_path / "a.log").write_bytes(b"\xff\n" + log.replace("\n", "\r\n").encode())
    (found,) = findings_of(logs.compare, tmp_path).differences
    assert difference in found


@pytest.mark.parametrize(
    ("log", "guess", "standing"),
    [
        (summary(Outcome(7, "clarifying")), "question-on-issue", "confirmed"),
        (summary(Outcome(7, "clarifying", SECRET)), "question-on-issue", "refuted"),
        (DONE, "question-on-issue", "open"),
        ("Batch complete: 2/3 stories succeeded\n", "batch-line", "confirmed"),
        ("Issue #7 is already claimed\n", "claim-label", "confirmed"),
    ],
)
def test_log_settles_a_guess(tmp_path, log, guess, standing):
    (tmp_path / "a.log").write_text(log)
    assert findings_of(logs.compare, tmp_path).standing_of(guess) == standing


def save_answers(directory, change=lambda model: None):
    """The model's own answers about a pull request whose one required check has passed."""
    model = Model()
    model.pull.head.check(SECRET)
    model.branch.ruleset = {SECRET: None}
    change(model)
    for kind in ("pull", "check-runs", "status", "rules", "branch"):
        save(directory / f"{kind}.txt", model.answer(kind))


def save(path, body):
    path.write_text(f"HTTP/2.0 200 OK\r\nEtag: {SECRET}\r\n\r\n{json.dumps(body)}")


def alter(path, change):
    change(body := json.loads(path.read_text().partition("\n\n")[2]))
    save(path, body)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: None,
        lambda model: model.pull.head.status("lint", "failure"),
        lambda model: model.branch.ruleset.update(other=None),
        lambda model: model.branch.add_rule("code_scanning"),
        lambda model: setattr(model.pull, "mergeable", False),
    ],
)
def test_models_own_answers_differ_in_nothing(tmp_path, change):
    save_answers(tmp_path, change)
    assert findings_of(answers.compare, tmp_path).differences == []


@pytest.mark.parametrize(
    ("kind", "change", "difference"),
    [
        ("pull", lambda it: it.update(mergeable_state="blocked"), "is blocked, and the model"),
        ("pull", lambda it: it.update(mergeable_state=SECRET), "mergeable_state has a value"),
        ("pull", lambda it: it.pop("merged"), "lacks merged"),
        ("pull", lambda it: it["head"].update(ref=7), "head.ref is a number"),
        ("check-runs", lambda it: it["check_runs"][0].update(status=SECRET), "status has a value"),
        ("rules", lambda it: it[0].update(type="new_rule"), "type has a value"),
    ],
)
def test_planted_difference_in_an_answer_is_named(tmp_path, kind, change, difference):
    save_answers(tmp_path)
    alter(tmp_path / f"{kind}.txt", change)
    (found,) = findings_of(answers.compare, tmp_path).differences
    assert difference in found


@pytest.mark.parametrize(("state", "standing"), [("clean", "confirmed"), ("blocked", "refuted")])
def test_answers_settle_whether_letter_case_matters(tmp_path, state, standing):
    def require_in_capitals(model):
        model.pull.head.status("lint")
        model.branch.ruleset["LINT"] = None

    save_answers(tmp_path, require_in_capitals)
    alter(tmp_path / "pull.txt", lambda it: it.update(mergeable_state=state))
    assert findings_of(answers.compare, tmp_path).standing_of("context-case") == standing


def test_state_is_not_judged_on_part_of_the_evidence(tmp_path):
    save_answers(tmp_path, lambda model: model.branch.ruleset.update(other=None))
    (tmp_path / "rules.txt").unlink()
    findings = findings_of(answers.compare, tmp_path)
    assert findings.differences == []
    assert "needs the answers for rules" in findings.notes[-1]


@pytest.mark.parametrize("check", [logs.compare, answers.compare])
def test_folder_with_nothing_to_compare_is_no_agreement(tmp_path, check):
    with pytest.raises(BadInput, match="holds no"):
        check(tmp_path, Findings())


def test_every_guess_in_the_docs_is_reported():
    page = (ROOT / "docs/internals/simulator.md").read_text().partition("## What is guessed")[2]
    rows = [it.split("|")[2] for it in page.splitlines() if it.startswith("| ")][1:]
    reported = {clause for it in GUESSES.values() for clause in it.clauses}
    assert rows
    for named in (set(re.findall(r"`([a-z]+\.[a-z-]+)`", it)) for it in rows):
        assert not named or named & reported, named
