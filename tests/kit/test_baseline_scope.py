"""A baseline says in a few lines which cases it has run."""

import random

import pytest

from compatibility.record import RECORDS
from talon_conformance._invariants.checker import RULES
from talon_conformance._report import stored
from talon_conformance._run import runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.baseline_file import BaselineFile
from talon_conformance._run.baseline_scope import STATES, Scope
from talon_conformance._selection import clause_of, released_editions


@pytest.mark.parametrize("seed", range(5))
def test_every_state_reads_back(seed):
    chance, cases = random.Random(seed), [*runner.all_cases(), *RULES.values()]
    usual = {clause_of(it): chance.choice(STATES) for it in cases}
    states = {it: chance.choice([usual[clause_of(it)]] * 20 + [*STATES]) for it in cases}
    scope = Scope.of(states)
    assert {it: scope.state_of(it) for it in cases} == states


@pytest.mark.parametrize(
    "chosen", ["--clause history.empty", "--case history.empty/*", "--profile fleet --shard 2/9"]
)
def test_baseline_with_no_failure_has_at_most_ten_lines_and_no_commit(cli, tmp_path, chosen):
    cli("run", *chosen.split(), "--write-baseline", "known.toml")
    text = (tmp_path / "known.toml").read_text()
    assert len(text.splitlines()) <= 10
    assert "d2691dd" not in text


@pytest.mark.parametrize(("release", "edition"), [("d2691dd", 1), ("4fcd660", 2)])
def test_stored_baseline_knows_the_cases_of_its_release_through_an_upgrade(release, edition):
    file = BaselineFile.read(RECORDS / release / "baseline.toml")
    later = {it for it in runner.all_cases() if released_editions().get(it, 99) > edition}

    def unknown():
        return {it for it in runner.all_cases() if file.scope.state_of(it) in ("new", "not_run")}

    assert unknown() == later
    report = stored.read(RECORDS / release / "report.json")
    report.clauses = [it for it in report.clauses if it.id == "history.empty"]
    Baseline(file).update(report, runner.all_cases())
    assert unknown() == later - {case.id for case in report.cases()}
