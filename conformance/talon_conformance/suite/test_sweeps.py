"""A crash, or a full disk, at each point of an operation in turn. See `host.faults` for points."""

import itertools
import tomllib

import pytest

from talon_conformance.suite.staging import clause, each, finished_job, twin_of
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, LIVE, REPO, Job
from talon_simulator import calls
from talon_simulator.agent import Result
from talon_simulator.errors import TargetFault

FAULTS = pytest.mark.parametrize("fault", ["crash", "disk_full"])
MAX_POINTS = 200


def points(talon, fault):
    """Yields each point with a way to run a call into the fault there, until none is left.

    That gives the call's answer, or None if the agent died first; then the agent is restarted.
    """
    for point in itertools.count(1):
        fired_here = []

        def attempt(start, point=point, fired_here=fired_here):
            with talon.agent.armed(fault, at=point) as fired:
                call = start()
                talon.world.advance(
                    LAUNCH_BUDGET_S, until=lambda: call.reply or not talon.agent.running
                )
            fired_here.append(fired())
            talon.world.advance(LAUNCH_BUDGET_S)
            talon.boot()
            return call.reply and call.reply.get("value")

        yield point, attempt
        if not fired_here[0]:
            assert point > 1, "the operation stores nothing"
            return
        if point == MAX_POINTS:
            raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on")


@clause("supervision.crash-in-dispatch")
@FAULTS
@pytest.mark.parametrize("earlier", [False, True], ids=["first-job", "after-another"])
def test_claim(talon, world, fault, earlier):
    kept = {finished_job(talon, 1000).id} if earlier else set()
    for point, attempt in points(talon, fault):
        before = len(world.engine.runs)
        answer = attempt(lambda: talon.agent.start_tool("talon_claim", repo=REPO, issue=point))  # noqa: B023
        started, jobs = world.engine.runs[before:], talon.jobs()
        live = [job_id for job_id, row in jobs.items() if row.get("status") in LIVE]
        assert kept <= jobs.keys(), f"an earlier job is lost at point {point}"
        if answer and Result.of(answer).status == "ok":
            assert (point, len(started), live) == (point, 1, [Result.of(answer).data.get("job_id")])
        assert len(started) <= min(1, len(live)), (
            f"an engine is doubled or unlisted at point {point}"
        )
        for engine in started:
            Job(talon, live[-1], engine).cancel()
            assert not engine.alive, f"the engine cannot be cancelled at point {point}"
            kept.add(live[-1])


@clause("supervision.terminal-is-durable")
@FAULTS
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_cancel(talon, fault, stubborn):
    for point, attempt in points(talon, fault):
        job = talon.claim(point)
        if stubborn:
            job.engine.ignore_sigterm()
        answer = attempt(lambda: talon.agent.start_tool("talon_cancel", job_id=job.id))  # noqa: B023
        if answer and Result.of(answer).status == "ok":
            assert (point, job.status, job.engine.alive) == (point, "cancelled", False)
        job.cancel()
        ended = job.status
        assert (point, job.engine.alive, ended in ("running", "complete")) == (point, False, False)
        talon.boot()
        assert (point, job.status) == (point, ended)


@clause("supervision.terminal-is-durable")
@FAULTS
@each(
    "ending, status",
    {"complete": (("completed", 0), "complete"), "failed": (("failed", 1), "failed")},
)
def test_end_of_a_job(talon, fault, ending, status):
    jobs = []
    for point, attempt in points(talon, fault):
        jobs.append(job := talon.claim(point))
        job.engine.finish(ending[0], code=ending[1])
        attempt(lambda: talon.agent.begin(calls.Poll(job.id)))
        assert (point, job.status) == (point, status)
    assert [job.disposition() for job in jobs] == [ending[0]] * len(jobs)
    assert [len(job.wakes) for job in jobs] == [1] * len(jobs)


@clause("supervision.terminal-is-durable")
@pytest.mark.parametrize("disk", ["free", "full"])
@pytest.mark.parametrize("ending", ["exited", "killed"])
def test_what_was_reported_needs_no_other_file(talon, disk, ending):
    job = talon.claim()
    job.engine.finish() if ending == "exited" else job.engine.kill_group()
    if disk == "full":
        with talon.agent.failing("writes_fail"):
            reported = job.status
    else:
        reported = job.status
        assert reported != "running"
    talon.agent.crash()
    if disk == "free":
        for path in talon.agent.state_files():
            if path.suffix == ".exit":
                path.unlink()
    talon.boot()
    assert reported in ("running", job.status)


@clause("config.update", promise="config-update")
@FAULTS
def test_update_is_whole_or_absent(talon, world, fault):
    for point, attempt in points(talon, fault):
        before = world.settings.read()
        answer = attempt(lambda: talon.agent.start_tool("talon_set_config", max_turns=point))  # noqa: B023
        try:
            after = tomllib.loads(world.settings.path.read_text())
        except tomllib.TOMLDecodeError as error:
            raise TargetFault(f"a readable file at point {point}", str(error)) from None
        applied = after.get("talon", {}).get("preference", {}).get("max_turns") == point
        assert applied or after == before, f"the file is neither old nor new at point {point}"
        assert after["talon"]["runtime"] == before["talon"]["runtime"]
        assert applied or not (answer and Result.of(answer).status == "ok"), (
            f"lost at point {point}"
        )


@clause("state.two-agents")
@pytest.mark.parametrize("rival", ["claim", "same-issue", "cancel"])
def test_other_agent_acts_at_each_point_of_a_claim(talon, world, rival):
    twin = twin_of(talon)
    for point in range(1, MAX_POINTS):
        victim, before = talon.claim(1000 + point), len(world.engine.runs)
        theirs = {
            "claim": ("talon_claim", {"repo": REPO, "issue": 2000 + point}),
            "same-issue": ("talon_claim", {"repo": REPO, "issue": point}),
            "cancel": ("talon_cancel", {"job_id": victim.id}),
        }[rival]
        twin.boot()
        with talon.agent.armed("stall", at=point) as fired:
            calls = [talon.agent.start_tool("talon_claim", repo=REPO, issue=point)]
            calls.append(twin.agent.start_tool(theirs[0], **theirs[1]))
            world.advance(LAUNCH_BUDGET_S)
        acknowledged = {talon.agent.result(call).data.get("job_id") for call in calls} - {None}
        assert acknowledged <= talon.boot().jobs().keys(), f"a job is lost at point {point}"
        assert (point, len(world.engine.runs) - before) == (point, 2 if rival == "claim" else 1)
        assert (point, victim.status) == (point, "cancelled" if rival == "cancel" else "running")
        for engine in world.engine.runs[before - 1 :]:
            engine.exit()
        if not fired():
            assert point > 1, "a claim stores nothing"
            return
