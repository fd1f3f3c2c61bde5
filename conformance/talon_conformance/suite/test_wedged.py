"""Engines that have printed their summary and never exit."""

import re
import shutil

import pytest

from talon_conformance.suite.staging import (
    BRANCH,
    clause,
    hide_identity,
    log_of,
    set_lane,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Signalled

PATIENCE = 2 * HOUR + 3 * MINUTE


def wait(world, seconds):
    world.advance(seconds, stride=10 * MINUTE)


def seen(job):
    return text_of([job.row, job.progress()])


@clause("supervision.wedged-visible")
def test_silence_shows_and_for_how_long(talon, world):
    job, checkout = working_job(talon)
    wait(world, 17 * MINUTE)
    checkout.write("kite.py")
    job.engine.print("Editing.\n")
    last_sign = world.clock.now
    wait(world, 43 * MINUTE)
    since = last_sign.strftime("%Y-%m-%dT%H:%M")
    assert since in seen(job) or str(43 * MINUTE) in seen(job), seen(job)


@clause("supervision.wedged-visible")
def test_final_summary_shows(talon, world):
    def after_a_silence():
        wait(world, 20 * MINUTE)
        return re.sub(r"[\d.]+", "0", seen(job))

    job, _ = working_job(talon)
    job.engine.print("    Pushed: 1 commit(s), 1 file(s) changed\n")  # a summary's last line too
    silent = after_a_silence()
    job.engine.wedge()
    assert after_a_silence() != silent, "a wedged engine reads exactly like a silent one"


@clause("supervision.wedged-evicted")
@pytest.mark.parametrize(
    "how", ["obeys", "ignores-sigterm", "next-agent", "blocked", "no-worktree", "worktree-gone"]
)
def test_wedged_engine_frees_the_lane(talon, world, how):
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
    assert not job.engine.alive, "it still runs, two hours after its last sign of work"
    assert signals_sent(world)[0] == "SIGTERM"
    assert (talon.boot().jobs()[job.id].get("status"), job.wake().payload.get("status")) == (
        "failed",
        "failed",
    )
    assert "evict" in text_of([job.row, job.wake().payload]).lower()
    assert talon.claim(8).status == "running"


@clause("supervision.wedged-evicted")
def test_only_the_wedged_one_of_three_is_evicted(talon, world):
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    jobs[1].engine.wedge()
    wait(world, PATIENCE)
    assert [job.engine.alive for job in jobs] == [True, False, True]


@clause("supervision.wedged-evicted")
def test_eviction_rescues_the_work_and_fails_the_run(pipeline, world):
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.commit()
    engine.wedge()
    wait(world, PATIENCE)
    assert "job_not_complete:failed" in run.end(within=5 * MINUTE)
    assert world.git.branches(REPO).get(BRANCH) == checkout.head


@clause("supervision.wedged-evicted")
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
    assert (process.alive, signals_sent(world)) == (True, [])


@clause("supervision.wedged-evicted")
def test_operators_pause_suspends_eviction(operator, world):
    run = operator.launch()
    run.engine().wedge()
    run.control("pause")
    wait(world, 4 * HOUR)
    assert (run.engine().alive, len(world.trace.of(Signalled))) == (True, 1)
    run.control("resume")
    wait(world, PATIENCE)
    run.reach("failed")
    assert not run.engine().alive
