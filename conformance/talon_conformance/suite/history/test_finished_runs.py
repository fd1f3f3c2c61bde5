"""`finished_runs()`, by which a host decides what to dispatch."""

import json
from datetime import datetime

import pytest

from talon_conformance.errors import TargetLacks
from talon_conformance.suite._shared.jobs import WITH_RESTART, ended_with
from talon_conformance.suite.staging import (
    clause,
    copy_job,
    each,
    finished_job,
    hide_identity,
    log_of,
    loses_records,
    registry_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, need, text_of
from talon_simulator.clock import MINUTE
from talon_simulator.engine.summary import Outcome, summary


@clause("history.finished-runs", promise="finished-runs")
@pytest.mark.parametrize("status", ["completed", "blocked", "clarifying", "failed", "unknown"])
def test_reports_the_wakes_disposition(talon, world, status):
    """A job ends with each disposition, and the history is read before and after a restart."""
    job = talon.claim()
    job.engine.exit() if status == "unknown" else job.engine.finish(status)
    assert job.disposition() == status, "the wake's disposition is the one that the job ended with"
    for _ in ("launcher", "next agent"):
        run = talon.finished().get(job.id, {})
        assert (run.get("repo"), run.get("issue"), run.get("disposition")) == (
            REPO,
            ISSUE,
            status,
        ), "finished_runs() has the job's repo, issue and disposition"
        assert datetime.fromisoformat(run["completed_at"]) <= world.clock.now, (
            "the run's completed_at is not in the future"
        )
        talon.boot()


@clause("history.finished-runs", promise="finished-runs")
def test_lists_every_finished_job_and_no_running_one(talon):
    """Of four jobs, one completes, one is cancelled, one is blocked and one runs on."""
    done, cancelled, _ = finished_job(talon, 7), talon.claim(8), talon.claim(9)
    cancelled.cancel()
    again = finished_job(talon, 7, "blocked")
    assert sorted(talon.finished()) == sorted([done.id, cancelled.id, again.id]), (
        "the ids in finished_runs() are those of the three jobs that ended"
    )
    assert talon.history()["complete"] is True, "finished_runs() has `complete` true"


@clause("history.finished-runs", promise="finished-runs")
def test_output_after_the_end_changes_no_disposition(talon):
    """A job completes, a descendant prints after the summary, and the agent restarts."""
    job = talon.claim()
    descendant = job.engine.spawn_child(holds_identity=False)
    job.engine.finish()
    assert job.disposition() == "completed", "the wake's disposition is that of the summary"
    descendant.print("The dev server is shutting down.\n")
    assert talon.boot().finished().get(job.id, {}).get("disposition") == "completed", (
        "the disposition in finished_runs() is still the wake's"
    )


@clause("history.finished-runs", promise="finished-runs")
def test_reading_changes_nothing(talon, world):
    """`finished_runs()` is the first to look at a job that has failed with unpushed work."""
    finished_job(talon, 8)
    unseen = talon.claim()
    unseen.engine.begin_work().commit()
    unseen.engine.finish("failed", "red", code=1)
    before = (talon.agent.state_files(), world.git.branches(REPO))
    assert talon.history() == talon.history(), "two calls of finished_runs() give the same answer"
    assert (talon.agent.state_files(), world.git.branches(REPO)) == before, (
        "the state files and the remote's branches are unchanged"
    )


@clause("history.finished-runs", promise="finished-runs")
@each(
    "output, code",
    {
        "blocked-exit-1": (summary(Outcome(ISSUE, "blocked")), 1),
        "completed-exit-1": (summary(Outcome(ISSUE)), 1),
        "no-summary-exit-1": ("", 1),
        "another-issues-summary": (summary(Outcome(ISSUE + 1)), 0),
        "after-a-long-log": ("Editing.\n" * 50_000 + summary(Outcome(ISSUE, "blocked")), 0),
    },
)
def test_history_and_wake_read_an_odd_ending_alike(talon, output, code):
    """The exit code and the summary disagree, or the summary is hard to find."""
    job = ended_with(talon, output, code)
    woken_with = job.disposition()
    assert talon.finished().get(job.id, {}).get("disposition") == woken_with, (
        "the disposition in finished_runs() is the wake's"
    )


@clause("history.finished-runs", promise="finished-runs")
def test_every_kind_of_ending_and_of_job_is_listed(talon, world):
    """A batch, a claim that exits 1 and one in another repository that is killed all end."""
    world.git.provision("acme/string")
    jobs = [talon.batch(), talon.claim(), talon.claim(8, "acme/string")]
    jobs[0].engine.exit()
    jobs[1].engine.exit(1)
    jobs[2].engine.kill_group()
    talon.status()
    runs = talon.finished()
    assert [runs.get(job.id, {}).get("repo") for job in jobs] == [REPO, REPO, "acme/string"], (
        "finished_runs() has each of the three jobs, with its repo"
    )


@clause("history.finished-runs", promise="finished-runs")
def test_run_is_dated_by_its_end(talon, world):
    """A job ends blocked after five minutes, and the history is read five minutes later."""
    job = talon.claim()
    world.advance(5 * MINUTE)
    job.engine.finish("blocked", "Metres or feet?")
    ended = world.clock.now.replace(microsecond=0)
    job.poll()
    seen = world.clock.now
    world.advance(5 * MINUTE)
    run = need(talon.finished(), job.id, "the finished runs")
    assert (
        ended <= datetime.fromisoformat(need(run, "completed_at", "a finished run", str)) <= seen
    ), "the run's completed_at is between the job's end and the poll that saw it"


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
    """An agent that has never launched a job is asked for its history."""
    before(talon)
    assert (talon.history()["complete"], talon.finished()) == (True, {}), (
        "finished_runs() has `complete` true, and no runs"
    )


def assert_incomplete(talon):
    report = talon.history()
    assert report["complete"] is False, (
        "finished_runs() has `complete` false for a history that it cannot read whole"
    )
    assert report.get("reason"), "finished_runs() gives a `reason` for being incomplete"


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
    assert logs, "a state file other than jobs.json holds the job's output"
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
    assert talon.history()["complete"] is True, (
        "finished_runs() has `complete` true before the damage"
    )
    talon.agent.crash()
    damage(job)
    return talon.boot()


@clause("history.incomplete", promise="incomplete-history")
@each("damage", DAMAGE)
@loses_records
def test_damage_is_reported(talon, damage):
    """A finished job's `jobs.json` or log is damaged in one of several ways."""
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
    """`jobs.json` is damaged, and a status, polls or a claim follow, and then a restart."""
    call(damaged(talon, damage))
    assert_incomplete(talon)
    assert_incomplete(talon.boot())


@clause("history.incomplete", promise="incomplete-history")
def test_very_large_registry_is_whole_or_says_so(talon):
    """The agent restarts with 6,001 finished jobs in `jobs.json`."""
    job = finished_job(talon)
    talon.agent.crash()
    ids = copy_job(job, 6000)
    report = talon.boot().history()
    if report["complete"]:
        assert len(report["runs"]) == len(ids) + 1, (
            "a complete finished_runs() has as many runs as there are jobs"
        )
    else:
        assert_incomplete(talon)


@clause("history.incomplete", promise="incomplete-history")
@loses_records
def test_hosts_dispatch_stops(pipeline, world):
    """The host's daily dispatch runs while `jobs.json` is cut short and an issue is ready."""
    pipeline.agent.setup.scan_repos = [REPO]
    world.github.repository(REPO).open_issue("Mend", labels=["agent-ready"])
    with damaged(pipeline, DAMAGE["cut-short"]).launching_nothing():
        dispatched = pipeline.tool("signal_dispatch")
    assert dispatched.data.get("reason_code") == "RUN_HISTORY_UNCONFIRMED", (
        "the dispatch's reason code says that the history is unconfirmed"
    )


@clause("history.incomplete", promise="incomplete-history")
@pytest.mark.parametrize("damaged", ["registry", "log"])
@loses_records
def test_damage_under_a_running_agent_is_reported(talon, damaged):
    """The agent has read its history whole, and is not restarted after the damage."""
    job = talon.claim()
    log = log_of(job)
    job.engine.finish()
    job.poll()
    finished_job(talon, 8)
    assert talon.history()["complete"] is True, (
        "finished_runs() has `complete` true before the damage"
    )
    log.unlink() if damaged == "log" else registry_of(talon).write_text("{")
    assert talon.history()["complete"] is False, (
        "finished_runs() has `complete` false after the damage"
    )


@clause("history.incomplete", promise="incomplete-history")
@loses_records
def test_record_with_an_unheard_of_status(talon):
    """A finished job's status is replaced by a word that no release writes."""
    job = finished_job(talon)
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_bytes())
    record = json.dumps(records[job.id])
    if '"complete"' not in record:
        raise TargetLacks("the job's record does not spell out its status")
    records[job.id] = json.loads(record.replace('"complete"', '"melted"'))
    registry_of(talon).write_text(json.dumps(records))
    assert talon.boot().history()["complete"] is False, "finished_runs() has `complete` false"


@clause("history.incomplete", promise="incomplete-history")
@loses_records
def test_padded_registry_is_whole_or_says_so(talon):
    """Blanks make a registry of one job 20 MiB long."""
    job = finished_job(talon)
    talon.agent.crash()
    registry = registry_of(talon)
    registry.write_bytes(registry.read_bytes().ljust(20 << 20))
    report = talon.boot().history()
    assert not report["complete"] or job.id in text_of(report.get("runs")), (
        f"finished_runs() lists the job or is incomplete: {report}"
    )


def unfinished(talon):
    rows = need(talon.history(), "unfinished", "the answer of finished_runs()", list)
    return {need(row, "job_id", "an unfinished job", str): row for row in rows}


@clause("history.unfinished", promise="unfinished")
def test_agent_that_never_dispatched_has_nothing_unfinished(talon):
    """There is no registry yet."""
    assert unfinished(talon) == {}, "`unfinished` in finished_runs() has no job"


@clause("history.unfinished", promise="unfinished")
@loses_records
def test_report_that_cannot_list_a_running_job_is_incomplete(talon):
    """The registry is corrupt while a job runs."""
    talon.claim()
    talon.agent.crash()
    registry_of(talon).write_text("{")
    report = talon.boot().history()
    assert (report["complete"], type(report.get("unfinished"))) == (False, list), (
        "`complete` is false, and `unfinished` is a list"
    )


@clause("history.unfinished", promise="unfinished")
def test_every_kind_of_running_job_is_unfinished(talon, world):
    """Two claims and a batch run, and `talon_status` has looked at the first two."""
    world.git.provision("acme/string")
    jobs = [talon.claim(), talon.batch()]
    talon.status()
    jobs.append(talon.claim(8, "acme/string"))
    rows = unfinished(talon)
    assert [rows.get(job.id, {}).get("repo") for job in jobs] == [REPO, REPO, "acme/string"], (
        "`unfinished` has each of the three jobs, with its repo"
    )


@clause("history.unfinished", promise="unfinished")
def test_start_is_the_jobs_own(talon, world):
    """The history is read five minutes after the launch."""
    job = talon.claim()
    launched = world.clock.now
    world.advance(5 * MINUTE)
    row = need(unfinished(talon), job.id, "the unfinished jobs")
    assert datetime.fromisoformat(need(row, "started_at", "an unfinished job", str)) <= launched, (
        "the job's started_at is no later than its launch"
    )


@clause("history.unfinished", promise="unfinished")
def test_job_of_unknown_liveness_is_unfinished(talon):
    """The engine has exited, and its identity is missing."""
    job = talon.claim()
    talon.agent.crash()
    hide_identity(talon)
    job.engine.finish()
    talon.boot().status()
    assert list(unfinished(talon)) == [job.id], "the ids in `unfinished` are just the job's"


@clause("history.unfinished", promise="unfinished")
@WITH_RESTART
def test_running_jobs_are_listed(talon, world, restart):
    """One job has finished and another runs, with or without a restart."""
    finished_job(talon, 8)
    began, job = world.clock.now, talon.claim()
    if restart:
        talon.boot()
    unfinished = talon.history().get("unfinished", [])
    assert [(row["job_id"], row["repo"], row["issue"]) for row in unfinished] == [
        (job.id, REPO, ISSUE)
    ], "`unfinished` has just the running job's job_id, repo and issue"
    assert unfinished[0].get("status") in ("preparing", "dispatched", "running"), (
        "the unfinished job's status is that of a live job"
    )
    assert began <= datetime.fromisoformat(unfinished[0]["started_at"]) <= world.clock.now, (
        "the job's started_at is between its launch and now"
    )


@clause("history.unfinished", promise="unfinished")
def test_job_that_a_holder_keeps_running_is_unfinished(talon):
    """An engine exits, and leaves a child that holds the job's lock."""
    job = talon.claim()
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    report = talon.history()
    unfinished = [row["job_id"] for row in report.get("unfinished", [])]
    assert (report["runs"], unfinished) == ([], [job.id]), (
        "`runs` is empty, and `unfinished` has the job's id"
    )


@clause("history.unfinished", promise="unfinished")
def test_job_is_in_exactly_one_list(talon):
    """An engine exits, and the history is read before and after the host polls the job."""
    job = talon.claim()
    job.engine.finish()
    for _ in ("before a poll", "after it"):
        report = talon.history()
        listed = [*report["runs"], *report.get("unfinished", [])]
        assert [row["job_id"] for row in listed] == [job.id], (
            "the job's id is in `runs` and `unfinished` once in all"
        )
        job.poll()
    assert report.get("unfinished") == [], "`unfinished` is empty after the poll"
