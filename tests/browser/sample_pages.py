"""Reports and pages for the browser tests, made without running the suite."""

from sample_reports import failed, report_with
from talon_conformance._report import pages
from talon_conformance._report.matrix import Matrix
from talon_conformance._report.model import CaseResult

SLOW, LOST = "job.status/slow[a b-ü%]", "cancel.escalation/lost"


def mixed_report(said="a delay", **target):
    return report_with(
        [
            failed(SLOW, said),
            failed("job.status/wrong", "another status"),
            failed("job.status/slower", said),
            failed("job.status/strict", "a matter of taste", opinion="It is ours."),
            CaseResult(id="job.status/sound", status="passed"),
            failed(LOST, "no signal"),
            failed("history.empty/old", "a row", status="known-failure", known_because="Always."),
            CaseResult(id="package.tools/sound", status="passed"),
            CaseResult(id="package.setup/elsewhere", status="not-applicable", message="No host."),
        ],
        **target,
    )


def matrix_of(reports, sources=()):
    return pages.render("matrix.html", matrix=Matrix.of(reports, [], sources), reports=reports)


def replay_of(scenario, moments):
    about = {"who": "a feature", "conclusion": "The conclusion.", "broken": scenario.clauses}
    return pages.render("replay.html", scenario=scenario, moments=moments, **about)


def visit(page, directory, content):
    """From a file, so that the page has an address."""
    (path := directory / "page.html").write_text(content, encoding="utf-8")
    page.goto(path.as_uri())
