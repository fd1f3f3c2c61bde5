"""What the reference promises beyond the contract, about git, variables and its settings file."""

import json

import pytest

from talon_conformance.suite.staging import copy_job, finished_job, working_job
from talon_conformance.vocabulary import REPO, Talon, text_of
from talon_simulator import calls, git_states
from talon_simulator.clock import MINUTE


@pytest.fixture
def talon(world):
    world.git.provision(REPO)
    return Talon(world)


def test_old_git_is_refused_with_the_version_that_is_needed(talon, world):
    git_states.use_old_git(world)
    assert "git 2.31 or later" in talon.boot().try_claim().error
    assert "git 2.31 or later" in text_of(talon.tool("talon_health"))


def test_passed_variables_reach_tests_and_the_rescue(talon, world):
    world.settings.set("policy", pass_variables=["KITE_*"])
    talon.agent.environment |= {"KITE_TOKEN": "wanted", "OTHER": "unwanted"}
    world.programs.stub("pytest")
    pushes = world.git.hold_pushes(REPO)
    talon.boot().verify("pytest")
    working_job(talon)[0].engine.exit(1)
    world.advance_until(pushes, "the rescue", within=3 * MINUTE)
    for run in (world.programs.runs_of("pytest")[0], pushes()[0]):
        assert (run.environment.get("KITE_TOKEN"), run.environment.get("OTHER")) == ("wanted", None)


@pytest.mark.parametrize(
    ("extra", "limit"),
    [("#" * (1 << 20), "1 MiB"), ("[other]\nx = " + "[" * 51 + "]" * 51, "50")],
    ids=["size", "depth"],
)
def test_settings_past_a_limit_are_refused_by_that_limit(talon, world, extra, limit):
    with world.settings.path.open("a") as file:
        file.write(f"\n{extra}\n")
    assert limit in talon.boot().try_claim().error


def test_old_jobs_are_answered_after_a_boot_as_each_would_be_alone(talon):
    first = finished_job(talon.boot())
    alone = json.dumps(talon.agent.ask(calls.Poll(first.id)))
    talon.agent.crash()
    copies = copy_job(first, 250)
    talon.boot().agent.ask(calls.ActiveHandles())
    for job_id in reversed(copies):
        assert json.dumps(talon.agent.ask(calls.Poll(job_id))) == alone.replace(first.id, job_id)
