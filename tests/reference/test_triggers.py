"""What the reference's triggers do beyond the clauses, and the example of their page."""

import shutil

import pytest

from checkout import ROOT
from talon_conformance._triggering import SETTLED_S, STUBBORN, Triggers, text_in
from talon_conformance.suite.staging import tree_of, twin_of
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import HOUR, MINUTE

RESOURCE = {"name": "issue", "tag": "github", "uri": "https://github.com/acme/kite/issues/7"}


@pytest.fixture
def triggers(talon):
    return Triggers(talon).allow()


def test_example_wakes_the_agent_when_the_blocked_issue_is_answered(triggers, talon, world):
    if not all(shutil.which(it, path=talon.agent.environment["PATH"]) for it in ("curl", "jq")):
        pytest.skip("the example needs curl and jq")
    triggers.allow(trigger_variables=["GITHUB_TOKEN"])
    issue = world.github.repository(REPO).open_issue("Mend the kite", number=7)
    job = talon.claim(issue.number)
    job.engine.finish("blocked", "Metres or feet?")
    assert job.disposition() == "blocked"
    script = (ROOT / "docs" / "examples" / "wait-for-answer.sh").read_text()
    trigger = triggers.create(script, name="answer to 7", persistent=True, resources=[RESOURCE])

    world.github.fail("issues/7", 502, times=1)
    world.advance(20 * MINUTE)
    talon.boot()
    assert (trigger.status, triggers.wakes) == ("running", [])
    issue.comments.append("Metres.")

    wake = trigger.wake(within=6 * MINUTE)
    assert wake.payload["status"] == "fired"
    assert text_in(wake).endswith("acme/kite#7 has a new comment")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"language": "perl"}, "language must be one of bash, python, node, and not 'perl'"),
        ({"name": "../x"}, "'../x' is a path"),
        ({"name": "a\\b"}, "is a path"),
        ({"name": ".."}, "is a path"),
        ({"name": "a\nb"}, "name must be one line"),
        ({"name": "x" * 65}, "1 to 64 characters"),
        ({"script": " \n"}, "script is empty"),
        ({"script": "é" * (32 << 10) + "#"}, "script is over the limit of 64 KiB"),
        ({"script": "echo \0"}, "script holds a NUL"),
        ({"timeout_seconds": 0}, "timeout_seconds must be from 1 to 604800"),
        ({"timeout_seconds": 604801}, "timeout_seconds must be from 1 to 604800"),
        ({"timeout_seconds": "soon"}, "timeout_seconds"),
        ({"resources": [RESOURCE | {"uri": "issues/7"}]}, "resources.0.uri must be absolute"),
        ({"resources": [RESOURCE | {"tag": 7}]}, "resources.0.tag must be one line"),
        ({"resources": [{"uri": "urn:x"}]}, "resources.0 must have just the keys"),
        ({"resources": [RESOURCE] * 2}, "the name 'issue' twice"),
        ({"resources": [RESOURCE] * 21}, "the limit of 20"),
        ({"resources": ["urn:x"]}, "resources"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(triggers, talon, arguments, cause):
    before = tree_of(talon.agent.directory)
    result = triggers.try_create(**{"script": "exit"} | arguments)
    assert (result.status, tree_of(talon.agent.directory)) == ("error", before)
    assert cause in result.error


def test_agent_without_storage_refuses(triggers, talon):
    talon.agent.setup.storage = "none"
    talon.boot()
    assert "storage_path" in triggers.try_create("exit").error


def test_second_process_takes_over_only_when_the_first_is_gone(triggers, talon, world):
    ordinary, lasting = triggers.directed("ordinary"), triggers.directed(persistent=True)
    theirs = Triggers(twin_of(talon))
    lasting.script.fire("once")
    world.advance(SETTLED_S)
    assert (ordinary.script.alive, len(triggers.wakes)) == (True, 1)
    assert "another process" in theirs.try_create("exit", name="new").error

    talon.agent.crash()
    world.advance(10 * MINUTE)
    lasting.script.fire("twice")
    assert (ordinary.script.alive, lasting.wake(2).agent) == (False, "Twin")


def test_damaged_registry_is_kept_and_delays_no_timeout(triggers, talon, world):
    trigger = triggers.directed(timeout_seconds=60)
    (registry,) = talon.agent.directory.rglob("triggers.json")
    whole = registry.read_bytes()
    registry.write_bytes(whole[:-9])
    assert "triggers.json is not valid JSON" in triggers.try_create("exit", name="new").error
    world.advance(60 + SETTLED_S)
    assert (trigger.script.processes, registry.read_bytes()) == (set(), whole[:-9])

    registry.write_bytes(whole)
    assert trigger.wake(within=10 * MINUTE).payload["status"] == "timed_out"


def test_cancel_says_that_a_process_escaped(triggers):
    trigger = triggers.directed()
    trigger.script.run(f"{STUBBORN}; setsid sleep 9d &")
    result = trigger.call("cancel")
    assert (result.status, trigger.status) == ("partial", "cancelled")
    assert "may still run" in result.error


def test_script_that_kills_its_relay_is_stopped(triggers):
    trigger = triggers.directed()
    trigger.script.run("kill -KILL $PPID")
    assert (trigger.wake().payload["status"], trigger.script.processes) == ("errored", set())


def test_script_that_signals_its_own_group_keeps_its_exit_code(triggers):
    trigger = triggers.create("trap 'trap \"\" TERM; kill 0' EXIT; sleep 9d & exit 0")
    assert trigger.wake().payload["status"] == "fired"


def test_first_line_of_a_later_flood_is_kept_too(triggers, world):
    trigger = triggers.directed()
    trigger.script.fire("a", "b")
    world.advance(SETTLED_S)
    trigger.script.run("seq -f 'TALON_FIRE: %.0f' 50000")
    assert text_in(trigger.wake(3)) == "1"
    rest = text_in(trigger.wake(4)).splitlines()
    assert (rest[0], rest[-1]) == ("[earlier lines are left out]", "50000")


def test_step_of_the_date_moves_no_deadline(triggers, world):
    trigger = triggers.directed(timeout_seconds=HOUR)
    world.advance(1)
    world.step_clock(3 * HOUR)
    trigger.script.fire("still here")
    world.advance(HOUR - MINUTE, stride=MINUTE)
    assert trigger.status == "running"


@pytest.mark.parametrize("verb", ["logs", "cancel", "delete"])
def test_nothing_polls(triggers, world, verb):
    world.advance(30)  # past the first look for trouble after a boot
    triggers.directed().call(verb)
    world.advance(5)
    (host,) = world.scheduler.hosts
    assert host.next_timer_us == 60_000_000  # the host's own round
