"""A signal reaches every process of its job, and no other."""

import json
import re
import signal
import sys

import pytest

from talon_conformance.suite._shared.identity import reissue_number
from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite._shared.pushes import held_push, release
from talon_conformance.suite.staging import clause, each, files_of, finished_job, signals_sent
from talon_conformance.vocabulary import ISSUE, text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Signalled

SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1}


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


@clause("supervision.targeted")
def test_job_claimed_during_anothers_push_is_kept(talon, world):
    """Another issue is claimed while a failed job's push is held up, and the agent restarts."""
    job, _, pushes, polling = held_push(talon)
    other = talon.claim(8)
    release(world, pushes)
    talon.agent.finish(polling)
    talon.boot()
    assert (job.status, other.status) == ("failed", "running"), (
        "the first job has failed, and the new one is running"
    )


def wording(result, job):
    return re.sub(r"\d+", "0", text_of(result).replace(job.id, ""))


@clause("supervision.no-survivors", harm="false-green")
@WITH_RESTART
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


# The simulated engine is a shell, which changes its own mask. So this program looks first.
_WITNESS = """#!{python} -IS
import json, os, signal, sys
own = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these itself
ignored = [n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN]
found = [sorted(set(ignored) - set(own)), sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))]
if "claim" in sys.argv:
    with open({report!r}, "w") as file:
        json.dump(found, file)
for number in own:
    signal.signal(number, signal.SIG_DFL)
os.execv({engine!r}, [{engine!r}, *sys.argv[1:]])
"""


@clause("supervision.default-signals")
@each(
    "ignored, blocked",
    {"neither": (set(), set()), "ignored": (SIGNALS, set()), "blocked": (set(), SIGNALS)},
)
def test_engine_starts_with_default_signals(cold, world, ignored, blocked):
    """The agent was started with five signals ignored, or blocked."""
    python, witness, report = (world.root / it for it in ("python", "witness", "signals.json"))
    python.symlink_to(sys.executable)
    engine = str(world.engine.executable)
    witness.write_text(_WITNESS.format(python=python, report=str(report), engine=engine))
    witness.chmod(0o755)
    world.settings.set("runtime", engine_executable=witness)
    cold.agent.ignored_signals, cold.agent.blocked_signals = ignored, blocked
    cold.boot().claim()
    assert json.loads(report.read_text()) == [[], []], (
        "the signals that the engine starts with ignored, and those blocked, are none"
    )


@clause("supervision.default-signals")
@pytest.mark.parametrize("state", ["ignored", "blocked"])
def test_engine_can_obey_a_cancel(cold, world, state):
    """The agent was started with SIGTERM ignored or blocked, and cancels a job."""
    getattr(cold.agent, f"{state}_signals").add(signal.SIGTERM)
    job = cold.boot().claim()
    job.cancel()
    assert (signals_sent(world), job.status) == (["SIGTERM"], "cancelled"), (
        "SIGTERM alone is sent, and the job is cancelled"
    )


@clause("supervision.reused-group")
@pytest.mark.parametrize("leader", ["gone", "alive"])
def test_cancel_spares_the_group_that_has_the_number_now(talon, world, leader):
    """A child outside the group holds the job's lock, and another group has the job's number."""
    job, stranger = talon.claim(7), talon.claim(8)
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    if leader == "gone":
        stranger.engine.kill_wrapper()
    reissue_number(job, to=stranger)
    job.cancel()
    assert stranger.engine.alive, "the engine whose group now has that number is still alive"


@clause("supervision.reused-group")
def test_eviction_spares_the_group_that_has_the_number_now(talon, world):
    """A job is due to be evicted, and a group without a leader has its number."""
    job, stranger = talon.claim(7), talon.claim(8)
    job.engine.wedge()
    job.engine.spawn_child(holds_identity=True, leaves_group=True)
    stranger.engine.kill_wrapper()
    reissue_number(job, to=stranger)
    world.advance(3 * HOUR, stride=20 * MINUTE)
    assert stranger.engine.alive, "the engine whose group now has that number is still alive"


@clause("supervision.reused-group", harm="wrong-answer")
def test_own_group_without_a_leader_is_cancelled(talon):
    """The leader of the job's own group is gone, and its engine works on."""
    job = talon.claim()
    job.engine.kill_wrapper()
    talon.boot()
    assert (job.cancel().status, job.engine.alive) == ("ok", False), (
        "the cancel is ok, and the engine is not alive"
    )


@clause("supervision.cancel-result")
@each(
    "before, cancelled, status",
    {
        "running": (lambda job: None, True, "cancelled"),
        "cancelled": (lambda job: job.cancel(), True, "cancelled"),
        "complete": (lambda job: job.engine.finish(), False, "complete"),
        "failed": (lambda job: job.engine.exit(1), False, "failed"),
    },
)
def test_result_says_what_became_of_the_job(talon, before, cancelled, status):
    """A job is cancelled while it runs, a second time, or after it has ended by itself."""
    job = talon.claim()
    before(job)
    result = job.cancel()
    said = [result.data.get(key) for key in ("job_id", "cancelled", "status")]
    assert (result.status, said, job.status) == ("ok", [job.id, cancelled, status], status), (
        "the cancel is ok, its job_id, cancelled and status fit, and talon_status agrees"
    )
