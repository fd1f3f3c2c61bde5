"""A crash or a failing disk at each step of an operation, and an engine that cannot start."""

import resource
import sys

import pytest

from talon_conformance.suite._shared.pushes import start_poll
from talon_conformance.suite._shared.sweeps import FAULTS, points, sweep
from talon_conformance.suite.staging import clause, each, finished_job, log_of
from talon_conformance.vocabulary import LAUNCH_BUDGET_S, LIVE, REPO, Job
from talon_simulator import calls
from talon_simulator.agent import Result
from talon_simulator.errors import NotApplicable

SYNC_FAULTS = each("fault", {"once": "sync_fails", "from-then-on": "syncs_fail"})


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


@clause("supervision.terminal-is-durable")
@pytest.mark.parametrize("exits", ["just-before", "in-the-grace"])
def test_cancel_against_exit(talon, exits):
    """An engine completes just before its job is cancelled, or within the grace period."""
    job = talon.claim()
    job.engine.ignore_sigterm()
    if exits == "just-before":
        job.engine.finish()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    job.engine.finish()
    said = talon.agent.result(cancelling).data.get("status")
    assert said in (("complete",) if exits == "just-before" else ("complete", "cancelled")), (
        "the job's status in the cancel's result fits when the engine exited"
    )
    talon.boot()
    assert (job.status, job.wake().payload.get("status")) == (said, said), (
        "after a restart, talon_status and the wake have the status that the cancel gave"
    )


@clause("supervision.terminal-is-durable")
def test_poll_during_a_cancel(talon):
    """A job is polled while its cancel waits on a child that ignores SIGTERM."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True).ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert talon.agent.finish(start_poll(job))["data"].get("status") in ("running", "cancelled"), (
        "the poll gives the job's status as running or cancelled"
    )
    assert (talon.agent.result(cancelling).status, job.status) == ("ok", "cancelled"), (
        "the cancel is ok, and the job is cancelled"
    )


def each_sync(talon, fault):
    """An attempt gives its call's answer. A feature that never calls `fsync` meets no fault."""

    def attempt(armed, call):
        with armed():
            answer = call()
            talon.world.advance(LAUNCH_BUDGET_S)
        return answer

    return sweep(talon, fault, attempt, must_fire=False)


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_claim_leaves_no_job_or_a_real_one(talon, world, fault):
    """Each `fsync` of a claim fails in turn."""
    for point, attempt in each_sync(talon, fault):
        before = len(world.engine.runs)
        result = attempt(lambda: talon.try_claim(point))  # noqa: B023
        started = world.engine.runs[before:]
        live = [job_id for job_id, row in talon.jobs().items() if row.get("status") in LIVE]
        assert (point, len(live)) == (point, len(started)), (
            f"after fsync {point} failed, as many jobs are live as engines started"
        )
        assert (point, result.status == "ok") == (point, bool(started)), (
            f"after fsync {point} failed, the claim is ok exactly if an engine started"
        )
        for job_id, engine in zip(live, started, strict=True):
            assert (Job(talon, job_id, engine).cancel().status, engine.alive) == ("ok", False), (
                f"the job that started although fsync {point} failed can be cancelled"
            )


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_end_of_a_job_is_told_once(talon, fault):
    """Each `fsync` of the poll that sees a job end fails in turn, and the agent then restarts."""
    for point, attempt in each_sync(talon, fault):
        job = talon.claim(point)
        job.engine.finish()
        attempt(job.poll)
        talon.boot()
        assert (point, job.disposition(), len(job.wakes)) == (point, "completed", 1), (
            f"after fsync {point} failed, the job has one wake, which says completed"
        )


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_cancel_can_be_completed(talon, fault):
    """Each `fsync` of a cancel fails in turn, and the cancel is then repeated."""
    for point, attempt in each_sync(talon, fault):
        job = talon.claim(point)
        attempt(job.cancel)
        assert (point, job.cancel().status, job.status, job.engine.alive) == (
            point,
            "ok",
            "cancelled",
            False,
        ), f"after fsync {point} failed, a second cancel is ok, and the job is cancelled and dead"


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_pause_says_what_it_did(talon, fault):
    """Each `fsync` of `talon_pause` fails in turn."""
    for point, attempt in each_sync(talon, fault):
        result = attempt(lambda: talon.tool("talon_pause"))
        is_paused = talon.try_claim(point).status != "ok"
        assert (point, result.status != "error") == (point, is_paused), (
            f"after fsync {point} failed, dispatch is paused unless talon_pause gave an error"
        )
        talon.tool("talon_resume")


@clause("supervision.failed-sync")
@SYNC_FAULTS
def test_change_of_preference_says_what_it_did(talon, world, fault):
    """Each `fsync` of `talon_set_config` fails in turn."""
    for point, attempt in each_sync(talon, fault):
        result = attempt(lambda: talon.tool("talon_set_config", max_turns=point))  # noqa: B023
        stored = world.settings.read()["talon"].get("preference", {}).get("max_turns")
        assert (point, result.status != "error") == (point, stored == point), (
            f"after fsync {point} failed, the file has the value unless the tool gave an error"
        )


@clause("supervision.honest-launch")
@each(
    "spoil",
    {
        "missing": lambda engine: engine.unlink(),
        "not-executable": lambda engine: engine.chmod(0o644),
        "a-directory": lambda engine: engine.unlink() or engine.mkdir(),
        "interpreter-gone": lambda engine: engine.write_text("#!/no/such/python\n"),
    },
)
def test_engine_that_cannot_start(talon, world, spoil):
    """One job completes, and the engine is then made unable to start, in one of several ways."""
    finished_job(talon, 8)
    spoil(world.engine.executable)
    with talon.launching_nothing():
        assert talon.try_claim().status in ("error", "ok"), (
            "the claim gives a result, ok or an error"
        )
    assert sorted({job.get("status") for job in talon.jobs().values()}) in (
        ["complete"],
        ["complete", "failed"],
        ["complete", "finished_unknown"],
    ), "the statuses listed are the first job's and at most a failure"


@clause("supervision.log-failure")
def test_engine_cannot_write_its_log(talon):
    """An engine dies on a write to its log, because its file size limit is zero."""
    if sys.platform != "linux":
        raise NotApplicable("prlimit is Linux's")
    job = talon.claim()
    resource.prlimit(job.engine.pid, resource.RLIMIT_FSIZE, (0, 0))
    job.engine.print("No room for this.\n")
    assert (job.engine.alive, job.disposition()) == (False, "unknown"), (
        "the engine is not alive, and the wake's disposition is unknown"
    )
    assert talon.claim(8).status == "running", "a later claim's job is running"


@clause("supervision.log-failure")
@each(
    "spoil",
    {
        "deleted": lambda log: None,
        "a-directory": lambda log: log.mkdir(),
        "link-to-nowhere": lambda log: log.symlink_to("nowhere"),
    },
)
def test_log_is_gone_from_under_a_job(talon, spoil):
    """One of two running jobs has its log deleted or replaced, and both complete."""
    job, other = talon.claim(7), talon.claim(8)
    log = log_of(job)
    log.unlink()
    spoil(log)
    for tool in ("talon_progress", "talon_job_log"):
        assert talon.tool(tool, job_id=job.id).status != "raised", (
            f"{tool} gives a result and does not raise"
        )
    for each_job in (job, other):
        each_job.engine.finish()
    assert (job.disposition(), other.disposition()) == ("unknown", "completed"), (
        "the dispositions are unknown for the job without a log, and completed for the other"
    )
