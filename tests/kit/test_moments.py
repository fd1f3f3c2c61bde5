"""What a timeline and the last events say of time, of what is cut, and of who acted."""

import dataclasses

import pytest

from talon_conformance._invariants import story_events
from talon_conformance._invariants.checker import Checker
from talon_conformance._run import verdict
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_conformance._timeline.moments import moments_of
from talon_conformance._timeline.outage import outage_of
from talon_conformance._timeline.sentences import sentences
from talon_simulator import events
from talon_simulator.clock import HOUR, Clock, microseconds
from talon_simulator.trace import Trace

BOOTS, DIES = events.Booted(agent="Kite", pid=1), events.Crashed(agent="Kite")
STARTS = events.EngineStarted(argv=["claim", "--issue", "7"], pid=7, pgid=7, issue=7)
ENDS = events.EngineEnded(pid=7, code=0)
HANGS = events.SummaryPrinted(pid=7, status="completed", hangs=True)
FAULT, OTHER_FAULT = events.FaultFired(fault="disk_full"), events.FaultFired(fault="GitHub 500")
BROKEN = story_events.Violation(clause="", expected="order", observed="none")
CHAT = events.Logged(agent="Kite", level="INFO", text="Fine.")


@pytest.fixture
def hourly(tmp_path):
    """Makes a trace with one event an hour, from hour 0."""

    def make(*happenings):
        trace = Trace(clock := Clock(), tmp_path)
        for hour, event in enumerate(happenings):
            clock.us = microseconds(hour * HOUR)
            trace.record(type(event)(**vars(event)))
        return trace

    return make


def failure_in(trace, at):
    with pytest.raises(AssertionError) as raised:
        raise AssertionError("the engine is gone")
    return verdict.describe(raised.value, None, trace, at)


def test_failure_is_stamped_with_its_own_time(hourly):
    failure = failure_in(hourly(BOOTS, STARTS), at=3 * HOUR)
    assert (failure.timeline[-1].kind, failure.timeline[-1].at) == ("violation", 3 * HOUR)
    assert failure.events[-1] == "03:00:00  the check fails, 2 h later"


def test_broken_invariant_ends_the_timeline_of_a_case(hourly):
    trace = hourly(BOOTS, STARTS, dataclasses.replace(STARTS, pid=8, pgid=8), *[CHAT] * 99)
    (violation,) = Checker(trace, "token").new_violations()
    *_, cause, last = verdict.describe_violation(violation, trace).timeline
    assert (cause.lane, cause.starts_job) == ("job 2", True)
    assert (last.kind, last.at) == ("violation", 2 * HOUR)


def test_invariant_that_broke_during_a_long_step_is_told_at_that_time(world, tmp_path):
    steps = '{do="boot"}, {do="claim", issue=7}, {do="advance", by="5h"}'
    (path := tmp_path / "s.toml").write_text(f'format=1\ntitle=""\nclauses=[]\nstep=[{steps}]')
    leak = events.StageLeft(agent="Kite", run_id="", stage="", error=world.github.token)
    world.clock.after(HOUR, lambda: world.trace.record(leak))
    replay(file.read(path), world)
    *_, violation, end = (it for it in moments_of(world.trace) if it.lane == "story")
    assert (violation.kind, violation.at) == ("violation", HOUR)
    assert (end.label, end.at) == ("The story ends.", 5 * HOUR)


def test_cut_timeline_keeps_running_jobs_and_clues_and_shows_its_gaps(hourly):
    warning = events.Logged(agent="Kite", level="WARNING", text="Odd.")
    over = events.EngineStarted(argv=[], pid=8, pgid=8), events.EngineEnded(pid=8, code=0)
    failure = failure_in(hourly(BOOTS, STARTS, *over, FAULT, warning, *[CHAT] * 99), 104 * HOUR)
    assert [it.number for it in failure.timeline] == [2, 5, 6, *range(46, 107)]
    assert "fault: disk_full" in failure.events[0]
    assert "starts" not in "".join(failure.events)


@pytest.mark.parametrize(
    ("story", "hours"),
    [
        ([BOOTS, STARTS, HANGS, DIES, BOOTS, FAULT, BROKEN], (2, 6)),
        ([BOOTS, STARTS, HANGS, ENDS, BROKEN, BROKEN], (4, 5)),
        ([BOOTS, DIES, FAULT, BROKEN], (1, 3)),
        ([BOOTS, DIES, story_events.RegistryDamaged(agent="Kite"), BOOTS, BROKEN], (2, 4)),
        ([BOOTS, OTHER_FAULT, FAULT, FAULT, BROKEN], (2, 4)),
    ],
)
def test_outage_starts_with_the_fault_that_still_holds(hourly, story, hours):
    outage = outage_of(moments_of(hourly(*story)))
    assert (outage.start.at / HOUR, outage.end.at / HOUR) == hours


def test_last_events_name_the_agent_only_if_there_are_several(hourly):
    names = [f"agent-{n}" for n in range(4)]
    boots = [events.Booted(agent=name, pid=1) for name in names]
    signal = events.Signalled(agent=names[1], pid=7, signal="SIGTERM", group=True)
    told = sentences(moments_of(hourly(*boots, STARTS, signal)))
    assert [line.split()[2] for line in told[:4]] == [f"({name}):" for name in names]
    assert told[-1].endswith("job 1: gets SIGTERM from agent-1")
    assert "Kite" not in sentences(moments_of(hourly(BOOTS, CHAT)))[-1]
    assert "feature (Kite)" in sentences(moments_of(hourly(*boots, BOOTS, CHAT), last=1))[-1]
