"""What `talon_status` lists from its two sources, and what `talon_job_log` gives."""

import signal

import pytest

from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite.staging import (
    clause,
    each,
    exit_records,
    finished_job,
    log_of,
    opinion,
    signals_sent,
)
from talon_conformance.vocabulary import ISSUE, LIVE, REPO, need, succeeded, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR

SEEN = "seen-elsewhere"


@clause("job.status", promise="status-tool")
def test_agent_that_never_dispatched_lists_nothing(talon):
    """An agent that has never launched a job is asked for its status."""
    assert talon.jobs() == {}, "talon_status lists no job"


@clause("job.status", promise="status-tool")
@WITH_RESTART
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
@WITH_RESTART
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


@clause("job.status", promise="log-tool")
def test_log_gives_200_lines_by_default(talon):
    """The log has 300 lines, and the call does not say how many it wants."""
    job = talon.claim()
    job.engine.print("".join(f"line {number}.\n" for number in range(1, 301)))
    log = job.log()
    assert [f"line {number}." in log for number in (100, 101, 300)] == [False, True, True], (
        "the log lacks line 100, and has lines 101 and 300"
    )


@clause("job.status", promise="log-tool")
def test_log_gives_the_present_end_of_a_long_log(talon):
    """The log is read, grows by a megabyte, and is read again."""
    job = talon.claim()
    job.engine.print("The first line.\n")
    job.log()
    with log_of(job).open("a") as log:
        log.write(f"{'filler ' * 20}\n" * 8000 + "The last line.\n")
    said = job.log(lines=5)
    assert ("The first line." in said, "The last line." in said) == (False, True), (
        "the log lacks the first line, and has the last"
    )


@clause("job.status", promise="log-tool")
def test_reading_the_log_changes_nothing(talon, world):
    """The log of a running job is read twice."""
    job = talon.claim()
    log = log_of(job)
    before = log.read_bytes()
    assert [before.decode().strip() in job.log() for _ in range(2)] == [True, True], (
        "both reads have the log's whole text"
    )
    assert (log.read_bytes(), signals_sent(world), job.status) == (before, [], "running"), (
        "the log's content is unchanged, no signal is sent, and the job is running"
    )


@clause("job.status")
@opinion("the description does not say what a lost log gives")
def test_lost_log_is_not_an_empty_one(talon):
    """The log of a finished job has been deleted."""
    job = talon.claim()
    log = log_of(job)
    job.engine.finish()
    log.unlink()
    assert talon.tool("talon_job_log", job_id=job.id).status in ("error", "partial"), (
        "talon_job_log does not report success"
    )


@clause("job.status", harm="leak")
@opinion("the README calls only the pause marker and the stored configuration private")
def test_log_is_private(talon):
    """A job prints, and its log may hold whatever the run has read."""
    log = log_of(talon.claim())
    assert log.stat().st_mode & 0o077 == 0 or log.parent.stat().st_mode & 0o077 == 0, (
        f"the log or its directory is closed to group and others: {log}"
    )


@clause("job.status", promise="log-tool")
def test_unknown_job_gets_no_other_jobs_log(talon):
    """The id is empty, or a pattern that would match any file."""
    talon.claim().engine.print("Mine alone.\n")
    answers = [talon.tool("talon_job_log", job_id=job_id) for job_id in ("", "*")]
    assert [answer.status for answer in answers] == ["error", "error"], (
        "talon_job_log refuses both ids"
    )
    assert "Mine alone." not in text_of(answers[0]) + text_of(answers[1]), (
        "neither answer has the existing job's output"
    )


@clause("job.status", promise="status-tool", harm="false-green")
@each(
    "content",
    {
        "garbage": b"\xff{",
        "huge": b"9" * 100_000,
        "other-shape": b'{"code": "zero"}',
        "false-for-a-code": b'{"outcome": "exited", "code": false}',
        "empty": b"",
    },
)
def test_damaged_exit_record_is_no_success(talon, content):
    """One of two jobs exits 1 while the agent is down, and the record of that is damaged."""
    job, other = talon.claim(7), talon.claim(8)
    talon.agent.crash()
    before = talon.agent.state_files()
    job.engine.exit(1)
    for path in exit_records(talon, before):
        path.write_bytes(content)
    talon.boot()
    assert (job.status in ("running", "complete"), other.status) == (False, "running"), (
        "the damaged job is neither running nor complete, and the other is running"
    )


def observe(talon, job_id=SEEN, event="started", **facts):
    metadata = {"talon_job_id": job_id, "talon_event": event, **facts}
    talon.agent.ask(calls.Observe(metadata=metadata))


def listed(talon, **arguments):
    """The id and the source of each job, repeats included."""
    data = succeeded(talon.tool("talon_status", **arguments), "talon_status")
    jobs = need(data, "jobs", "the result of talon_status", list)
    return sorted((need(job, "id", "a job of talon_status"), job.get("source")) for job in jobs)


@clause("job.sources", promise="status-tool")
@each(
    "source, wanted",
    {
        "left-out": (None, ("registry", "observability")),
        "all": ("all", ("registry", "observability")),
        "registry": ("registry", ("registry",)),
        "local": ("local", ("registry",)),
        "observability": ("observability", ("observability",)),
        "external": ("external", ("observability",)),
    },
)
def test_filter_picks_by_source(talon, source, wanted):
    """One job is the agent's own, and another is known only from the store."""
    ids = {"registry": talon.claim().id, "observability": SEEN}
    observe(talon, repo=REPO, issue=9)
    assert listed(talon, source=source) == sorted((ids[name], name) for name in wanted), (
        "the jobs listed, by id and source, are those that the filter asks for"
    )


@clause("job.sources", promise="status-tool")
@pytest.mark.parametrize("source", ["all", "observability"])
def test_own_job_in_the_store_is_not_external(talon, source):
    """The agent's own job also reports to the store, under its id."""
    job = talon.claim()
    observe(talon, job.id)
    assert listed(talon, source=source) == ([(job.id, "registry")] if source == "all" else []), (
        "the jobs listed, by id and source, have the job only as the registry's"
    )


@clause("job.sources", promise="status-tool")
@each(
    "last, status",
    {
        "running": ("iteration", "running"),
        "completed": ("completed", "complete"),
        "failed": ("failed", "failed"),
    },
)
def test_latest_event_gives_the_state(talon, last, status):
    """A job elsewhere has reported twice."""
    observe(talon)
    observe(talon, event=last)
    assert listed(talon) == [(SEEN, "observability")], (
        "the jobs listed, by id and source, are just the observed one"
    )
    found = talon.jobs()[SEEN].get("status")
    assert ("running" if found in LIVE else found) == status, (
        "the observed job's status follows its latest event"
    )


@clause("job.listing")
def test_unknown_source_is_refused(talon):
    """The filter is misspelt, and an empty list would read as idle."""
    talon.claim()
    assert talon.tool("talon_status", source="registery").status == "error", (
        "talon_status is refused"
    )


@clause("job.listing")
def test_counts(talon):
    """Two jobs run and four have ended in different ways, here and elsewhere."""
    talon.claim(1)
    finished_job(talon, 2)
    talon.claim(3).engine.exit(1)
    talon.claim(4).cancel()
    observe(talon, "running-elsewhere")
    observe(talon, "rejected-elsewhere", "rejected")
    status = talon.status()
    assert (status.get("running"), status.get("completed")) == (2, 4), (
        "talon_status counts two jobs as `running` and four as `completed`"
    )


@clause("job.listing")
@WITH_RESTART
def test_own_job_names_its_subject(talon, restart):
    """A claim is listed by the agent that made it, or by the next."""
    job = talon.claim()
    if restart:
        talon.boot()
    assert (job.row.get("repo"), job.row.get("issue")) == (REPO, ISSUE), (
        "the job in talon_status has its repo and issue"
    )


@clause("job.listing")
def test_observed_job_keeps_what_earlier_events_said(talon):
    """Only the first of two events names the repository and the issue."""
    observe(talon, repo=REPO, issue=9)
    observe(talon, event="completed")
    row = talon.jobs().get(SEEN, {})
    assert (row.get("repo"), row.get("issue")) == (REPO, 9), (
        "the observed job has the repo and issue of its first event"
    )


@clause("job.listing")
@each("repo, jobs", {"same-issue": (REPO, 1), "same-number-elsewhere": ("other/kite", 2)})
def test_engines_own_report_is_no_second_job(talon, repo, jobs):
    """The store has a job under an id of the engine's, with the number of a local job's issue."""
    talon.claim()
    observe(talon, repo=repo, issue=ISSUE)
    assert len(listed(talon)) == jobs, (
        "the jobs listed are one for the same issue, and two for different ones"
    )


@clause("job.listing")
def test_event_without_an_id_is_no_job(talon):
    """The store has an event that names no job, beside one that does."""
    observe(talon, "")
    observe(talon)
    assert list(talon.jobs()) == [SEEN], (
        "the ids that talon_status lists are just the one that an event gave"
    )


@clause("job.listing")
def test_observed_job_is_listed_for_a_day(talon, world):
    """A job elsewhere reports once, and never again."""
    observe(talon)
    world.advance(23 * HOUR, stride=23 * HOUR)
    assert list(talon.jobs()) == [SEEN], "the observed job's id is still listed after 23 hours"
    world.advance(2 * HOUR, stride=2 * HOUR)
    assert list(talon.jobs()) == [], "no job is listed after 25 hours"


def boot_with_store(talon, store):
    give_context(talon, agent_name="Named", observability_store=store)
    return talon.boot()


@clause("job.listing")
def test_another_agents_jobs_are_not_listed(cold):
    """The store is shared, and has one job of this agent and one of another."""
    events = [{"talon_job_id": f"of-{name}", "agent_name": name} for name in ("Named", "Gull")]
    assert list(boot_with_store(cold, events).jobs()) == ["of-Named"], (
        "the ids that talon_status lists are just this agent's"
    )


@clause("job.listing")
def test_broken_store_hides_no_local_job(cold):
    """Every query of the store raises."""
    job = boot_with_store(cold, "broken").claim()
    assert job.id in text_of(cold.tool("talon_status").data), (
        "talon_status still lists the agent's own job"
    )
