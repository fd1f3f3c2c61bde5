"""Made-up reports, for the generated pages and for tests of the report's formats."""

from talon_conformance import catalogue
from talon_conformance._report.model import CaseResult, ClauseResult, Failure, Report, Signature
from talon_conformance._selection import Selection, clause_of, digest_of
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity

PROMISE = next(iter(catalogue.PROMISES.values()))


def report_of(statuses, said="it broke", level="must", **fields):
    """A report whose cases, all of `job.status`, have these statuses by name."""
    timeline = [Moment(at=0, lane="story", kind="violation", label=said, detail=said)]
    failure = Failure(expected=said, observed=said, events=[said], timeline=timeline, rerun=said)
    failure.signature = Signature(fails="untrue", at="")
    cases = [
        CaseResult(id=f"job.status/{name}", status=status)
        if status == "passed"
        else CaseResult(id=f"job.status/{name}", status=status, message=said, failure=failure)
        for name, status in statuses.items()
    ]
    usual = {
        "kit": "1",
        "target": TargetIdentity(name="feature", version="1", digest="abc"),
        "host": "simulated",
        "seed": 0,
        "contract": "0.3.1",
        "strict": False,
        "selection": Selection(),
        "cases_digest": digest_of(case.id for case in cases),
        "clauses": [ClauseResult(id="job.status", profile="core", level=level, cases=cases)],
    }
    return Report(**usual | fields)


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
