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
            assert point > 1, "the operation takes at least one step that stores something"
            return
        if point == MAX_POINTS:
            raise TargetFault(f"an operation of under {MAX_POINTS} steps", "it went on")


@clause("supervision.crash-in-dispatch")
@FAULTS
@pytest.mark.parametrize("earlier", [False, True], ids=["first-job", "after-another"])
def test_claim(talon, world, fault, earlier):
    """A claim meets a crash or a full disk at each of its steps in turn."""
    kept = {finished_job(talon, 1000).id} if earlier else set()
    for point, attempt in points(talon, fault):
        before = len(world.engine.runs)
        answer = attempt(lambda: talon.agent.start_tool("talon_claim", repo=REPO, issue=point))  # noqa: B023
        started, jobs = world.engine.runs[before:], talon.jobs()
        live = [job_id for job_id, row in jobs.items() if row.get("status") in LIVE]
        assert kept <= jobs.keys(), (
            f"every earlier job's id is still listed after a fault at point {point}"
        )
        if answer and Result.of(answer).status == "ok":
            assert (point, len(started), live) == (
                point,
                1,
                [Result.of(answer).data.get("job_id")],
            ), f"an ok claim at point {point} has one engine, and its id is the one live job"
        assert len(started) <= min(1, len(live)), (
            f"at point {point}, the engines started are at most one, and listed as live"
        )
        for engine in started:
            Job(talon, live[-1], engine).cancel()
            assert not engine.alive, (
                f"the engine started at point {point} is not alive after a cancel"
            )
            kept.add(live[-1])


@clause("supervision.terminal-is-durable")
@FAULTS
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_cancel(talon, fault, stubborn):
    """A cancel meets a crash or a full disk at each of its steps in turn."""
    for point, attempt in points(talon, fault):
        job = talon.claim(point)
        if stubborn:
            job.engine.ignore_sigterm()
        answer = attempt(lambda: talon.agent.start_tool("talon_cancel", job_id=job.id))  # noqa: B023
        if answer and Result.of(answer).status == "ok":
            assert (point, job.status, job.engine.alive) == (point, "cancelled", False), (
                f"after an ok cancel at point {point}, the job is cancelled, its engine dead"
            )
        job.cancel()
        ended = job.status
        assert (point, job.engine.alive, ended in ("running", "complete")) == (
            point,
            False,
            False,
        ), f"at point {point}, after a retry the engine is dead, the job not running or complete"
        talon.boot()
        assert (point, job.status) == (point, ended), (
            f"at point {point}, the job's final status is the same after a restart"
        )


@clause("supervision.terminal-is-durable")
@FAULTS
@each(
    "ending, status",
    {"complete": (("completed", 0), "complete"), "failed": (("failed", 1), "failed")},
)
def test_end_of_a_job(talon, fault, ending, status):
    """The poll that sees a job end meets a crash or a full disk at each of its steps in turn."""
    jobs = []
    for point, attempt in points(talon, fault):
        jobs.append(job := talon.claim(point))
        job.engine.finish(ending[0], code=ending[1])
        attempt(lambda: talon.agent.begin(calls.Poll(job.id)))
        assert (point, job.status) == (point, status), (
            f"after a fault at point {point}, the job's status follows its exit code"
        )
    assert [job.disposition() for job in jobs] == [ending[0]] * len(jobs), (
        "each job's wake has the disposition of its summary"
    )
    assert [len(job.wakes) for job in jobs] == [1] * len(jobs), "each job has exactly one wake"


@clause("supervision.terminal-is-durable")
@pytest.mark.parametrize("disk", ["free", "full"])
@pytest.mark.parametrize("ending", ["exited", "killed"])
def test_what_was_reported_needs_no_other_file(talon, disk, ending):
    """A job's end is listed, with or without a full disk, and the agent then crashes."""
    job = talon.claim()
    job.engine.finish() if ending == "exited" else job.engine.kill_group()
    if disk == "full":
        with talon.agent.failing("writes_fail"):
            reported = job.status
    else:
        reported = job.status
        assert reported != "running", (
            "with room on the disk, the ended job is not listed as running"
        )
    talon.agent.crash()
    if disk == "free":
        for path in talon.agent.state_files():
            if path.suffix == ".exit":
                path.unlink()
    talon.boot()
    assert reported in ("running", job.status), (
        "an end that was listed before the crash is the job's status after it"
    )


@clause("config.update", promise="config-update")
@FAULTS
def test_update_is_whole_or_absent(talon, world, fault):
    """`talon_set_config` meets a crash or a full disk at each of its steps in turn."""
    for point, attempt in points(talon, fault):
        before = world.settings.read()
        answer = attempt(lambda: talon.agent.start_tool("talon_set_config", max_turns=point))  # noqa: B023
        try:
            after = tomllib.loads(world.settings.path.read_text())
        except tomllib.TOMLDecodeError as error:
            raise TargetFault(f"a readable file at point {point}", str(error)) from None
        applied = after.get("talon", {}).get("preference", {}).get("max_turns") == point
        assert applied or after == before, (
            f"the file is updated or unchanged after a fault at point {point}"
        )
        assert after["talon"]["runtime"] == before["talon"]["runtime"], (
            f"the file's [talon.runtime] is unchanged after a fault at point {point}"
        )
        assert applied or not (answer and Result.of(answer).status == "ok"), (
            f"an update that was reported ok at point {point} is in the file"
        )


@clause("state.two-agents")
@pytest.mark.parametrize("rival", ["claim", "same-issue", "cancel"])
def test_other_agent_acts_at_each_point_of_a_claim(talon, world, rival):
    """A claim stalls at each of its steps in turn, while a second agent on the same state acts."""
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
        assert acknowledged <= talon.boot().jobs().keys(), (
            f"every job id that was given out at point {point} is listed after a restart"
        )
        assert (point, len(world.engine.runs) - before) == (point, 2 if rival == "claim" else 1), (
            f"at point {point}, one engine starts for each issue that is claimed"
        )
        assert (point, victim.status) == (point, "cancelled" if rival == "cancel" else "running"), (
            f"at point {point}, an earlier job is running unless the other agent cancelled it"
        )
        for engine in world.engine.runs[before - 1 :]:
            engine.exit()
        if not fired():
            assert point > 1, "a claim takes at least one step that stores something"
            return
