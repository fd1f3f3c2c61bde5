"""How a trigger ends: by itself, by its timeout, by a cancel or with its agent."""

import dataclasses
import re

import pytest

from talon_conformance._triggering import AT_ONCE_S, FIRE, SETTLED_S, STUBBORN, lines_in, text_in
from talon_conformance.suite._shared.sweeps import FAULTS
from talon_conformance.suite.staging import clause, each
from talon_conformance.suite.triggers.helpers import answer_to, points
from talon_conformance.vocabulary import succeeded
from talon_simulator.clock import DAY, HOUR, MINUTE

SPAWNS = "sleep 9d & (sleep 9d &)"
"""An order that leaves a child, and a grandchild whose parent is gone."""
GOES_DOWN = pytest.mark.parametrize("how", ["stop", "crash"])


@clause("triggers.ending")
@each("code, status", {"zero": (0, "fired"), "one": (1, "errored"), "other": (47, "errored")})
def test_exit(triggers, world, code, status):
    """A script prints a thousand lines, one more to stderr, and exits."""
    trigger = triggers.directed()
    trigger.script.run(f"seq -f 'step %.0f' 1000; sleep 2; echo last-words >&2; exit {code}")
    wake = trigger.wake()
    assert (trigger.status, wake.payload.get("exit_code")) == (status, code), (
        "the status follows the exit code, which the wake has"
    )
    assert re.search(r"step 1000\s+last-words", text_in(wake)), "the wake has the end of the output"
    world.advance(HOUR, stride=300)
    assert trigger.statuses_told == [status], "the ending wakes the session once"


@clause("triggers.ending")
@each("order", {"script": "kill -KILL $$", "whole-group": "kill -KILL 0"})
def test_killed(triggers, order):
    """A script, or its whole group, is killed by someone other than the agent."""
    trigger = triggers.directed()
    trigger.script.run(order)
    trigger.wake()
    assert (trigger.status, trigger.statuses_told) == ("errored", ["errored"]), "it is errored"


@clause("triggers.ending")
def test_lines_come_before_the_ending(triggers, world):
    """A script prints three firing lines, the last without a newline, and exits at once."""
    trigger = triggers.create(f"printf '{FIRE}a\\n{FIRE}b\\n{FIRE}c'")
    world.advance(SETTLED_S)
    assert list(trigger.lines_told) == [3], "the wakes account for all three lines"
    assert trigger.statuses_told[-1:] == ["fired"], "the ending is the last wake"
    assert trigger.statuses_told.count("fired") == 1, "the ending wakes the session once"


@clause("triggers.ending")
@each(
    "order",
    {
        "obedient": SPAWNS,
        "stubborn": f"{STUBBORN}; {SPAWNS}",
        "without-descriptors": '(for n in {0..255}; do eval "exec $n>&-"; done; sleep 9d) & :',
    },
)
def test_children_do_not_outlive_it(triggers, order):
    """A script starts children that sleep for days, and exits 0."""
    trigger = triggers.directed()
    trigger.script.run(order)
    trigger.script.run("exit 0")
    trigger.wake()
    assert (trigger.status, trigger.script.processes) == ("fired", set()), (
        "the trigger is fired, and none of its processes is left"
    )


@clause("triggers.timeout")
@each(
    "arguments, seconds",
    {
        "default": ({}, DAY),
        "given": ({"timeout_seconds": 600}, 600),
        "longest": ({"timeout_seconds": 7 * DAY}, 7 * DAY),
    },
)
def test_deadline(triggers, world, arguments, seconds):
    """A silent script reaches its timeout, and exits 0 when it gets SIGTERM."""
    trigger = triggers.directed(**arguments)
    trigger.script.run("trap 'sleep 0.5; touch tidied; exit 0' TERM")
    world.advance(seconds - 30, stride=seconds // 20)
    assert (trigger.status, trigger.script.alive) == ("running", True), "it runs until its timeout"
    world.advance(30 + SETTLED_S)
    assert (trigger.status, trigger.script.processes) == ("timed_out", set()), "it has timed out"
    assert (world.home / "scripts" / "tidied").exists(), "the script had time to tidy up"
    assert trigger.statuses_told == ["timed_out"], "the timeout wakes the session once"


@clause("triggers.timeout")
def test_script_that_ignores_every_signal(triggers, world):
    """A script and its children ignore all that they can, and it starts more of them meanwhile."""
    trigger = triggers.directed(timeout_seconds=60)
    trigger.script.run(f"{STUBBORN}; sleep 55; while :; do sleep 9d & sleep 0.7; done")
    trigger.wake(within=60 + SETTLED_S)
    assert (trigger.status, trigger.script.processes) == ("timed_out", set()), (
        "it has timed out, and none of its processes is left"
    )


@clause("triggers.timeout")
def test_place_is_freed_although_a_process_escapes(triggers, world):
    """One of five triggers times out, with a child that is in a session of its own."""
    for number in range(4):
        triggers.directed(f"other-{number}")
    trigger = triggers.directed(timeout_seconds=60)
    trigger.script.run(f"{STUBBORN}; setsid sleep 9d &")
    world.advance(60 + SETTLED_S)
    assert (trigger.status, trigger.statuses_told) == ("timed_out", ["timed_out"]), (
        "it has timed out, and wakes the session once"
    )
    assert triggers.directed().status == "running", "its place and its name are free"


@clause("triggers.timeout")
def test_failure_just_before(triggers, world):
    """A script exits 3 a hundredth of a second before its timeout."""
    trigger = triggers.create("sleep 59.99; exit 3", timeout_seconds=60)
    world.advance(60 + SETTLED_S)
    assert (trigger.status, trigger.statuses_told) == ("errored", ["errored"]), "it is errored"


@clause("triggers.targeted")
@each("how, status", {"cancel": ("cancel", "cancelled"), "timeout": ("wait", "timed_out")})
def test_look_alike_is_spared(triggers, talon, world, how, status):
    """Another trigger has a child with the first one's id, command line and environment."""
    doomed, spared = triggers.directed("doomed", timeout_seconds=600), triggers.directed("spared")
    job = talon.claim()
    doomed.script.run(f"{SPAWNS}; export -p > variables; tr '\\0' ' ' < /proc/$$/cmdline > words")
    child = f"""ID={doomed.id} exec bash -c 'sleep 9d; :' {doomed.id} $(cat words)"""
    spared.script.run(f"(. ./variables; {child}) &")
    before = spared.script.processes
    doomed.call("cancel") if how == "cancel" else world.advance(600 + SETTLED_S)
    assert (doomed.status, doomed.script.processes) == (status, set()), "the first is stopped"
    assert (spared.status, spared.script.processes) == ("running", before), "the other is whole"
    assert job.engine.alive, "the job is unharmed"


@clause("triggers.targeted")
@pytest.mark.parametrize("verb", ["cancel", "delete", "logs", "bind"])
def test_id_that_is_not_the_sessions_own(triggers, talon, verb):
    """A tool is given an unknown id, a part of an id, a job's, and another session's."""
    own, theirs = triggers.directed(), triggers.of_session("session-2").directed()
    job = talon.claim()
    before = talon.agent.state_files()
    extra = {"resources": [{"name": "n", "tag": "t", "uri": "urn:x"}]} if verb == "bind" else {}
    ids = ["no-such-trigger", "", own.id[:-1], f"../{own.id}", job.id, theirs.id]
    answers = [triggers.call(verb, trigger_id=it, **extra).status for it in ids]
    assert answers == ["error"] * len(ids), "each id is refused"
    assert (own.script.alive, theirs.script.alive, job.engine.alive) == (True, True, True), (
        "both scripts and the job run on"
    )
    assert talon.agent.state_files() == before, "nothing is stored"
    assert list(triggers.listed()) == [own.id], "a session lists only its own triggers"
    assert own.call(verb, **extra).status == "ok", "the session's own id is accepted"


@clause("triggers.durable")
@each(
    "order, status",
    {"fired": ("exit", "fired"), "errored": ("exit 1", "errored"), "timed-out": (":", "timed_out")},
)
def test_final_status_stays(triggers, talon, world, order, status):
    """An ended trigger is cancelled, its agent crashes, and a day passes."""
    trigger = triggers.directed(timeout_seconds=60)
    trigger.script.run(order)
    trigger.wake(within=60 + SETTLED_S)
    trigger.call("cancel")
    assert trigger.status == status, "a cancel does not change a final status"
    talon.boot()
    world.advance(DAY, stride=2 * HOUR)
    assert trigger.status == status, "neither does a restart, or time"


@clause("triggers.durable")
@each("ending", {"cancel": "cancel", "timeout": "wait"})
def test_end_that_cannot_be_stored(triggers, talon, world, ending):
    """A trigger is stopped while no file can be written, and the agent then crashes."""
    trigger = triggers.directed(timeout_seconds=600)
    with talon.agent.failing("writes_fail"):
        if ending == "cancel":
            answer = trigger.call("cancel")
            reported = ["cancelled"] if answer.status == "ok" else []
        else:
            world.advance(600 + SETTLED_S)
            reported = trigger.statuses_told
        reported += {trigger.status} - {"running"}
    talon.agent.crash()
    assert trigger.script.processes == set(), "a full disk does not prevent the stop"
    talon.boot()
    world.advance(SETTLED_S)
    assert set(reported) <= {trigger.status}, "what was reported before the crash holds after it"


@clause("triggers.durable")
@FAULTS
def test_ending(triggers, talon, fault):
    """The end of a persistent trigger meets a crash or a full disk at each step in turn."""
    for point, attempt in points(talon, fault):
        trigger, earlier = triggers.directed(persistent=True), len(triggers.wakes)
        attempt(lambda: trigger.script.run("sleep 9d & exit 4"))  # noqa: B023
        assert (point, trigger.status, trigger.script.processes) == (point, "errored", set()), (
            f"after a fault at point {point}, the trigger is errored and its child gone"
        )
        assert triggers.wakes[earlier:], f"after a fault at point {point}, the session is told"
        assert trigger.statuses_told in ([], ["errored"]), "no ending is sent twice"


@clause("triggers.durable")
@FAULTS
@pytest.mark.parametrize("order", [":", STUBBORN], ids=["obeys", "ignores-signals"])
def test_cancel(triggers, talon, fault, order):
    """A cancel meets a crash or a full disk at each of its steps in turn."""
    for point, attempt in points(talon, fault):
        trigger = triggers.directed(persistent=True)
        trigger.script.run(order)
        answer = answer_to(triggers, attempt, "cancel", trigger_id=trigger.id)
        if answer and answer.status == "ok":
            assert (point, trigger.status) == (point, "cancelled"), "an ok cancel holds"
        assert (point, trigger.status == "running") == (point, bool(trigger.script.processes)), (
            f"after a fault at point {point}, it is running just if a process of it is"
        )
        trigger.call("cancel")
        ended = trigger.status
        talon.boot()
        assert (point, trigger.status, trigger.script.processes) == (point, ended, set()), (
            f"at point {point}, a retry stops it, and its status is the same after a restart"
        )


@clause("triggers.restart")
@GOES_DOWN
@each("order", {"obedient": SPAWNS, "stubborn": f"{STUBBORN}; {SPAWNS}"})
def test_ordinary_trigger_ends_with_its_agent(triggers, talon, world, how, order):
    """An ordinary trigger has children when its agent stops or crashes, and another boots."""
    trigger = triggers.directed()
    trigger.script.run(order)
    getattr(talon.agent, how)()
    if how == "stop":
        assert trigger.script.processes == set(), "a clean stop leaves none of its processes"
    talon.boot()
    world.advance(SETTLED_S)
    assert trigger.script.processes == set(), "the next agent leaves none, though it is not asked"
    assert (trigger.status, len(trigger.script.starts)) == ("terminated", 1), (
        "it is terminated, and not started again"
    )


def same_code_reinstalled(world):
    """The same code as another installation, which a host imports anew in another process."""
    (extra := world.simulator.root / "upgrade").mkdir(exist_ok=True)
    return dataclasses.replace(world.installation, paths=(*world.installation.paths, extra))


@clause("triggers.adopted")
@pytest.mark.parametrize("how", ["stop", "crash", "upgrade"])
def test_persistent_trigger_is_adopted(triggers, talon, world, how):
    """A persistent trigger fires before, while and after its agent is down."""
    trigger = triggers.directed(persistent=True)
    starts = trigger.script.starts
    trigger.script.fire("before")
    trigger.wake()
    talon.agent.crash() if how == "crash" else talon.agent.stop()
    trigger.script.fire("meanwhile", "again")
    world.advance(HOUR)
    talon.boot(installation=same_code_reinstalled(world) if how == "upgrade" else None)
    world.advance(SETTLED_S)
    assert (trigger.status, trigger.script.starts) == ("running", starts), "the same script runs"
    trigger.script.fire("after")
    assert text_in(trigger.wake(2)) == "after", "its next line wakes the session"
    assert (list(trigger.lines_told), trigger.row.get("fire_count")) == ([4], 4), (
        "each of its lines is accounted for once"
    )
    succeeded(trigger.call("cancel"), "talon_trigger_cancel")
    assert trigger.script.processes == set(), "the next agent can stop it"


@clause("triggers.adopted")
def test_deadline_is_kept(triggers, talon, world):
    """A persistent trigger has an hour, and its agent restarts after forty minutes."""
    trigger = triggers.directed(persistent=True, timeout_seconds=HOUR)
    world.advance(40 * MINUTE, stride=300)
    talon.boot()
    world.advance(19 * MINUTE, stride=60)
    assert trigger.status == "running", "it runs until its first deadline"
    world.advance(MINUTE + SETTLED_S)
    assert (trigger.statuses_told, trigger.script.processes) == (["timed_out"], set()), (
        "it times out at that deadline"
    )


@clause("triggers.adopted")
@each("order, status", {"exits": ("exit 5", "errored"), "overdue": (":", "timed_out")})
def test_end_while_no_agent_runs(triggers, talon, world, order, status):
    """While the agent is down, a persistent trigger exits or does not, and its deadline passes."""
    trigger = triggers.directed(persistent=True, timeout_seconds=HOUR)
    talon.agent.crash()
    trigger.script.run(order)
    world.advance(2 * HOUR)
    talon.boot()
    world.advance(SETTLED_S)
    assert (trigger.status, trigger.script.processes) == (status, set()), "its true end is listed"
    rows = [row for notice in triggers.notices for row in notice.payload.get("missed", [])]
    assert [row.get("status") for row in rows] == [status], "a notice tells of it"


@clause("triggers.recovery-notice")
def test_one_notice_for_each_session(triggers, talon, world):
    """While the agent is down, three triggers of two sessions fire many long lines."""
    others = triggers.of_session("session-2")
    lasting, ordinary = triggers.directed("lasting", persistent=True), triggers.directed("ordinary")
    theirs = others.directed("theirs", persistent=True)
    triggers.of_session("session-3").directed("silent", persistent=True)
    talon.agent.crash()
    for trigger, count in ((lasting, 300), (ordinary, 20), (theirs, 1)):
        trigger.script.run(f"seq -f '{FIRE}%0500.0f' {count}")
    talon.boot()
    world.advance(HOUR, stride=60)
    assert [lines_in(it) for it in triggers.wakes] == [
        {lasting.id: (300, 0), ordinary.id: (20, 0)}
    ], "the first session gets one notice, which counts the lines of both its triggers"
    assert [lines_in(it) for it in others.notices] == [{theirs.id: (1, 0)}], "so does the second"
    assert triggers.of_session("session-3").wakes == [], "a session that missed nothing gets none"
    assert len(text_in(triggers.wakes[0]).encode()) <= 16 << 10, "the notice is bounded"


@clause("triggers.recovery-notice")
@GOES_DOWN
def test_notice_comes_once(triggers, talon, world, how):
    """An ordinary trigger ends with its agent, which then restarts twice."""
    trigger = triggers.directed("merge-watch")
    getattr(talon.agent, how)()
    for _ in range(2):
        talon.boot()
        world.advance(SETTLED_S + AT_ONCE_S)
    assert [list(lines_in(it)) for it in triggers.wakes] == [[trigger.id]], "one wake is about it"
    assert [word in text_in(triggers.notices[0]) for word in ("merge-watch", "terminated")] == [
        True,
        True,
    ], "the notice's text names the trigger, and says that it was terminated"
