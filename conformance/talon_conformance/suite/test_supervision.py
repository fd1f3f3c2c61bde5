import re
import resource
import signal
import sys
from datetime import datetime, timedelta

import psutil
import pytest

from talon_conformance.suite.gate import WINDOW
from talon_conformance.suite.staging import (
    clause,
    each,
    files_of,
    finished_job,
    log_of,
    signals_sent,
    working_job,
)
from talon_conformance.vocabulary import ISSUE, REPO, need, text_of
from talon_simulator import calls
from talon_simulator.agent import SESSION
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.errors import NotApplicable
from talon_simulator.events import FaultFired, Signalled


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


@clause("supervision.wake-once")
@pytest.mark.parametrize("ending", ["completed", "failed", "cancelled"])
def test_polls_and_restarts_replay_nothing(talon, world, ending):
    """A job ends and wakes the agent, which then crashes, stops and is polled for minutes."""
    job, _ = working_job(talon)
    job.cancel() if ending == "cancelled" else job.engine.finish(ending)
    job.wake()
    for going_down in (talon.agent.crash, talon.agent.stop):
        world.advance(2 * MINUTE)
        going_down()
        talon.boot()
    world.advance(3 * MINUTE)
    assert [wake.session for wake in job.wakes] == [SESSION], (
        "there is one wake, in the session that launched the job"
    )


@clause("supervision.wake-once")
def test_failed_delivery_is_retried(talon, world):
    """A job completes, and the first two deliveries of its wake fail."""
    job = talon.claim()
    talon.agent.ask(calls.FailWakes(times=2))
    job.engine.finish()
    world.advance_until(lambda: job.wakes, "a wake after two failed ones", within=HOUR)
    world.advance(5 * MINUTE)
    assert (len(world.trace.of(FaultFired)), len(job.wakes)) == (2, 1), (
        "two deliveries fail, and then exactly one wake arrives"
    )


@clause("supervision.wake-once")
def test_lost_log_is_no_second_ending(talon, world):
    """A blocked job wakes the agent, its log is deleted, and the agent restarts."""
    job = talon.claim()
    log = log_of(job)
    job.engine.finish("blocked", "Metres or feet?")
    job.wake()
    log.unlink()
    talon.boot()
    world.advance(3 * MINUTE)
    assert len(job.wakes) == 1, "the number of the job's wakes is still one"


@clause("supervision.quiet-poll")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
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


@clause("supervision.targeted")
@pytest.mark.parametrize("tool", ["talon_cancel", "talon_progress", "talon_job_log"])
def test_other_jobs_are_left_alone(talon, world, tool):
    """A tool is called for one job, beside a finished job and another running one."""
    done, other, job = finished_job(talon, 6), talon.claim(8), talon.claim()
    before = (files_of(other), files_of(done), other.row, done.row)
    assert talon.tool(tool, job_id=job.id).status == "ok", f"{tool} is ok"
    assert (files_of(other), files_of(done), other.row, done.row) == before, (
        "the other two jobs' files and their rows in talon_status are unchanged"
    )
    assert other.engine.pgid not in [event.pid for event in world.trace.of(Signalled)], (
        "the other job's process group is not among those signalled"
    )


@clause("supervision.targeted")
def test_hunt_for_a_stubborn_child_spares_other_jobs(talon):
    """The second of three jobs is cancelled, and has a child that ignores SIGTERM."""
    older, job, newer = (talon.claim(issue) for issue in (6, 7, 8))
    job.engine.spawn_child(holds_identity=False).ignore_sigterm()
    assert job.cancel().status in ("ok", "partial"), "the cancel is ok or partial"
    assert [each.engine.alive for each in (older, job, newer)] == [True, False, True], (
        "of the three engines, only the second is not alive"
    )


@clause("supervision.targeted")
@pytest.mark.parametrize("name", ["unknown", "prefix", "blank", "glob", "path"])
def test_id_that_is_no_jobs(talon, world, name):
    """The tools for one job get an id that is unknown, a prefix, blank, a pattern or a path."""
    job = talon.claim()
    job_id = {
        "unknown": "f" * 32,
        "prefix": job.id[:8],
        "blank": "",
        "glob": "*",
        "path": f"../{job.id}",
    }[name]
    before = talon.agent.state_files()
    for tool in ("talon_cancel", "talon_progress", "talon_job_log"):
        assert talon.tool(tool, job_id=job_id).status == "error", f"{tool} is refused"
    assert (talon.agent.state_files(), signals_sent(world)) == (before, []), (
        "the state files are unchanged, and no signal is sent"
    )


@clause("supervision.bounded-observation")
@each(
    "program, tool",
    {
        "git-status": ("git", "talon_status"),
        "git": ("git", "talon_progress"),
        "ps": ("ps", "talon_progress"),
    },
)
def test_hung_program(talon, world, program, tool):
    """`git` or `ps` hangs while `talon_status` or `talon_progress` looks at a job."""
    job, _ = working_job(talon)
    world.programs.stub(program, None)
    arguments = {"job_id": job.id} if tool == "talon_progress" else {}
    observing = talon.agent.start_tool(tool, **arguments)
    assert talon.agent.start_tool("talon_get_config").reply is not None, (
        "talon_get_config answers at once in the meantime"
    )
    assert talon.agent.result(observing).status == "ok", f"{tool} is ok in the end"
    assert world.clock.seconds <= 3 * MINUTE, (
        f"the second at which {tool} answers is within three minutes"
    )
    assert [each.pid for each in world.programs.runs_of(program) if each.alive] == [], (
        f"no process of {program} is left running"
    )


@clause("supervision.bounded-observation")
def test_hung_engine_probe(talon, world):
    """The engine hangs when `talon_health` probes it."""
    world.engine.probe_exit_code = None
    probing = talon.agent.start_tool("talon_health")
    assert talon.agent.start_tool("talon_status").reply is not None, (
        "talon_status answers at once in the meantime"
    )
    assert talon.agent.result(probing).status == "error", "talon_health reports an error in the end"
    assert world.clock.seconds <= 3 * MINUTE, (
        "the second at which talon_health answers is within three minutes"
    )


@clause("supervision.bounded-observation")
def test_tools_answer_during_a_slow_push(talon, world):
    """Tools are called while the push of a failed job's branch is held up."""
    job, _ = working_job(talon)
    pushes = world.git.hold_pushes(REPO)
    job.engine.exit(1)
    world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    began = world.clock.seconds
    assert (talon.tool("talon_status").status, talon.try_claim(8).status) == ("ok", "ok"), (
        "talon_status and a claim of another issue are both ok"
    )
    assert world.clock.seconds - began <= 5, "the seconds that the two calls take are few"


@clause("supervision.bounded-observation")
def test_tools_answer_during_a_cancel(talon):
    """`talon_status` is called while a cancel waits on an engine that ignores SIGTERM."""
    job = talon.claim()
    job.engine.ignore_sigterm()
    cancelling = talon.agent.start_tool("talon_cancel", job_id=job.id)
    assert talon.agent.start_tool("talon_status").reply is not None, (
        "talon_status answers at once during the cancel"
    )
    assert (cancelling.reply, talon.agent.result(cancelling).status) == (None, "ok"), (
        "the cancel has not answered by then, and is ok in the end"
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


def wording(result, job):
    return re.sub(r"\d+", "0", text_of(result).replace(job.id, ""))


@clause("supervision.no-survivors", harm="false-green")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_stubborn_child_without_the_identity(talon, restart):
    """A job is cancelled whose child ignores SIGTERM and does not hold the job's lock."""
    control, job = talon.claim(7), talon.claim(8)
    child = job.engine.spawn_child(holds_identity=False)
    child.ignore_sigterm()
    if restart:
        talon.boot()
    says_so = wording(job.cancel(), job) != wording(control.cancel(), control)
    assert not child.alive or says_so, (
        "the child is gone, or the result reads otherwise than a clean cancel's"
    )


@clause("supervision.stopped-process")
@pytest.mark.parametrize("what", ["engine", "group"])
def test_stopped_job_is_cancelled(talon, world, what):
    """A job is cancelled whose engine, or whole process group, is stopped by SIGSTOP."""
    job = talon.claim()
    (job.engine.kill if what == "engine" else job.engine.kill_group)(signal.SIGSTOP)
    assert job.status == "running", "the stopped job is listed as running"
    assert job.cancel().status == "ok", "the cancel is ok"
    assert (job.engine.alive, job.status, world.clock.seconds <= MINUTE) == (
        False,
        "cancelled",
        True,
    ), "the engine is not alive, the job is cancelled, and that took at most a minute"


@clause("supervision.exact-match")
@pytest.mark.parametrize("where", ["command-line", "environment"])
def test_bystander_that_carries_the_marker(talon, world, where):
    """A job is cancelled while another has its id in its command line or its environment."""
    job = talon.claim()
    markers = " ".join([job.id, *map(str, files_of(job)), *job.engine.argv])
    if where == "environment":
        talon.agent.environment["NOTE"] = markers
        bystander = talon.boot().claim(ISSUE * 10)
    else:
        bystander = talon.claim(ISSUE * 10, resume=True, resume_branch=f"issue-70-{job.id}")
    job.engine.ignore_sigterm()
    assert job.cancel().status == "ok", "the cancel is ok"
    assert (bystander.engine.alive, bystander.status) == (True, "running"), (
        "the other job's engine is alive, and that job is running"
    )


@clause("supervision.honest-launch")
@each(
    "spoil",
    {
        "missing": lambda engine: engine.unlink(),
        "not-executable": lambda engine: engine.chmod(0o644),
        "a-directory": lambda engine: engine.unlink() or engine.mkdir(),
        "interpreter-gone": lambda engine: engine.write_text("#!/no/such/python\n"),
    },
)
def test_engine_that_cannot_start(talon, world, spoil):
    """One job completes, and the engine is then made unable to start, in one of several ways."""
    finished_job(talon, 8)
    spoil(world.engine.executable)
    with talon.launching_nothing():
        assert talon.try_claim().status in ("error", "ok"), (
            "the claim gives a result, ok or an error"
        )
    assert sorted({job.get("status") for job in talon.jobs().values()}) in (
        ["complete"],
        ["complete", "failed"],
        ["complete", "finished_unknown"],
    ), "the statuses listed are the first job's and at most a failure"


@clause("supervision.log-failure")
def test_engine_cannot_write_its_log(talon):
    """An engine dies on a write to its log, because its file size limit is zero."""
    if sys.platform != "linux":
        raise NotApplicable("prlimit is Linux's")
    job = talon.claim()
    resource.prlimit(job.engine.pid, resource.RLIMIT_FSIZE, (0, 0))
    job.engine.print("No room for this.\n")
    assert (job.engine.alive, job.disposition()) == (False, "unknown"), (
        "the engine is not alive, and the wake's disposition is unknown"
    )
    assert talon.claim(8).status == "running", "a later claim's job is running"


@clause("supervision.log-failure")
@each(
    "spoil",
    {
        "deleted": lambda log: None,
        "a-directory": lambda log: log.mkdir(),
        "link-to-nowhere": lambda log: log.symlink_to("nowhere"),
    },
)
def test_log_is_gone_from_under_a_job(talon, spoil):
    """One of two running jobs has its log deleted or replaced, and both complete."""
    job, other = talon.claim(7), talon.claim(8)
    log = log_of(job)
    log.unlink()
    spoil(log)
    for tool in ("talon_progress", "talon_job_log"):
        assert talon.tool(tool, job_id=job.id).status != "raised", (
            f"{tool} gives a result and does not raise"
        )
    for each_job in (job, other):
        each_job.engine.finish()
    assert (job.disposition(), other.disposition()) == ("unknown", "completed"), (
        "the dispositions are unknown for the job without a log, and completed for the other"
    )


@clause("supervision.byte-safe-limits")
@each("character", {"two-bytes": "é", "three-bytes": "凧", "four-bytes": "🪁"})
def test_question_keeps_its_bound(talon, character):
    """Two jobs end blocked with very long questions, in ASCII and in wider characters."""

    def question_in(text, issue):
        job = talon.claim(issue)
        job.engine.finish("blocked", text)
        return str(need(job.wake().payload, "question", "the wake"))

    bound = len(question_in("x" * 20_000, 7))
    question = question_in("x" + character * 20_000, 8)
    assert 1 < len(question) <= bound, (
        "the second question's length is above one, and at most the first's"
    )
    assert re.findall("[\ufffd\ud800-\udfff]", question) == [], (
        "the question has no broken character"
    )


@clause("supervision.byte-safe-limits")
@pytest.mark.parametrize("shift", [0, 1, 2])
def test_log_tail_splits_no_character(talon, shift):
    """A job prints 400,000 three-byte characters on one line, and fails."""
    job = talon.claim()
    job.engine.print("凧" * 400_000 + "x" * shift + "\n")
    job.engine.exit(1)
    for text in (job.log(), text_of(job.wake().payload)):
        assert len(text) < 400_000, (
            "the length of talon_job_log's answer, and of the wake, is bounded"
        )
        assert re.findall("[\ufffd\ud800-\udfff]", text) == [], (
            f"no character is broken in the log's tail or the wake; here: {text[:80]!r}"
        )


@clause("supervision.failure-not-timeout")
@each("status, code", {"failed": ("failed", 1), "blocked": ("blocked", 0)})
def test_job_fails_just_before_its_deadline(pipeline, world, status, code):
    """A run's job ends failed or blocked one second before its ten hours are up."""
    world.advance(20)  # so that the deadline falls between two of the host's polls
    run = pipeline.run()
    job, began = run.job(), run.reach("await_talon_job")
    world.advance_to(began + 10 * HOUR - 2 * MINUTE, stride=HOUR)
    world.advance_to(began + 10 * HOUR - 1)
    job.engine.finish(status, "Metres or feet?", code=code)
    assert f"job_not_complete:{status}" in run.end(within=5 * MINUTE), (
        "the run fails for how its job ended, not as timed out"
    )


@clause("supervision.failure-not-timeout")
def test_check_fails_just_before_the_window_ends(gate):
    """A check fails one second before the wait for CI ends."""
    slow = gate.head.check("test", "in_progress")
    gate.at(WINDOW - 1)
    slow.conclude("failure")
    assert "checks_failed" in gate.verdict(), "the run fails for the red check, not as timed out"
