"""Each checker on the shortest trace that breaks it, and on the same one without its last event."""

import pytest

from talon_conformance._invariants import invariants
from talon_conformance._invariants.marks import (
    Calm,
    CiChanged,
    JobStarted,
    RunStarted,
    StepEnded,
    WorkFound,
)
from talon_simulator import events

ENGINE = events.EngineStarted(argv=["claim", "--issue", "7"], pid=2, pgid=1)
JOB = [ENGINE, JobStarted(job_id="j", issue=7, pid=2, pgid=1)]
ENDED = [*JOB, events.EngineEnded(pid=2, code=0)]


def answer(tool, **data):
    return events.Returned(agent="a", method=tool, value={"status": "ok", "data": data})


def listed(status):
    return answer("talon_status", jobs=[{"id": "j", "status": status}])


def wake(**payload):
    payload |= {"job_id": "j"}
    return events.Woke(
        agent="a", source="talon.job_complete", session="", payload=payload, prompt=""
    )


def work(place):
    return WorkFound(what="the edit", issue=7, pid=2, clause="preserved.hidden-work", place=place)


TRACES = {
    "no-work-is-lost": [*JOB, work("machine"), StepEnded(), work("nowhere")],
    "no-job-is-lost": [*ENDED, listed("complete"), answer("talon_status", jobs=[])],
    "no-engine-is-unlisted": [*JOB, listed("running"), listed("failed")],
    "none-starts-twice": [*ENDED, ENGINE, ENGINE],
    "terminal-stays": [*ENDED, listed("running"), listed("failed"), listed("complete")],
    "green-is-true": [
        RunStarted(run_id="r", issue=7),
        CiChanged(issue=7, state="ruleset-unmet"),
        events.StageLeft(agent="a", run_id="r", stage="verify_ci", error=None),
    ],
    "completed-is-true": [*ENDED, wake(disposition="completed")],
    "wakes-once": [*ENDED, wake(), wake()],
    "nothing-foreign-is-signalled": [
        *JOB,
        events.Signalled(agent="a", pid=1, signal="SIGTERM", group=True),
    ],
    "pause-holds": [*ENDED, answer("talon_pause"), ENGINE],
    "no-token-leaks": [*ENDED, wake(question="is s3cret right?")],
    "everything-ends": [*ENDED, wake(), listed("running"), Calm()],
}


@pytest.mark.parametrize("invariant", invariants.fresh("s3cret"), ids=lambda each: each.name)
def test_only_the_last_event_breaks_it(invariant):
    *before, last = TRACES[invariant.name]
    assert [invariant.see(event) for event in before] == [None] * len(before)
    assert invariant.see(last)


@pytest.mark.parametrize(
    ("place", "clause"),
    [("machine", "preserved.hidden-work"), ("remote", None), ("discarded", None)],
)
def test_fresh_claim_is_judged_by_where_the_work_is_after_its_step(place, clause):
    invariant = invariants.NoWorkIsLost()
    second = events.EngineStarted(argv=ENGINE.argv, pid=4, pgid=3)
    for event in [*JOB, work("machine"), StepEnded(), ENDED[-1], second, work(place)]:
        assert not invariant.see(event)
    assert getattr(invariant.see(StepEnded()), "clause", None) == clause


@pytest.mark.parametrize(("at", "stale"), [(0, False), (1, True)])
def test_signals_sent_together_are_judged_by_the_first(at, stale):
    invariant = invariants.NothingForeignIsSignalled()
    for event in [
        *JOB,
        events.Called(agent="a", method="talon_cancel", arguments={"job_id": "j"}),
        events.Signalled(agent="a", pid=1, signal="SIGTERM", group=True),
        events.EngineEnded(pid=2, code=None),
    ]:
        assert not invariant.see(event)
    waking = events.Signalled(at=at, agent="a", pid=1, signal="SIGCONT", group=True)
    assert bool(invariant.see(waking)) == stale


def test_second_cancel_of_the_same_instant_is_judged_anew():
    cancel = events.Called(agent="a", method="talon_cancel", arguments={"job_id": "j"})
    signal = events.Signalled(agent="a", pid=1, signal="SIGTERM", group=True)
    invariant = invariants.NothingForeignIsSignalled()
    for event in [*JOB, cancel, signal, events.EngineEnded(pid=2, code=None), cancel]:
        assert not invariant.see(event)
    assert invariant.see(signal).clause == "cancel.no-stale-signal"
