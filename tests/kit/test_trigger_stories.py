"""Scenarios and exploration with the triggers' verbs."""

from mutants import written
from mutants.judge import edited_copy
from talon_conformance._explore.search import Search
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay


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
    kind = "triggers.delivery", "each-line-is-told-once"
    with with_bug("failed counts as delivered") as target:
        search = Search(target.installation, steps=1200, extension="triggers")
        found = search.run(stops_at=lambda it: it == kind).findings[kind]
    assert replay(file.Scenario("", [], found.steps), world) == []
