"""The triggers' invariants, their incident, and exploration with their verbs."""

import pytest

from mutants import written
from mutants.judge import edited_copy
from talon_conformance._explore.search import Search
from talon_conformance._invariants import triggers
from talon_conformance._invariants.marks import Calm
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_simulator import events

STARTED = triggers.TriggerStarted(agent="a", trigger_id="t", name="watch")
TWO_LINES = [STARTED, triggers.TriggerFired(agent="a", trigger_id="t", lines=2)]
ALIVE = triggers.TriggerIsAlive(agent="a", trigger_id="t")
DELETED = events.Called(agent="a", method="talon_trigger_delete", arguments={"trigger_id": "t"})


def woke(**payload):
    source = "talon.trigger_fired"
    return events.Woke(agent="a", source=source, session="", payload=payload, prompt="")


def wake(text="", lines=1, status="signalled"):
    return woke(trigger_id="t", status=status, text=text, lines=lines)


def notice(lines, unconfirmed):
    row = {"trigger_id": "t", "status": "running", "lines": lines, "unconfirmed": unconfirmed}
    return woke(trigger_id="", status="missed", text="", missed=[row])


def listed(status):
    value = {"status": "ok", "data": {"triggers": [{"id": "t", "status": status}]}}
    return events.Returned(agent="a", method="talon_trigger_list", value=value)


def broken_by(trace):
    watching = triggers.fresh()
    return [[it.name for it in watching if it.see(event)] for event in trace]


@pytest.mark.parametrize(
    ("name", "trace"),
    [
        ("each-line-is-told-once", [*TWO_LINES, wake("line-1"), wake("line-1")]),
        ("each-line-is-told-once", [*TWO_LINES, wake("line-1"), Calm()]),
        ("each-line-is-told-once", [*TWO_LINES, wake("line-1"), notice(2, 0)]),
        ("each-line-is-told-once", [*TWO_LINES, woke(trigger_id="t", status="signalled")]),
        ("no-process-outlives-its-trigger", [STARTED, ALIVE, listed("cancelled"), ALIVE]),
        ("no-process-outlives-its-trigger", [STARTED, wake(lines=0, status="fired"), ALIVE]),
        ("trigger-stays-ended", [STARTED, listed("running"), listed("fired"), listed("errored")]),
    ],
)
def test_only_the_last_event_breaks_it(name, trace):
    assert broken_by(trace) == [[]] * (len(trace) - 1) + [[name]]


@pytest.mark.parametrize(
    "trace",
    [
        [*TWO_LINES, wake("line-1"), notice(2, 1), Calm()],
        [*TWO_LINES, listed("fired"), wake("line-1\nline-2", 2), Calm()],
        [*TWO_LINES, DELETED, Calm()],
    ],
    ids=["receipt-lost", "lines-after-the-end", "deleted"],
)
def test_what_is_allowed(trace):
    assert not any(broken_by(trace))


def test_each_agent_accounts_for_its_own_triggers(world, tmp_path):
    story = tmp_path / "two-agents.toml"
    story.write_text("""
        format = 2
        title = "Two agents, and a trigger of the same name each"
        clauses = ["triggers.delivery"]
        step = [
          { do = "add-agent", name = "Gull" },
          { do = "boot" },
          { do = "boot", agent = "Gull" },
          { do = "trigger" },
          { do = "trigger", agent = "Gull" },
          { do = "trigger-fires", lines = 2 },
          { do = "trigger-exits", agent = "Gull", code = 3 },
          { do = "recover" },
          { expect = "trigger", status = "running" },
          { expect = "trigger", agent = "Gull", status = "errored" },
        ]
    """)
    assert replay(file.find(str(story)), world) == []


def with_bug(words):
    (mutant,) = (it for it in written.load() if words in it.bug and "triggers." in it.clause)
    return edited_copy(mutant.sources())


def test_incident_shows_on_a_feature_that_never_kills(talon_simulator):
    with with_bug("never killed") as target, talon_simulator.world(target.installation) as world:
        violations = replay(file.find("stubborn-trigger"), world)
    assert {(it.clause, it.invariant) for it in violations} == {
        ("triggers.timeout", "no-process-outlives-its-trigger")
    }


def test_exploration_finds_lost_lines(world):
    with with_bug("failed counts as delivered") as target:
        findings = Search(target.installation, steps=1200, extension="triggers").run().findings
    found = findings["triggers.delivery", "each-line-is-told-once"]
    assert replay(file.Scenario("", [], found.steps), world) == []
