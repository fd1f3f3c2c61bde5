import json
from datetime import datetime

import pytest

from talon_conformance.suite.staging import (
    clause,
    copy_job,
    each,
    finished_job,
    loses_records,
    registry_of,
)
from talon_conformance.vocabulary import ISSUE, REPO
from talon_simulator.clock import MINUTE


def assert_incomplete(talon):
    report = talon.history()
    assert report["complete"] is False
    assert report.get("reason"), "it gives no reason"


@clause("history.finished-runs", promise="finished-runs")
@pytest.mark.parametrize("status", ["completed", "blocked", "clarifying", "failed", "unknown"])
def test_reports_the_wakes_disposition(talon, world, status):
    job = talon.claim()
    job.engine.exit() if status == "unknown" else job.engine.finish(status)
    assert job.disposition() == status
    for _ in ("launcher", "next agent"):
        run = talon.finished().get(job.id, {})
        assert (run.get("repo"), run.get("issue"), run.get("disposition")) == (REPO, ISSUE, status)
        assert datetime.fromisoformat(run["completed_at"]) <= world.clock.now
        talon.boot()


@clause("history.finished-runs", promise="finished-runs")
def test_lists_every_finished_job_and_no_running_one(talon):
    done, cancelled, _ = finished_job(talon, 7), talon.claim(8), talon.claim(9)
    cancelled.cancel()
    again = finished_job(talon, 7, "blocked")
    assert sorted(talon.finished()) == sorted([done.id, cancelled.id, again.id])
    assert talon.history()["complete"] is True


@clause("history.finished-runs", promise="finished-runs")
def test_output_after_the_end_changes_no_disposition(talon):
    job = talon.claim()
    descendant = job.engine.spawn_child(holds_identity=False)
    job.engine.finish()
    assert job.disposition() == "completed"
    descendant.print("The dev server is shutting down.\n")
    assert talon.boot().finished().get(job.id, {}).get("disposition") == "completed"


@clause("history.finished-runs", promise="finished-runs")
def test_reading_changes_nothing(talon, world):
    finished_job(talon, 8)
    unseen = talon.claim()
    unseen.engine.begin_work().commit()
    unseen.engine.finish("failed", "red", code=1)
    before = (talon.agent.state_files(), world.git.branches(REPO))
    assert talon.history() == talon.history()
    assert (talon.agent.state_files(), world.git.branches(REPO)) == before


@clause("history.empty", promise="empty-history")
@each(
    "before",
    {
        "fresh": lambda talon: None,
        "after-status": lambda talon: talon.jobs(),
        "after-a-refusal": lambda talon: talon.try_claim(repo="acme/bare"),
        "paused": lambda talon: talon.tool("talon_pause"),
    },
)
def test_never_dispatched_is_complete_and_empty(talon, before):
    before(talon)
    assert (talon.history()["complete"], talon.finished()) == (True, {})


def edit(change):
    def damage(job):
        registry = registry_of(job.talon)
        registry.write_bytes(change(registry.read_bytes()))

    return damage


def with_record(record):
    return edit(lambda content: json.dumps(json.loads(content) | {"f" * 32: record}).encode())


def lose_the_log(job):
    state = job.talon.agent.state_files()
    del state[registry_of(job.talon)]
    logs = [path for path, content in state.items() if b"PROCESSING SUMMARY" in content]
    assert logs, "no state file of the job holds its output"
    for path in logs:
        path.unlink()


def put_a_directory_there(job):
    registry = registry_of(job.talon)
    registry.unlink()
    registry.mkdir()


DAMAGE = {
    "cut-short": edit(lambda content: content.rstrip()[:-1]),
    "emptied": edit(lambda content: b""),
    "binary": edit(lambda content: b"\xff\x80" + content),
    "a-list": edit(lambda content: b"[]"),
    "record-is-a-number": with_record(7),
    "record-is-empty": with_record({}),
    "log-lost": lose_the_log,
    "a-directory": put_a_directory_there,
}


def damaged(talon, damage):
    job = finished_job(talon, status="blocked")
    assert talon.history()["complete"] is True
    talon.agent.crash()
    damage(job)
    return talon.boot()


@clause("history.incomplete", promise="incomplete-history")
@each("damage", DAMAGE)
@loses_records
def test_damage_is_reported(talon, damage):
    assert_incomplete(damaged(talon, damage))


@clause("history.incomplete", promise="incomplete-history")
@each(
    "call",
    {
        "status": lambda talon: talon.tool("talon_status"),
        "polls": lambda talon: talon.world.advance(3 * MINUTE),
        "claim": lambda talon: talon.try_claim(ISSUE + 1),
    },
)
@each("damage", {name: DAMAGE[name] for name in ("cut-short", "record-is-a-number")})
@loses_records
def test_no_later_call_makes_it_whole(talon, damage, call):
    call(damaged(talon, damage))
    assert_incomplete(talon)
    assert_incomplete(talon.boot())


@clause("history.incomplete", promise="incomplete-history")
def test_very_large_registry_is_whole_or_says_so(talon):
    job = finished_job(talon)
    talon.agent.crash()
    ids = copy_job(job, 6000)
    report = talon.boot().history()
    if report["complete"]:
        assert len(report["runs"]) == len(ids) + 1
    else:
        assert_incomplete(talon)


@clause("history.incomplete", promise="incomplete-history")
@loses_records
def test_hosts_dispatch_stops(pipeline, world):
    pipeline.agent.setup.scan_repos = [REPO]
    world.github.repository(REPO).open_issue("Mend", labels=["agent-ready"])
    with damaged(pipeline, DAMAGE["cut-short"]).launching_nothing():
        dispatched = pipeline.tool("signal_dispatch")
    assert dispatched.data.get("reason_code") == "RUN_HISTORY_UNCONFIRMED"


@clause("history.unfinished", promise="unfinished")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_running_jobs_are_listed(talon, world, restart):
    finished_job(talon, 8)
    began, job = world.clock.now, talon.claim()
    if restart:
        talon.boot()
    unfinished = talon.history().get("unfinished", [])
    assert [(row["job_id"], row["repo"], row["issue"]) for row in unfinished] == [
        (job.id, REPO, ISSUE)
    ]
    assert unfinished[0].get("status") in ("preparing", "dispatched", "running")
    assert began <= datetime.fromisoformat(unfinished[0]["started_at"]) <= world.clock.now


@clause("history.unfinished", promise="unfinished")
def test_job_that_a_holder_keeps_running_is_unfinished(talon):
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    report = talon.history()
    unfinished = [row["job_id"] for row in report.get("unfinished", [])]
    assert (report["runs"], unfinished) == ([], [job.id])


@clause("history.unfinished", promise="unfinished")
def test_job_is_in_exactly_one_list(talon):
    job = talon.claim()
    job.engine.finish()
    for _ in ("before a poll", "after it"):
        report = talon.history()
        listed = [*report["runs"], *report.get("unfinished", [])]
        assert [row["job_id"] for row in listed] == [job.id]
        job.poll()
    assert report.get("unfinished") == []
