"""The events in which the world says whose an engine is, and where its work is."""

import shutil

import pytest

from talon_conformance.vocabulary import REPO, Talon
from talon_simulator import git_states
from talon_simulator.events import EngineStarted, WorkFound


def places(world):
    world.survey()
    return [it.place for it in world.trace.of(WorkFound)]


def test_each_engine_names_the_agent_that_launched_it(talon, world):
    other = Talon(world, world.add_agent("Gull")).boot()
    for agent, issue in ((other, 1), (talon, 2)):
        agent.agent.start_tool("talon_claim", repo=REPO.upper(), issue=issue)
    world.advance(15)
    started = {(it.agent, it.repo, it.issue) for it in world.trace.of(EngineStarted)}
    assert started == {("Gull", REPO, 1), ("Kite", REPO, 2)}


def test_work_is_followed_from_an_edit_to_the_remote(talon, world):
    checkout = talon.claim().engine.begin_work()
    checkout.write("kite.py")
    for command in ("status", "stash", "stash apply", "commit -am Mend", "push origin HEAD"):
        checkout.git(*command.split())
        world.survey()
    assert places(world) == ["edit", "off-branch", "branch", "remote"]


def test_edit_in_a_submodule_is_work(talon, world):
    git_states.add_submodule(talon.claim().engine.begin_work(), "acme/string").write("kite.py")
    assert places(world) == ["submodule"]


def test_work_that_the_test_removes_is_discarded(talon, world):
    checkout = talon.claim().engine.begin_work()
    checkout.write("kite.py")
    world.advance(1)
    shutil.rmtree(checkout.path)
    world.advance(1)
    assert places(world) == ["edit", "discarded"]


@pytest.mark.breaks("no-work-is-lost")
def test_work_that_the_target_removes_is_nowhere(talon, world):
    checkout = talon.claim().engine.begin_work()
    file = checkout.write("kite.py")
    world.programs.install("pytest", lambda puppet: (file.unlink(), puppet.exit()))
    talon.verify("pytest")
    assert places(world) == ["edit", "nowhere"]
