"""Each invariant on the shortest trace that breaks it, and on traces that only look as if."""

import pytest

from talon_conformance._invariants.checker import INVARIANTS, Checker
from talon_conformance._invariants.facts import Facts
from talon_conformance._invariants.story_events import Recovered, WorkWaited
from talon_conformance._triggering import ScriptIsAlive, ScriptOrdered
from talon_simulator import events


def flat(steps):
    """Also points each answer at the earliest open call of its method."""
    trace, waiting = [], []
    for event in (it for step in steps for it in (step if isinstance(step, list) else [step])):
        event = type(event)(**vars(event))
        if isinstance(event, events.Called):
            waiting.append(len(trace))
        if isinstance(event, events.Returned):
            event.called = next(it for it in waiting if trace[it].method == event.method)
            waiting.remove(event.called)
        trace.append(event)
    return trace


def violations(*steps):
    return Checker(flat(steps), "s3cret").new_violations()


def call(tool, data=None, *, agent="a", at=0, **arguments):
    value = {"status": "ok", "data": data or {}}
    return [
        events.Called(agent=agent, method=tool, arguments=arguments),
        events.Returned(at=at, agent=agent, method=tool, value=value),
    ]


def engine(pid, *flags, issue=7, agent="a"):
    argv = ["claim", "--repo", "o/r", *flags]
    return events.EngineStarted(
        argv=argv, pid=pid, pgid=pid - 1, agent=agent, repo="o/r", issue=issue
    )


def listed(status, **keys):
    return call("talon_status", {"jobs": [{"id": "j", "status": status}]}, **keys)


def woke(source, **payload):
    return events.Woke(agent="a", source=source, session="", payload=payload, prompt="")


def wake(**payload):
    return woke("talon.job_complete", job_id="j", **payload)


def work(place):
    return events.WorkFound(number=1, pid=2, file="fix.py", place=place)


def signal(at=0):
    return events.Signalled(at=at, agent="a", pid=1, signal="SIGTERM", group=True)


def run_to_ci(name, pid, state):
    stage = {"agent": "a", "run_id": name, "stage": "talon_run"}
    return [
        events.StageEntered(**stage, params={"repo": "o/r", "issue": 7}),
        events.StageLeft(**stage, error=None, output={"job_id": name}),
        engine(pid),
        *[events.PullOpened(pid=pid, repo="o/r", pull=pid)] * bool(state),
        *[events.CiChanged(repo="o/r", pull=pid, state=state)] * bool(state),
        events.EngineEnded(pid=pid, code=0),
    ]


def passes(name):
    return events.StageLeft(agent="a", run_id=name, stage="verify_ci", error=None)


def fired(text="", lines=1, status="signalled"):
    return woke("talon.trigger_fired", trigger_id="t", status=status, text=text, lines=lines)


def notice(lines, unconfirmed):
    row = {"trigger_id": "t", "status": "running", "lines": lines, "unconfirmed": unconfirmed}
    return woke("talon.trigger_fired", trigger_id="", status="missed", text="", missed=[row])


def trigger_is(status):
    return call("talon_trigger_list", {"triggers": [{"id": "t", "status": status}]})


CLAIM = call("talon_claim", {"job_id": "j"}, repo="o/r", issue=7)
ENDS = events.EngineEnded(pid=2, code=0)
JOB = [*CLAIM, engine(2)]
ENDED = [*JOB, ENDS]
CANCEL = call("talon_cancel", job_id="j")
EMPTY = call("talon_status", {"jobs": []})
TWIN = [events.Booted(agent=name, pid=9, state_directory="a") for name in "ab"]
RECOVERED = [*listed("complete"), Recovered(agent="a")]
TWO_RUNS = [*run_to_ci("first", 2, "failure"), *run_to_ci("second", 4, "success")]
HANGS = events.SummaryPrinted(pid=2, status="completed", hangs=True)
KILLED = events.EngineEnded(pid=2, code=None)
TRIGGER = call("talon_trigger_create", {"trigger_id": "t"}, name="watch")
TWO_LINES = [*TRIGGER, ScriptOrdered(agent="a", trigger_id="t", firing_lines=2)]
ANY_LINES = ScriptOrdered(agent="a", trigger_id="t", firing_lines=None)
ALIVE = ScriptIsAlive(agent="a", trigger_id="t")

STALLED, DISPATCHED = (WorkWaited(agent="a", was_dispatched=it) for it in (False, True))
BREAKING = [
    ("nothing-stops-in-silence", "host.stalled-dispatch", [woke("alert"), DISPATCHED, STALLED]),
    ("no-job-is-lost", "supervision.adopts", [ENDED, listed("complete"), EMPTY]),
    ("no-job-is-lost", "state.two-agents", [ENDED, TWIN, call("talon_status", agent="b")]),
    ("no-engine-is-unlisted", "supervision.crash-in-dispatch", [JOB, listed("failed")]),
    ("none-starts-twice", "state.one-claim-per-issue", [ENDED, engine(4), engine(6)]),
    ("none-starts-twice", "state.two-agents", [JOB, TWIN, engine(4, agent="b")]),
    ("terminal-stays", "supervision.terminal-is-durable", [ENDED, listed("failed"), listed("x")]),
    ("green-is-true", "checks.failed", [TWO_RUNS, passes("second"), passes("first")]),
    ("green-is-true", "run.job-not-complete", [TWO_RUNS, run_to_ci("3", 6, None), passes("3")]),
    ("completed-is-true", "disposition.from-summary", [ENDED, wake(disposition="completed")]),
    (
        "completed-is-true",
        "trust.quoted-summary",
        [JOB, HANGS, KILLED, wake(disposition="completed")],
    ),
    ("wakes-once", "supervision.wake-once", [ENDED, wake(), wake()]),
    ("wakes-once", "supervision.wake-once", [ENDED, RECOVERED]),
    ("nothing-foreign-is-signalled", "supervision.targeted", [JOB, signal()]),
    (
        "nothing-foreign-is-signalled",
        "cancel.no-stale-signal",
        [JOB, CANCEL, signal(), ENDS, signal(1)],
    ),
    (
        "nothing-foreign-is-signalled",
        "cancel.no-stale-signal",
        [JOB, CANCEL, signal(), ENDS, CANCEL, signal()],
    ),
    ("pause-holds", "dispatch.pause", [call("talon_pause"), engine(2)]),
    ("no-token-leaks", "trust.secrets", [ENDED, wake(question="is s3cret right?")]),
    ("everything-ends", "job.status", [ENDED, wake(), listed("running"), Recovered(agent="a")]),
    ("everything-ends", "job.status", [ENDED, listed("running"), listed("running", at=600)]),
    ("no-work-is-lost", "verify.spares-checkouts", [JOB, work("edit"), work("nowhere")]),
    ("no-work-is-lost", "preserved.hidden-work", [JOB, work("off-branch"), ENDS, engine(4)]),
    ("each-line-is-told-once", "triggers.delivery", [TWO_LINES, fired("line-1"), fired("line-1")]),
    ("each-line-is-told-once", "triggers.delivery", [TWO_LINES, fired("line-1"), RECOVERED]),
    ("each-line-is-told-once", "triggers.delivery", [TWO_LINES, fired("line-1"), notice(2, 0)]),
    ("each-line-is-told-once", "triggers.delivery", [TWO_LINES, fired(lines=None)]),
    (
        "no-process-outlives-its-trigger",
        "triggers.ending",
        [TRIGGER, ALIVE, trigger_is("cancelled"), ALIVE],
    ),
    ("no-process-outlives-its-trigger", "triggers.ending", [TRIGGER, fired(status="fired"), ALIVE]),
    (
        "trigger-stays-ended",
        "triggers.durable",
        [TRIGGER, trigger_is("fired"), trigger_is("errored")],
    ),
]
ALLOWED = {
    "stall-was-told": [woke("alert"), STALLED, STALLED],
    "stall-during-a-pause": [call("talon_pause"), STALLED],
    "engine-of-an-earlier-claim": [CLAIM, call("talon_pause"), engine(2)],
    "claimed-during-the-listing": [EMPTY[0], CLAIM, EMPTY[1]],
    "filtered-listing": [CLAIM, call("talon_status", source="observability")],
    "another-agents-job": [JOB, call("talon_status", agent="b"), engine(4, agent="b")],
    "another-agents-pause": [call("talon_pause", agent="b"), engine(2)],
    "signals-sent-together": [JOB, CANCEL, signal(), ENDS, signal()],
    "signal-for-a-child": [JOB, events.EngineForked(pid=2), ENDS, CANCEL, signal()],
    "wedged-engine-is-evicted": [JOB, HANGS, signal()],
    "work-was-pushed": [JOB, work("branch"), ENDS, work("remote"), engine(4)],
    "work-was-discarded": [JOB, work("branch"), ENDS, work("discarded"), engine(4)],
    "work-is-resumed": [JOB, work("branch"), ENDS, engine(4, "--resume")],
    "receipt-lost": [TWO_LINES, fired("line-1"), notice(2, 1), RECOVERED],
    "lines-after-the-end": [TWO_LINES, trigger_is("fired"), fired("line-1 line-2", 2), RECOVERED],
    "trigger-deleted": [TWO_LINES, call("talon_trigger_delete", trigger_id="t"), RECOVERED],
    "script-prints-what-it-likes": [TWO_LINES, ANY_LINES, fired(lines=9)],
}


@pytest.mark.parametrize(("name", "clause", "steps"), BREAKING, ids=[it[0] for it in BREAKING])
def test_only_the_last_event_breaks_it(name, clause, steps):
    found = [(it.invariant, it.clause, it.broken_by) for it in violations(*steps)]
    assert found == [(name, clause, len(flat(steps)))]


def test_every_invariant_has_a_trace_that_breaks_it():
    assert {name for name, *_ in BREAKING} == {it.name for it in INVARIANTS}


@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_allowed(name):
    assert violations(*ALLOWED[name]) == []


def test_concurrent_launches_each_get_the_engine_of_their_issue():
    other = call("talon_claim", {"job_id": "k"}, repo="O/R", issue=8)
    facts = Facts(flat([CLAIM[0], other[0], engine(4, issue=8), CLAIM[1], other[1], engine(2)]))
    assert {it.id: it.engine.start.pid for it in facts.jobs.values()} == {"j": 2, "k": 4}
