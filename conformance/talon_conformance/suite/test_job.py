import signal

import pytest

from talon_conformance.suite.staging import clause, each, hide_identity
from talon_simulator.clock import MINUTE

WHO_LOOKS = each("restart", {"launcher": False, "next-agent": True})


@clause("job.status", promise="status-tool")
def test_agent_that_never_dispatched_lists_nothing(talon):
    assert talon.jobs() == {}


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
    job = talon.claim()
    job.engine.print("On stdout.\n")
    job.engine.print("On stderr.\n", stderr=True)
    end(job.engine)
    if restart:
        talon.boot()
    assert job.status == status
    assert "On stdout.\nOn stderr." in job.log()


@clause("job.status", promise="identity-is-a-lock")
@WHO_LOOKS
def test_job_killed_whole_is_neither_running_nor_complete(talon, restart):
    job = talon.claim()
    job.engine.kill_group(signal.SIGKILL)
    if restart:
        talon.boot()
    assert job.status in ("finished_unknown", "failed")


@clause("job.status", promise="log-tool")
def test_jobs_of_several_repositories_keep_their_own_logs(talon, world):
    world.git.provision("other/kite")
    jobs = [talon.claim(7), talon.claim(7, "other/kite"), talon.batch()]
    for number, job in enumerate(jobs):
        job.engine.print(f"I am number {number}.\n")
    jobs[1].engine.exit(1)
    talon.boot()
    assert [job.status for job in jobs] == ["running", "failed", "running"]
    assert [job.log().count("I am number") for job in jobs] == [1, 1, 1]
    assert "I am number 1." in jobs[1].log()


@clause("job.status", promise="log-tool")
def test_log_gives_the_last_lines(talon):
    job = talon.claim()
    job.engine.print("".join(f"line {number}.\n" for number in range(1, 501)))
    log = job.log(lines=3)
    assert "line 498.\nline 499.\nline 500." in log
    assert "line 497." not in log


@clause("job.status", promise="log-tool")
def test_log_with_bytes_that_are_not_utf_8(talon):
    job = talon.claim()
    job.engine.print("before \udcff\udcfe after, und grüße\n")
    assert "after, und grüße" in job.log()


@clause("job.status", promise="log-tool")
@each("job_id", {"unknown": "0" * 32, "path": "../../talon.toml"})
def test_log_of_an_unknown_job_is_an_error(talon, job_id):
    talon.claim().log()
    assert talon.tool("talon_job_log", job_id=job_id).status == "error"


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
@WHO_LOOKS
@pytest.mark.parametrize(("code", "status"), [(0, "complete"), (3, "failed")])
def test_holder_keeps_the_job_running(talon, world, code, status, restart):
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish(code=code)
    if restart:
        talon.boot()
    world.advance(3 * MINUTE)
    assert (job.status, job.poll(), job.wakes) == ("running", "pending", [])
    holder.exit(1 if code == 0 else 0)
    assert job.status == status


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
def test_exit_applies_after_the_last_of_two_holders(talon):
    job = talon.claim()
    first, second = (job.engine.spawn_child(holds_identity=True) for _ in range(2))
    job.engine.finish()
    first.exit()
    assert job.status == "running"
    second.kill()
    assert job.status == "complete"


@clause("job.indeterminate", promise="indeterminate")
@pytest.mark.parametrize("engine", ["running", "exited"])
def test_missing_identity(talon, engine):
    job = talon.claim()
    talon.agent.crash()
    restore = hide_identity(talon)
    if engine == "exited":
        job.engine.finish()
    talon.boot()
    assert (job.status, job.row.get("liveness")) == ("running", "indeterminate")
    assert job.poll() == "pending"
    restore()
    assert job.status == ("running" if engine == "running" else "complete")
    assert job.row.get("liveness") != "indeterminate"


@clause("job.indeterminate", promise="indeterminate")
def test_locks_that_fail(talon):
    job = talon.claim()
    talon.boot()
    with talon.agent.failing("locks_fail"):
        assert (job.status, job.row.get("liveness")) == ("running", "indeterminate")
    assert job.row.get("liveness") != "indeterminate"


@clause("job.unobserved-descendant", promise="unobserved-descendant")
@WHO_LOOKS
def test_descendant_without_descriptors_does_not_count(talon, restart):
    job = talon.claim()
    descendant = job.engine.spawn_child(holds_identity=False)
    assert job.status == "running"
    job.engine.finish()
    if restart:
        talon.boot()
    assert (job.status, descendant.alive) == ("complete", True)
