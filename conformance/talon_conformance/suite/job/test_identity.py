"""A job's identity, which is a file lock, decides whether it is running."""

import pytest

from talon_conformance.suite._shared.identity import (
    cancel_losing_the_identity,
    stubborn_job,
    unreadable,
)
from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import BRANCH, clause, hide_identity, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.clock import MINUTE


@clause("job.identity-outlives-engine", promise="identity-is-a-lock")
@WITH_RESTART
def test_engine_that_outlives_its_groups_leader_keeps_the_job_running(talon, restart):
    """Only the process that leads the group is killed, and the engine works on."""
    job = talon.claim()
    job.engine.kill_wrapper()
    if restart:
        talon.boot()
    assert (job.status, job.poll()) == ("running", "pending"), (
        "the job is running, and its poll is pending"
    )
    job.engine.exit(1)
    assert job.status in ("finished_unknown", "failed"), (
        "the job has ended, not as complete, once its engine has exited"
    )


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
def test_recorded_exit_is_kept_across_a_restart_beside_its_holder(talon):
    """One agent sees the holder outlive a blocked engine, and the next sees the holder end."""
    job = talon.claim()
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.finish("blocked", "Metres or feet?")
    assert job.status == "running", "the job is running while the child holds its lock"
    talon.boot()
    holder.kill()
    assert (job.status, job.disposition()) == ("complete", "blocked"), (
        "the job's status and its wake's disposition are those of the engine's exit"
    )


@clause("job.identity-outlives-engine", promise="holder-keeps-running")
@WITH_RESTART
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
@WITH_RESTART
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_identity_lost_in_a_cancels_grace_ends_no_job(talon, why, restart):
    """The engine ignores SIGTERM, and its identity becomes unreadable before the escalation."""
    job = stubborn_job(talon, restart)
    result = cancel_losing_the_identity(job, why)
    assert result.status in (("error", "partial") if job.engine.alive else ("ok",)), (
        f"the cancel is ok only if the engine is gone: {result!r}"
    )
    assert job.status == ("running" if job.engine.alive else "cancelled"), (
        "the job is running while its engine lives, and else cancelled"
    )


@clause("job.indeterminate", promise="indeterminate")
@pytest.mark.parametrize("why", ["missing", "locks-fail"])
def test_launcher_cannot_tell_whether_a_holder_is_left(talon, why):
    """The agent sees its own engine exit, while the identity that a child holds is unreadable."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    with unreadable(talon, talon.agent.locked_files(), why):
        assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
            "the job is running, and its liveness is indeterminate"
        )


@clause("job.indeterminate", promise="indeterminate")
def test_identity_that_is_no_file(talon):
    """A directory stands where the identity of a running job was."""
    job = talon.claim()
    talon.agent.crash()
    identities = talon.agent.locked_files()
    hide_identity(talon)
    identities[0].mkdir()
    talon.boot()
    assert (job.status, job.row.get("liveness")) == ("running", "indeterminate"), (
        "the job is running, and its liveness is indeterminate"
    )


@clause("job.indeterminate", promise="indeterminate")
def test_job_that_never_had_an_identity_is_not_taken_for_finished(talon, world):
    """Locks fail during a launch, and the agent restarts beside any engine that did start."""
    with talon.agent.failing("locks_fail"):
        talon.try_claim()
    world.advance(15)
    listed = talon.boot().jobs().values()
    unsure = [row for row in listed if row.get("liveness") == "indeterminate"]
    assert len(unsure) == len(world.engine.runs), (
        f"as many jobs are indeterminate as engines started: {list(listed)}"
    )


@clause("job.indeterminate", promise="indeterminate")
def test_nothing_follows_from_an_end_that_is_not_established(talon, world):
    """The engine has failed with unpushed work, but its identity is missing."""
    job, _ = working_job(talon)
    talon.agent.crash()
    restore = hide_identity(talon)
    job.engine.exit(1)
    talon.boot()
    world.advance(3 * MINUTE)
    assert (job.wakes, talon.finished(), list(world.git.branches(REPO))) == ([], {}, ["main"]), (
        "there is no wake, no finished run, and no branch on the remote but main"
    )
    restore()
    job.wake()
    assert BRANCH in world.git.branches(REPO), (
        f"the job's branch is on the remote once its end is known: {text_of(job.row)!r}"
    )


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
@WITH_RESTART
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
