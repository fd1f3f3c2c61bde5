"""Triggers beside a release that has none, and on the real host."""

import pytest

from checkout import baseline_of, release
from support import world_of
from talon_conformance._triggering import SETTLED_S, Triggers, lines_in, text_in
from talon_conformance.suite.staging import set_lane
from talon_conformance.vocabulary import Talon

pytestmark = pytest.mark.releases


def test_gate_of_a_release_is_unchanged(cli):
    chosen = ("--profile", "triggers", "--clause", "package.tools", "-n", 1)
    said = cli("run", "--target", release("0.3.1"), "--baseline", baseline_of("0.3.1"), *chosen)
    assert "extension triggers: not offered" in said


def test_there_is_nothing_to_explore_in_a_release(cli):
    said = cli("explore", "--target", release("0.3.1"), "--extension", "triggers", exits=2)
    assert "offers none of the tools" in said


def test_rollback_ignores_them_and_the_way_back_finds_them(talon_installation):
    with world_of("reference") as world:
        talon = Talon(world).boot()
        triggers = Triggers(talon).allow()
        trigger = triggers.directed(persistent=True)
        set_lane(world, 1)
        talon.agent.stop()
        talon.upgrade(release("0.3.1"))
        trigger.script.fire("meanwhile")
        world.advance(SETTLED_S)
        assert (talon.jobs(), talon.tool("talon_health").status) == ({}, "ok")
        assert (talon.claim().status, triggers.wakes) == ("running", [])

        talon.boot(installation=talon_installation)
        world.advance(SETTLED_S)
        assert trigger.status == "running"
        assert [lines_in(it) for it in triggers.notices] == [{trigger.id: (1, 0)}]


def test_wake_reaches_the_creating_session_of_a_real_sovereign():
    with world_of("reference", "sovereign") as world:
        triggers = Triggers(Talon(world).boot(), "session-2").allow()
        wake = triggers.create("sleep 600; echo 'TALON_FIRE: merged'; sleep 1d").wake(within=660)
        assert (wake.session, text_in(wake)) == ("session-2", "merged")
