"""Jobs and their records outlive the agent that launched them."""

import re
from datetime import datetime, timedelta

import psutil
import pytest

from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import (
    clause,
    each,
    finished_job,
    log_of,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import need, text_of
from talon_simulator import calls
from talon_simulator.clock import DAY, HOUR, MINUTE


def reconfigure(talon):
    changed = {**talon.agent.config, "pipeline_mode": "consent"}
    assert talon.agent.ask(calls.Configure(config=changed))["error"] is None, (
        "the configuration is applied without an error"
    )


UPHEAVALS = {
    "clean-exit": lambda talon: talon.agent.stop(),
    "sigkill": lambda talon: talon.agent.crash(),
    "reconfigured": reconfigure,
    "replaced": lambda talon: talon.agent.stop() or talon.boot(),
}


@clause("supervision.survives-host")
@each("upheaval", UPHEAVALS)
def test_jobs_keep_their_processes(talon, world, upheaval):
    """A claim and a batch run while the agent stops, crashes, is reconfigured or is replaced."""
    engines = [talon.claim().engine, talon.batch().engine]
    began = [psutil.Process(engine.pid).create_time() for engine in engines]
    upheaval(talon)
    world.advance(5 * MINUTE)
    for engine in engines:
        engine.print("Still here.\n")
    assert [engine.alive for engine in engines] == [True, True], "both engines are alive"
    assert [psutil.Process(engine.pid).create_time() for engine in engines] == began, (
        "both engines are the same processes, by their start times"
    )


@clause("supervision.adopts")
@each("upheaval", UPHEAVALS)
def test_next_agent_observes_and_cancels(talon, world, upheaval):
    """Two jobs run on through an upheaval of the agent, and the next agent takes them over."""
    kept, cancelled = talon.claim(7), talon.claim(8)
    upheaval(talon)
    with talon.launching_nothing(5 * MINUTE):
        talon.boot()
    kept.engine.print("Still here.\n")
    assert (kept.status, "Still here." in kept.log()) == ("running", True), (
        "the first job is running, and its log has the line printed since"
    )
    assert (cancelled.cancel().status, cancelled.engine.alive) == ("ok", False), (
        "the second job's cancel is ok, and its engine is not alive"
    )
    kept.engine.finish()
    assert kept.disposition() == "completed", "the first job's wake has its disposition"


@clause("supervision.restart-equivalence")
@each("arguments", {"defaults": {}, "codex": {"backend": "codex", "max_turns": 9}})
def test_same_request_same_launch(talon, arguments):
    """The same claim is made twice by one agent, and once more after a restart."""

    def launched():
        job = talon.claim(**arguments)
        job.cancel()
        environment = {k: v.replace(job.id, "") for k, v in job.engine.environment.items()}
        return job.engine.argv, job.engine.cwd, environment

    talon.tool("talon_set_config", max_iterations=5)
    first, second = launched(), launched()
    talon.boot()
    assert launched() == second == first, (
        "the command line, directory and environment are the same all three times"
    )


@clause("supervision.restart-equivalence")
def test_agent_that_restarts_in_another_directory(talon, world):
    """A claim is made before and after the agent restarts in another working directory."""
    before = talon.claim(7).engine.cwd
    talon.agent.working_directory = world.source
    assert talon.boot().claim(8).engine.cwd == before, (
        "the second engine's working directory is the same as the first's"
    )


@clause("supervision.true-end-time")
@pytest.mark.parametrize("polled", [False, True], ids=["never-polled", "polled-late"])
def test_history_has_the_time_of_the_exit(talon, world, polled):
    """A job completes while the agent is down, five hours before it restarts."""
    job = talon.claim()
    talon.agent.crash()
    world.advance(HOUR)
    job.engine.finish()
    ended = world.clock.now
    world.advance(5 * HOUR)
    talon.boot()
    if polled:
        job.poll()
    run = need(talon.finished(), job.id, "the finished runs")
    recorded = datetime.fromisoformat(str(need(run, "completed_at", "a finished run")))
    assert abs(recorded - ended) <= timedelta(minutes=1), (
        "the gap between completed_at and the engine's exit is within a minute"
    )


@clause("supervision.quiet-poll")
@WITH_RESTART
def test_nothing_due_nothing_done(pipeline, world, restart):
    """A running, a finished and a failed job have settled, and five more minutes of polls pass."""

    def fingerprints():
        # Or an earlier write might get its virtual time later, and look like a new one.
        world.stamp(pipeline.agent.directory)
        return {
            p: (p.stat().st_ino, p.stat().st_mtime, data)
            for p, data in pipeline.agent.state_files().items()
        }

    pipeline.run(issue=9).job()
    finished_job(pipeline, 8)
    working_job(pipeline)[0].engine.exit(1)
    if restart:
        pipeline.boot()
    world.advance(3 * MINUTE)
    before = fingerprints()
    world.advance(1)  # so that a write from here on has another time
    with pipeline.launching_nothing(5 * MINUTE):
        pipeline.status()
    assert (fingerprints() == before, signals_sent(world)) == (True, []), (
        "no state file is written, and no signal is sent"
    )


@clause("supervision.old-jobs-kept")
def test_nothing_is_pruned_by_default(talon, world):
    """A year passes after a job has ended, and the operator has chosen no retention."""
    job = talon.claim()
    job.engine.print("The job's own words.\n")
    job.engine.finish()
    job.wake()
    world.advance(365 * DAY, stride=73 * DAY)
    talon.boot()
    assert (job.status, list(talon.finished())) == ("complete", [job.id]), (
        "the job is still listed as complete, and is in the history"
    )
    assert "own words" in job.log(), "the job's log can still be read"


@clause("supervision.lost-log-remedy")
def test_health_names_a_log_that_was_deleted(talon):
    """The log of one finished job of two is deleted by hand, and later put back."""
    finished_job(talon, 1)
    job = talon.claim()
    log = log_of(job)
    job.engine.finish()
    job.wake()
    content = log.read_bytes()
    log.unlink()
    assert talon.history()["complete"] is False, "the history is incomplete without the log"
    said = text_of(talon.tool("talon_health"))
    assert str(log) in said, "talon_health gives the path at which the log is missing"
    assert re.search(r"(?i)restor|put .*back|creat|touch|archiv", said), (
        "talon_health says what to do: to restore the log, create a file or archive the job"
    )
    log.write_bytes(content)
    assert (talon.history()["complete"], str(log) in text_of(talon.tool("talon_health"))) == (
        True,
        False,
    ), "with the log back, the history is complete and talon_health no longer names it"
