"""The wait provider's reads, by which a host decides what to dispatch."""

import json
from datetime import datetime

import pytest

from talon_conformance.errors import TargetLacks
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    finished_job,
    hide_identity,
    log_of,
    loses_records,
    refusal_of,
    registry_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, need, text_of
from talon_simulator.clock import MINUTE
from talon_simulator.engine.summary import Outcome, summary


def unfinished(talon):
    rows = need(talon.history(), "unfinished", "the answer of finished_runs()", list)
    return {need(row, "job_id", "an unfinished job", str): row for row in rows}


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
    job = talon.claim()
    job.engine.print(output)
    job.engine.exit(code)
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


def overlap(world):
    world.settings.set("runtime", running_agent_source_root=world.git.workspace_path(REPO))


@clause("workspace.readiness", promise="readiness")
@each(
    "repo, arrange",
    {
        "provisioned": (REPO, lambda world: None),
        "no-workspace": ("acme/bare", lambda world: None),
        "overlap": (REPO, overlap),
        "broken-policy": (REPO, lambda world: world.settings.path.write_text("[talon\n")),
    },
)
def test_answer_names_its_repository(talon, world, repo, arrange):
    """Readiness is asked of a workspace that is ready, missing or unusable."""
    arrange(world)
    assert talon.readiness(repo).get("repo") == repo, (
        "the `repo` in workspace_readiness() is the one asked about"
    )


@clause("workspace.readiness", promise="readiness")
def test_next_step_is_the_call_that_provisions(talon):
    """The repository has no workspace."""
    step = text_of(talon.readiness("acme/bare").get("next_step"))
    assert "talon_setup_workspace(repo='acme/bare')" in step.replace('"', "'"), (
        "`next_step` is the call that makes this repository's workspace"
    )


@clause("workspace.readiness", promise="readiness")
@pytest.mark.parametrize("repo", [REPO, "acme/bare"], ids=["cloned", "not-cloned"])
def test_agent_without_configuration_is_unusable(cold, repo):
    """The feature was given no configuration at all, so a clone would not help."""
    cold.agent.config = None
    answer = cold.boot().readiness(repo)
    assert (answer["provisioned"], answer.get("reason")) == (False, "talon_workspace_unusable"), (
        "`provisioned` is false, and the `reason` is that the workspace is unusable"
    )


@clause("workspace.readiness-agrees", promise="readiness-agrees")
@each("launch", LAUNCH_PATHS)
def test_agreement_when_policy_waives_the_sandbox(cold, world, launch):
    """The workspace is the agent's source, and `require_sandboxed_workspace` is off."""
    overlap(world)
    world.settings.set("policy", require_sandboxed_workspace=False)
    provisioned = cold.boot().readiness()["provisioned"]
    (assert_launches if provisioned else refusal_of)(cold, launch)
