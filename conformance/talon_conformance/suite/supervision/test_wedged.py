"""Engines that have printed their summary and never exit."""

import re
import shutil

import pytest

from talon_conformance.suite._shared.pushes import assert_pushed
from talon_conformance.suite.staging import (
    clause,
    hide_identity,
    log_of,
    set_lane,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Signalled

PATIENCE = 2 * HOUR + 3 * MINUTE


def wait(world, seconds):
    world.advance(seconds, stride=10 * MINUTE)


def seen(job):
    return text_of([job.row, job.progress()])


@clause("supervision.wedged-visible")
def test_silence_shows_and_for_how_long(talon, world):
    """A job writes a file and prints a line, and is then silent for 43 minutes."""
    job, checkout = working_job(talon)
    wait(world, 17 * MINUTE)
    checkout.write("kite.py")
    job.engine.print("Editing.\n")
    last_sign = world.clock.now
    wait(world, 43 * MINUTE)
    since = last_sign.strftime("%Y-%m-%dT%H:%M")
    assert since in seen(job) or str(43 * MINUTE) in seen(job), (
        f"status or progress says since when, or how long, it is silent: {seen(job)!r}"
    )


@clause("supervision.wedged-visible")
def test_final_summary_shows(talon, world):
    """A job is silent for 20 minutes, then prints its final summary and hangs for 20 more."""

    def after_a_silence():
        wait(world, 20 * MINUTE)
        return re.sub(r"[\d.]+", "0", seen(job))

    job, _ = working_job(talon)
    job.engine.print("    Pushed: 1 commit(s), 1 file(s) changed\n")  # a summary's last line too
    silent = after_a_silence()
    job.engine.wedge()
    assert after_a_silence() != silent, (
        "status or progress, numbers aside, tell a wedged engine from a silent one"
    )


@clause("supervision.wedged-evicted")
@pytest.mark.parametrize(
    "how", ["obeys", "ignores-sigterm", "next-agent", "blocked", "no-worktree", "worktree-gone"]
)
def test_wedged_engine_frees_the_lane(talon, world, how):
    """The lane's one engine prints its final summary and hangs for two hours, in varying states."""
    set_lane(world, 1)
    job, checkout = (talon.claim(), None) if how == "no-worktree" else working_job(talon)
    if how == "worktree-gone":
        shutil.rmtree(checkout.path)
    job.engine.wedge(*(("blocked", "Metres or feet?") if how == "blocked" else ()))
    if how == "ignores-sigterm":
        job.engine.ignore_sigterm()
    if how == "next-agent":
        wait(world, HOUR / 2)
        talon.boot()
    world.advance_to(PATIENCE, stride=10 * MINUTE)
    assert not job.engine.alive, (
        "the engine is no longer alive, two hours after its last sign of work"
    )
    assert signals_sent(world)[0] == "SIGTERM", "the first signal sent is SIGTERM"
    assert (talon.boot().jobs()[job.id].get("status"), job.wake().payload.get("status")) == (
        "failed",
        "failed",
    ), "after a restart, talon_status and the wake both give the job as failed"
    assert "evict" in text_of([job.row, job.wake().payload]).lower(), (
        "talon_status or the wake says that the job was evicted"
    )
    assert talon.claim(8).status == "running", "a new claim's job is running in the freed lane"


@clause("supervision.wedged-evicted")
def test_only_the_wedged_one_of_three_is_evicted(talon, world):
    """Three engines are silent for two hours, and only the second has printed its summary."""
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    jobs[1].engine.wedge()
    wait(world, PATIENCE)
    assert [job.engine.alive for job in jobs] == [True, False, True], (
        "of the three engines, only the second is not alive"
    )


@clause("supervision.wedged-evicted")
def test_eviction_rescues_the_work_and_fails_the_run(pipeline, world):
    """A run's engine makes a commit, prints its final summary and hangs for two hours."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.commit()
    engine.wedge()
    wait(world, PATIENCE)
    assert "job_not_complete:failed" in run.end(within=5 * MINUTE), (
        "the run fails for its failed job"
    )
    assert_pushed(world, checkout.head)


@clause("supervision.wedged-evicted", harm="lost-work")
@pytest.mark.parametrize(
    "why",
    [
        "no-summary",
        "output-after-it",
        "changing-worktree",
        "recorded-exit",
        "no-identity",
        "no-log",
    ],
)
def test_never_evicted(talon, world, why):
    """A job runs for four hours, and lacks one of the conditions for being evicted as wedged."""
    job, checkout = working_job(talon)
    process = job.engine
    if why == "no-log":
        log_of(job).unlink()
    elif why != "no-summary":
        job.engine.wedge()
    if why == "output-after-it":
        job.engine.print("Retrying.\n")
    elif why == "recorded-exit":
        process = job.engine.spawn_child(holds_identity=True)
        job.engine.exit()
    elif why == "no-identity":
        talon.agent.crash()
        hide_identity(talon)
        talon.boot()
    for number in range(12):
        wait(world, 20 * MINUTE)
        if why == "changing-worktree":
            checkout.write("kite.py", f"span = {number}\n")
    assert (process.alive, signals_sent(world)) == (True, []), (
        "the job's process is alive, and no signal is sent"
    )


@clause("supervision.wedged-evicted")
def test_operators_pause_suspends_eviction(operator, world):
    """An operator's run hangs after its summary, is paused for four hours and then resumed."""
    run = operator.launch()
    run.engine().wedge()
    run.control("pause")
    wait(world, 4 * HOUR)
    assert (run.engine().alive, len(world.trace.of(Signalled))) == (True, 1), (
        "the paused engine is alive, and the pause's is the only signal sent"
    )
    run.control("resume")
    wait(world, PATIENCE)
    run.reach("failed")
    assert not run.engine().alive, "the engine is no longer alive, two hours after the resume"
