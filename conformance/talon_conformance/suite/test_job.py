import signal

import pytest

from talon_conformance.suite.staging import clause, each, hide_identity
from talon_simulator.clock import MINUTE

WHO_LOOKS = each("restart", {"launcher": False, "next-agent": True})


@clause("job.status", promise="status-tool")
def test_agent_that_never_dispatched_lists_nothing(talon):
    """An agent that has never launched a job is asked for its status."""
    assert talon.jobs() == {}, "talon_status lists no job"


@clause("job.status", promise="status-tool")
@WHO_LOOKS
@each(
    "end, status",
    {
        "running": (lambda engine: None, "running"),
        "exit-0": (lambda engine: engine.finish(), "complete"),
        "exit-1": (lambda engine: engine.exit(1), "failed"),
        "exit-2": (lambda engine: engine.exit(2), "failed"),
        "engine-killed": (lambda engine: engine.kill(), "failed"),
    },
)
def test_state_and_log(talon, end, status, restart):
    """An engine prints to both streams, and runs on or ends in one of several ways."""
    job = talon.claim()
    job.engine.print("On stdout.\n")
    job.engine.print("On stderr.\n", stderr=True)
    end(job.engine)
    if restart:
        talon.boot()
    assert job.status == status, "the job's status follows what became of its engine"
    assert "On stdout.\nOn stderr." in job.log(), (
        "the job's log has the engine's stdout and stderr, in order"
    )


@clause("job.status", promise="identity-is-a-lock", harm="false-green")
@WHO_LOOKS
def test_job_killed_whole_is_neither_running_nor_complete(talon, restart):
    """A job's whole process group is killed, with or without a restart afterwards."""
    job = talon.claim()
    job.engine.kill_group(signal.SIGKILL)
    if restart:
        talon.boot()
    assert job.status in ("finished_unknown", "failed"), "the job has ended, and not as complete"


@clause("job.status", promise="log-tool")
def test_jobs_of_several_repositories_keep_their_own_logs(talon, world):
    """Claims in two repositories and a batch each print a line, and the second fails."""
    world.git.provision("other/kite")
    jobs = [talon.claim(7), talon.claim(7, "other/kite"), talon.batch()]
    for number, job in enumerate(jobs):
        job.engine.print(f"I am number {number}.\n")
    jobs[1].engine.exit(1)
    talon.boot()
    assert [job.status for job in jobs] == ["running", "failed", "running"], (
        "of the three jobs, only the second has failed"
    )
    assert [job.log().count("I am number") for job in jobs] == [1, 1, 1], (
        "each job's log has exactly one of the printed lines"
    )
    assert "I am number 1." in jobs[1].log(), "the second job's log has its own line"


@clause("job.status", promise="log-tool")
def test_log_gives_the_last_lines(talon):
    """An engine prints 500 lines, and the last three are asked for."""
    job = talon.claim()
    job.engine.print("".join(f"line {number}.\n" for number in range(1, 501)))
    log = job.log(lines=3)
    assert "line 498.\nline 499.\nline 500." in log, "the log has the last three lines"
    assert "line 497." not in log, "the log has no earlier line"


@clause("job.status", promise="log-tool")
def test_log_with_bytes_that_are_not_utf_8(talon):
    """An engine prints a line with bytes that are not UTF-8."""
    job = talon.claim()
    job.engine.print("before \udcff\udcfe after, und grüße\n")
    assert "after, und grüße" in job.log(), "the log has the valid text after those bytes"


@clause("job.status", promise="log-tool")
@each("job_id", {"unknown": "0" * 32, "path": "../../talon.toml"})
def test_log_of_an_unknown_job_is_an_error(talon, job_id):
    """`talon_job_log` is called with an unknown id, or with a path for an id."""
    talon.claim().log()
    assert talon.tool("talon_job_log", job_id=job_id).status == "error", (
        "talon_job_log reports an error"
    )


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
@WHO_LOOKS
@pytest.mark.parametrize(("code", "status"), [(0, "complete"), (3, "failed")])
def test_holder_keeps_the_job_running(talon, world, code, status, restart):
    """An engine exits while a child holds the job's lock, and the child exits later."""
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish(code=code)
    if restart:
        talon.boot()
    world.advance(3 * MINUTE)
    assert (job.status, job.poll(), job.wakes) == ("running", "pending", []), (
        "while the child lives, the job is running, its poll is pending, and there is no wake"
    )
    holder.exit(1 if code == 0 else 0)
    assert job.status == status, (
        "the job's final status follows the engine's exit code, not the child's"
    )


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
def test_exit_applies_after_the_last_of_two_holders(talon):
    """An engine completes while two children hold the job's lock, and they end in turn."""
    job = talon.claim()
    first, second = (job.engine.spawn_child(holds_identity=True) for _ in range(2))
    job.engine.finish()
    first.exit()
    assert job.status == "running", "the job is running while one child is left"
    second.kill()
    assert job.status == "complete", "the job is complete once both children are gone"


@clause("job.indeterminate", promise="indeterminate")
@pytest.mark.parametrize("engine", ["running", "exited"])
def test_missing_identity(talon, engine):
    """An agent restarts with a job's lock file missing, and the file comes back later."""
    job = talon.claim()
    talon.agent.crash()
    restore = hide_identity(talon)
    if engine == "exited":
        job.engine.finish()
    talon.boot()
    assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
        "without its lock file, the job is running and its liveness is indeterminate"
    )
    assert job.poll() == "pending", "without its lock file, the job's poll is pending"
    restore()
    assert job.status == ("running" if engine == "running" else "complete"), (
        "with the lock file back, the job's status follows its engine"
    )
    assert job.row.get("liveness") != "indeterminate", (
        "with the lock file back, the job's liveness is known"
    )


@clause("job.indeterminate", promise="indeterminate")
def test_locks_that_fail(talon):
    """File locks fail for a while, after a restart beside a running job."""
    job = talon.claim()
    talon.boot()
    with talon.agent.failing("locks_fail"):
        assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
            "while locks fail, the job is running and its liveness is indeterminate"
        )
    assert job.row.get("liveness") != "indeterminate", (
        "with locks working, the job's liveness is known"
    )


@clause("job.unobserved-descendant", promise="unobserved-descendant")
@WHO_LOOKS
def test_descendant_without_descriptors_does_not_count(talon, restart):
    """An engine completes, and leaves a descendant that does not hold the job's lock."""
    job = talon.claim()
    descendant = job.engine.spawn_child(holds_identity=False)
    assert job.status == "running", "the job is running while its engine lives"
    job.engine.finish()
    if restart:
        talon.boot()
    assert (job.status, descendant.alive) == ("complete", True), (
        "the job is complete, though the descendant is alive"
    )
