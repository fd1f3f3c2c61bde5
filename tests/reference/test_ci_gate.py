"""What the reference's CI gate does beyond any clause."""

import pytest

from talon_conformance.suite.gate import Gate
from talon_conformance.vocabulary import REPO, Talon

APP = 8080


@pytest.fixture
def gate(world):
    world.git.provision(REPO)
    return Gate(Talon(world).boot("autonomous"))


@pytest.mark.parametrize(("poster", "verdict"), [(APP, "completed"), (4242, "checks_timeout")])
def test_status_of_an_app_without_a_logo_is_left_to_github(gate, poster, verdict):
    gate.pull.repository.branch("main").protection = {"deploy": APP}
    gate.head.status("deploy", app_id=poster).shows_its_app = False
    assert verdict in gate.verdict()


def test_closed_pull_request_has_a_code_of_its_own(gate):
    gate.pull.close()
    assert f"pr_closed: {REPO}#{gate.pull.number}" in gate.verdict()


def test_required_workflow_does_not_excuse_a_red_check(gate):
    gate.pull.repository.branch("main").workflows = ["audit"]
    gate.head.check("test", "failure")
    gate.head.check("scan", suite=gate.head.suite("audit")).suite.by_ruleset = True
    assert "checks_failed" in gate.verdict()


def test_base_that_is_replaced_during_a_poll(gate, world):
    repository = gate.pull.repository
    repository.branch("groundwork")
    gate.pull.base = "groundwork"
    gate.head.check("test")

    def retarget():
        gate.pull.base = "main"
        repository.delete_branch("groundwork")

    world.github.before("/branches/groundwork", retarget)
    assert gate.verdict() == "completed"


@pytest.mark.parametrize("status", [404, 422])
def test_test_merge_that_cannot_be_found_yet(gate, world, status):
    gate.head.check("test")
    gate.pull.test_merge.status("test", "failure")
    world.github.fail(gate.pull.test_merge.sha, status, times=4)
    assert "checks_failed" in gate.verdict()


def test_commit_that_the_pull_request_lacks_has_a_code_of_its_own(world):
    world.git.provision(REPO)
    run = Talon(world).boot("autonomous").run()
    engine = run.job().engine
    checkout, pull = engine.begin_work(), engine.open_pull()
    pull.head.check("test")
    commit = checkout.commit()
    engine.finish(pull=pull)
    assert f"pr_incomplete: {REPO}#{pull.number} lacks the job's commit {commit}" in run.end()
