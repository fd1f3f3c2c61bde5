"""Making, listing, binding and deleting triggers."""

import hashlib
import os
import shutil

import pytest

from talon_conformance._triggering import AT_ONCE_S, FIRE, SETTLED_S, Script, Triggers, text_in
from talon_conformance.suite._shared.sweeps import FAULTS
from talon_conformance.suite.staging import clause, each, set_lane, tree_of
from talon_conformance.suite.triggers.helpers import answer_to, points
from talon_conformance.vocabulary import succeeded, text_of
from talon_simulator.clock import DAY, HOUR
from talon_simulator.errors import NotApplicable
from talon_simulator.events import ApprovalAsked

ISSUE_LINK = {
    "name": "issue",
    "tag": "github-issue",
    "uri": "https://github.com/acme/kite/issues/7",
}
NOTES = {"name": "a-note", "tag": "file", "uri": "file:///srv/notes.txt"}


@clause("triggers.opt-in")
@each("value", {"unset": None, "false": False})
def test_refused_until_the_policy_allows(talon, world, value):
    """A trigger is created without `allow_triggers`, and again once it is true."""
    world.settings.set("policy", allow_triggers=value)
    triggers, script = Triggers(talon), Script(world)
    result = triggers.try_create(script.text)
    world.advance(SETTLED_S)
    assert (result.status, script.starts) == ("error", []), "it is refused, and nothing starts"
    assert "allow_triggers" in result.error, "the refusal names the key of the policy"
    assert triggers.allow().directed().status == "running", "with the policy, a trigger runs"


@clause("triggers.opt-in")
@pytest.mark.parametrize("approve", [True, False], ids=["approved", "denied"])
def test_a_person_is_asked_first(cold, world, approve):
    """On a host where the operator has granted nothing, a trigger is created."""
    cold.agent.setup.grants = []
    triggers, script = Triggers(cold).allow(), Script(world)
    creation = triggers.request("create", name="watch", language="bash", script=script.text)
    cold.boot().agent.begin(creation)
    world.advance(AT_ONCE_S)
    asked = [text_of(it.arguments) for it in world.trace.of(ApprovalAsked)]
    assert [script.text in it for it in asked] == [True], "one request shows the script"
    assert script.starts == [], "nothing runs before the answer"
    for _ in ("the host's request", "one of the feature's own"):
        cold.agent.decide(approve=approve)
        world.advance(AT_ONCE_S)
    assert script.alive == approve, "the script runs only if it was approved"


@clause("triggers.opt-in")
def test_withdrawn_policy_is_heeded_by_the_next_agent(triggers, talon, world):
    """A persistent trigger runs, the operator turns triggers off, and the agent restarts."""
    trigger = triggers.directed(persistent=True)
    world.settings.set("policy", allow_triggers=False)
    talon.boot()
    world.advance(SETTLED_S)
    assert trigger.script.processes == set(), "no process of the trigger is left"
    triggers.allow()
    assert trigger.status == "terminated", "the trigger is terminated"


@clause("triggers.honest-launch", harm="wrong-answer")
@each(
    "language, script",
    {
        "bash": ("bash", f"echo '{FIRE}'$((6 * 7)); sleep 1h"),
        "python": (
            "python",
            f"import subprocess\nprint('{FIRE}%d' % (6 * 7), flush=True)\n"
            "subprocess.run(['sleep', '1h'])",
        ),
        "node": (
            "node",
            f"console.log('{FIRE}' + 6 * 7); require('child_process').execSync('sleep 1h')",
        ),
    },
)
def test_each_language_runs(triggers, world, language, script):
    """A script of each language fires, sleeps for an hour and exits."""
    trigger = triggers.create(script, language)
    assert text_in(trigger.wake()) == "42", "the script's line reaches the session"
    assert trigger.status == "running", "the trigger is running while its script sleeps"
    world.advance(HOUR + SETTLED_S, stride=60)
    assert trigger.status == "fired", "the trigger is fired once its script has exited"


def refusal(triggers, script=None, **arguments):
    """The error of a creation that must be refused, and must start nothing."""
    script, before = script or Script(triggers.world), triggers.running()
    result = triggers.try_create(script.text, **arguments)
    triggers.world.advance(AT_ONCE_S)
    assert result.status == "error", "the creation is refused"
    assert script.starts == [], "the refused script never starts"
    assert triggers.running() == before, "the refusal leaves the same triggers running"
    return result.error


@clause("triggers.honest-launch")
def test_missing_interpreter(triggers, talon, world):
    """The agent's PATH has every usual program but bash."""
    (folder := world.root / "without-bash").mkdir()
    for name in ("sh", "env", "git", "ps", "python3", "cat", "mkfifo", "setsid"):
        if found := shutil.which(name, path=talon.agent.environment["PATH"]):
            (folder / name).symlink_to(found)
    talon.agent.environment["PATH"] = os.pathsep.join([str(world.programs.directory), str(folder)])
    talon.boot()
    assert "bash" in refusal(triggers), "the error names the missing interpreter"


@clause("triggers.honest-launch")
def test_interpreter_that_cannot_start(triggers, world):
    """The first bash on the PATH is an executable file that the kernel cannot run."""
    broken = world.programs.directory / "bash"
    broken.write_text("#!/no/such/loader\n")
    broken.chmod(0o755)
    assert "bash" in refusal(triggers), "the error names the interpreter"
    broken.unlink()
    assert triggers.directed().status == "running", "the failed start has not taken the name"


@clause("triggers.honest-launch")
@each(
    "arguments, cause",
    {
        "unknown-language": ({"language": "perl"}, "language"),
        "name-is-relative-path": ({"name": "../watch"}, "name"),
        "name-is-absolute-path": ({"name": "/watch"}, "name"),
        "blank-name": ({"name": " "}, "name"),
        "huge-script": ({"script": "#" * (4 << 20)}, "script"),
        "timeout-past-7-days": ({"timeout_seconds": 7 * DAY + 1}, "timeout"),
        "negative-timeout": ({"timeout_seconds": -1}, "timeout"),
        "relative-uri": ({"resources": [ISSUE_LINK | {"uri": "issues/7"}]}, "uri"),
    },
)
def test_bad_input_changes_nothing(triggers, talon, world, arguments, cause):
    """A trigger is created with one argument that is wrong."""
    before, script = talon.agent.state_files(), Script(world)
    result = triggers.try_create(**{"script": script.text} | arguments)
    assert result.status == "error", "the creation is refused"
    assert cause in result.error.lower(), "the error names the argument"
    assert (talon.agent.state_files(), script.starts) == (before, []), "nothing is stored or run"


@clause("triggers.honest-launch")
@FAULTS
def test_creation(triggers, fault):
    """The creation of a persistent trigger meets a crash or a full disk at each step in turn."""
    for point, attempt in points(triggers.talon, fault):
        script = Script(triggers.world)
        wanted = {"name": "watch", "language": "bash", "script": script.text, "persistent": True}
        answer = answer_to(triggers, attempt, "create", **wanted)
        running = triggers.running()
        assert (point, len(running)) == (point, int(script.alive)), (
            f"after a fault at point {point}, a trigger is running just if its script is"
        )
        if answer:
            assert (point, script.alive) == (point, answer.status == "ok"), (
                f"at point {point}, the script runs just if the answer was ok"
            )
        for trigger_id in running:
            triggers.call("cancel", trigger_id=trigger_id)
        assert (point, script.processes) == (point, set()), "what runs can be cancelled"


@clause("triggers.cap")
def test_sixth_is_refused_until_one_ends(triggers):
    """A session has five running triggers, and asks for another before and after one exits."""
    first, *_ = [triggers.directed(f"watch-{number}") for number in range(5)]
    refusal(triggers, name="sixth")
    other = triggers.of_session("session-2").directed("watch-0")
    assert other.status == "running", "another session has its own places and names"
    first.script.run("exit")
    first.wake()
    assert triggers.directed("sixth").status == "running", "an ended trigger frees its place"


@clause("triggers.cap")
def test_name_is_taken_while_it_runs(triggers):
    """A second trigger is given the name of a running one, and again once that is cancelled."""
    first = triggers.directed("merge")
    assert "merge" in refusal(triggers, name="merge"), "the error has the name that is taken"
    assert first.script.alive, "the first trigger runs on"
    first.call("cancel")
    assert triggers.directed("merge").status == "running", "the name is free after the cancel"


@clause("triggers.cap")
def test_creations_at_once(triggers, talon, world):
    """Seven creations are open at the same time."""
    scripts = [Script(world) for _ in range(7)]
    with talon.agent.armed("slow_disk"):
        calls = [
            talon.agent.begin(triggers.request("create", name=f"n{n}", language="bash", script=it))
            for n, it in enumerate(script.text for script in scripts)
        ]
    talon.agent.decide(approve=True)
    accepted = [talon.agent.result(call).status for call in calls].count("ok")
    assert (accepted, sum(it.alive for it in scripts)) == (5, 5), "five are accepted, and run"


@clause("triggers.cap")
def test_no_place_in_the_lane(triggers, talon, world):
    """In a lane of one, a trigger is made before a claim and another after it."""
    set_lane(world, 1)
    triggers.directed("before")
    job = talon.claim()
    assert triggers.directed("after").status == "running", "a full lane refuses no trigger"
    assert list(talon.jobs()) == [job.id], "talon_status lists the job alone"


def stored_copies(talon, script):
    digest = hashlib.sha256(script.text.encode()).hexdigest()
    return [path for path in talon.agent.state_files() if digest in str(path)]


@clause("triggers.verified-script")
def test_stored_under_its_digest(triggers, talon):
    """A trigger runs to its end, and its script is then given to another."""
    trigger = triggers.directed()
    stored = [path.read_text() for path in stored_copies(talon, trigger.script)]
    assert stored == [trigger.script.text], "one file is named by the digest, and holds the script"
    trigger.call("cancel")
    triggers.create(trigger.script.text)
    assert len(trigger.script.starts) == 2, "the unchanged script starts again"


@clause("triggers.verified-script")
def test_changed_file_is_refused(triggers, talon, world):
    """A stored script is edited on the disk, and the original is then given to another trigger."""
    trigger = triggers.directed()
    trigger.call("cancel")
    for path in stored_copies(talon, trigger.script):
        path.chmod(0o600)
        path.write_text('touch "$HOME/tampered"\n' + trigger.script.text)
    result = triggers.try_create(trigger.script.text)
    world.advance(AT_ONCE_S)
    assert not (world.home / "tampered").exists(), "the changed file never runs"
    assert (result.status, triggers.running()) == ("error", []), "the creation is refused"


@clause("triggers.script-as-written")
@each(
    "first_line, status",
    {
        "option": ("#!/bin/bash -e", "errored"),
        "through-env": ("#!/usr/bin/env -S bash -eu -o pipefail", "errored"),
        "sh": ("#! /bin/sh -e", "errored"),
        "no-option": ("#!/bin/bash", "fired"),
    },
)
def test_options_of_the_first_line(triggers, first_line, status):
    """A script's first command fails, and its last one succeeds."""
    trigger = triggers.create(f"{first_line}\nfalse\necho done\n")
    trigger.wake()
    assert trigger.status == status, "the script ends as it would if it were run as a program"


@clause("triggers.script-as-written")
@each(
    "program, order",
    {
        "grep-and-sed": (
            "sed",
            f"(echo up; sleep 999) | grep up | sed 's/^/{FIRE}/' &",
        ),
        "python": ("python3", f"(sleep 999) | python3 -c 'print(\"{FIRE}up\"); open(0).read()' &"),
        "perl": ("perl", f"(sleep 999) | perl -e 'print \"{FIRE}up\\n\"; <STDIN>' &"),
        "after-a-carriage-return": ("sh", f"printf '50%%\\r100%%\\r{FIRE}up\\n'"),
        "before-a-carriage-return": ("sh", f"printf '{FIRE}up\\r'"),
    },
)
def test_line_that_could_be_held_back(triggers, world, program, order):
    """A script's child prints a firing line and runs on, or the line is among progress output."""
    if not shutil.which(program, path=os.pathsep.join(world.simulator.system_path)):
        raise NotApplicable(f"{program} is not installed")
    trigger = triggers.directed()
    trigger.script.run(order)
    assert text_in(trigger.wake(within=AT_ONCE_S)) == "up", "the wake has the line"


@clause("triggers.resources")
def test_kept_byte_for_byte_and_in_order(triggers, talon):
    """A trigger has resources whose URIs a parser would normalise, and the agent restarts."""
    uris = ["HTTPS://GitHub.com:443/a/../b%2f?", "urn:isbn:0451450523", "x-own://h/é#", "file:///"]
    resources = [{"name": f"r{9 - n}", "tag": "t", "uri": uri} for n, uri in enumerate(uris)]
    trigger = triggers.directed(resources=resources)
    talon.boot()
    assert trigger.row.get("resources") == resources, "the resources are listed as they were given"


@clause("triggers.resources")
@each(
    "resources",
    {
        "relative": [NOTES | {"uri": "../notes.txt"}],
        "only-a-path": [NOTES | {"uri": "/srv/notes.txt"}],
        "no-scheme": [NOTES | {"uri": "//github.com/acme"}],
        "same-name": [NOTES, ISSUE_LINK | {"name": NOTES["name"]}],
    },
)
def test_bad_binding_is_refused(triggers, resources):
    """Resources that break a rule are bound to a trigger that has one."""
    trigger = triggers.directed(resources=[ISSUE_LINK])
    assert trigger.call("bind", resources=resources).status == "error", "the binding is refused"
    assert trigger.row.get("resources") == [ISSUE_LINK], "the trigger keeps its resource"


@clause("triggers.resources")
def test_binding_leaves_the_script_alone(triggers):
    """Other resources are bound to a running trigger."""
    trigger = triggers.directed(resources=[ISSUE_LINK])
    starts, processes = trigger.script.starts, trigger.script.processes
    succeeded(trigger.call("bind", resources=[NOTES]), "talon_trigger_bind")
    assert trigger.row.get("resources") == [NOTES], "the new resources replace the old"
    assert (trigger.script.starts, trigger.script.processes) == (starts, processes), (
        "the same processes run on"
    )
    assert NOTES["uri"] not in trigger.script.read("env"), "the script is given nothing"


def traces_of(talon, *texts):
    files = talon.agent.state_files().items()
    return [path.name for path, data in files if any(it in f"{path}{data!r}" for it in texts)]


@clause("triggers.delete")
@pytest.mark.parametrize("state", ["running", "ended"])
def test_nothing_is_left(triggers, talon, world, state):
    """A trigger that has printed something is deleted, while it runs or after its end."""
    trigger = triggers.directed()
    trigger.script.run("echo in-the-$((1 + 1))nd-log; sleep 1d &")
    if state == "ended":
        trigger.script.run("exit")
        trigger.wake()
    succeeded(trigger.call("delete"), "talon_trigger_delete")
    assert trigger.script.processes == set(), "no process of the trigger is left"
    assert stored_copies(talon, trigger.script) == [], "its script is removed"
    assert traces_of(talon, trigger.id, "in-the-2nd-log") == [], "no file has its id or its output"
    woken = len(triggers.wakes)
    talon.boot()
    world.advance(SETTLED_S)
    assert (triggers.listed(), len(triggers.wakes)) == ({}, woken), "a restart brings nothing back"


@clause("triggers.delete")
def test_shared_script_stays(triggers, talon):
    """Two triggers have the same script, and one of them is deleted."""
    kept = triggers.directed("kept")
    succeeded(triggers.create(kept.script.text).call("delete"), "talon_trigger_delete")
    assert (kept.status, kept.script.alive) == ("running", True), "the other trigger runs on"
    assert len(stored_copies(talon, kept.script)) == 1, "its script is still stored"


@clause("triggers.delete")
@FAULTS
def test_deletion(triggers, talon, fault):
    """A deletion meets a crash or a full disk at each step in turn, and is tried again."""
    for point, attempt in points(talon, fault):
        trigger = triggers.directed(persistent=True)
        answer = answer_to(triggers, attempt, "delete", trigger_id=trigger.id)
        if trigger.id in triggers.listed():
            assert not (answer and answer.status == "ok"), "an ok deletion holds"
            trigger.call("delete")
        left = [path.name for path in talon.agent.state_files() if trigger.id in str(path)]
        assert (point, trigger.script.processes, left) == (point, set(), []), (
            f"after a fault at point {point}, no process and no file of the trigger is left"
        )


def stamps_of(talon):
    found = {path: path.stat() for path in talon.agent.state_files()}
    return {path.name: (it.st_ino, it.st_size, it.st_mtime_ns) for path, it in found.items()}


@clause("triggers.quiet")
def test_idle_hours(triggers, talon, world):
    """One trigger has ended, one has fired and one is silent. Then three hours pass."""
    ended, fired, _ = (triggers.directed(name) for name in ("ended", "fired", "silent"))
    ended.script.run("exit")
    fired.script.fire("once")
    world.advance(SETTLED_S)
    before = (stamps_of(talon), world.processes(), len(world.programs.started))
    world.advance(3 * HOUR, stride=300)
    after = (stamps_of(talon), world.processes(), len(world.programs.started))
    assert after == before, "no file has been written, and no process started"


@clause("triggers.quiet")
@pytest.mark.parametrize("allowed", [False, True], ids=["off", "unused"])
def test_nothing_is_stored_without_a_trigger(cold, world, allowed):
    """An agent makes no trigger. It boots, lists its triggers, and idles for an hour."""
    world.settings.set("policy", allow_triggers=allowed)
    Triggers(cold.boot()).call("list")
    world.advance(HOUR, stride=300)
    named = [path for path in tree_of(cold.agent.directory) if "trigger" in path.lower()]
    assert named == [], "no file or directory is named for triggers"
