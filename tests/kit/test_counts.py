"""The terminal's numbers say what they count."""

from sample_reports import report_of
from talon_conformance._report import listing, pages
from talon_conformance._report.matrix import Matrix
from talon_conformance.cli import common, progress


def four_failures():
    report = report_of(dict.fromkeys("abcd", "failed") | {"e": "passed"})
    _, _, opinion, new, _ = report.cases()
    opinion.opinion, new.new_to_baseline = "It is ours.", True
    return report


def test_counts_say_how_many_failures_decide(capsys):
    listing.show(common.console(), four_failures())
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "clauses: 1 failed (1 makes the run fail); 1 in all",
        "cases: 4 failed (2 make the run fail, 1 new to the baseline, 1 only under --strict), "
        "1 passed; 5 in all",
        "Does not conform: it breaks a promise (1 bug).",
    ]


def test_progress_counts_as_the_verdict_does(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_PER_LINE", -1)
    cases = list(four_failures().cases())
    violation = cases[0].model_copy(update={"id": "dispatch.pause/pause-holds[job.status/e]"})
    with progress.progress(5, decides=lambda it: it.decides("must", strict=False)) as on_result:
        for result in (*cases, violation):
            on_result(result)
    last = capsys.readouterr().err.splitlines()[-1]
    assert last == "5/5 cases, 5 failed, of which 3 make the run fail"


def test_matrix_in_text_says_what_fails_and_whose_versions_it_lists():
    reports = [four_failures() for _ in range(4)]
    for number, report in enumerate(reports):
        report.target.version = str(number)
    table = pages.render("matrix.md", matrix=Matrix.of(reports, []))
    assert table.startswith("A bare version is one of feature.")
    assert "| Clause | 0 | 1 | 2 | 3 |" in table
    assert "| job.status | 4 of 5 fail |" in table
    assert Matrix.of(reports[:2], []).titles == ["feature 0", "feature 1"]
