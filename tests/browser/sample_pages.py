"""Reports and pages for the browser tests, made without running the suite."""

from support import report_of
from talon_conformance import catalogue
from talon_conformance._report import pages
from talon_conformance._report.matrix import Matrix
from talon_conformance._report.model import CaseResult, ClauseResult, Failure, Signature
from talon_conformance._selection import clause_of
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity

PROMISE = next(iter(catalogue.PROMISES.values()))
SLOW, LOST = "job.status/slow[a b-ü%]", "cancel.escalation/lost"


def failed(case_id, observed, **fields):
    timeline = [
        Moment(at=0, lane="job 1", kind="event", label="starts: claim", number=1),
        Moment(at=9, lane="feature", kind="event", label=f"WARNING: {observed}", number=40),
        Moment(at=9e5, lane="story", kind="violation", label=observed, number=41),
    ]
    failure = Failure(
        expected="order",
        observed=observed,
        rerun=f"talon-conformance run --case {case_id}",
        log=[observed],
        timeline=timeline,
        signature=Signature(fails=observed, at=""),
    )
    usual = {"status": "failed", "message": f"observed {observed}", "promise": PROMISE.id}
    return CaseResult(id=case_id, failure=failure, **usual | fields)


def report_with(cases, name="feature", version="1"):
    clauses = [
        ClauseResult(id=it.id, profile=it.profile, level=it.level, cases=own)
        for it in catalogue.CLAUSES.values()
        if (own := [case for case in cases if clause_of(case.id) == it.id])
    ]
    return report_of(
        {}, clauses=clauses, target=TargetIdentity(name=name, version=version, digest="")
    )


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
