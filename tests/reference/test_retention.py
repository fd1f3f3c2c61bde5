"""`archive_after_days`: old jobs leave the registry and the disk, and stay in the history."""

import itertools

import pytest

from talon_conformance.suite.staging import finished_job, log_of, working_job
from talon_conformance.vocabulary import REPO, Talon, text_of
from talon_simulator.clock import DAY, HOUR

# An operator who opts in to archiving asks for old jobs to leave talon_status.
pytestmark = pytest.mark.breaks("no-job-is-lost")


@pytest.fixture
def talon(world):
    world.git.provision(REPO)
    world.settings.set("policy", archive_after_days=7)
    return Talon(world).boot()


def let_days_pass(talon, days):
    talon.world.advance(days * DAY, stride=DAY // 2)


def files_of(talon, job):
    return [path for path in talon.agent.state_files() if job.id in path.name]


def archive_file(talon):
    return next(path for path in talon.agent.state_files() if path.name == "000001.json")


def test_old_job_is_archived_and_a_young_one_is_not(talon):
    old = finished_job(talon, 1)
    let_days_pass(talon, 5)
    young, live = finished_job(talon, 2), talon.claim(3)
    history = talon.finished()
    let_days_pass(talon, 4)
    assert set(talon.jobs()) == {young.id, live.id}
    assert (files_of(talon, old), bool(files_of(talon, young))) == ([], True)
    assert talon.finished() == talon.boot().finished() == history


def test_job_of_another_workflow_is_archived(talon):
    talon.stage(issue=1)
    talon.await_engine(0).finish()
    let_days_pass(talon, 9)
    assert (talon.jobs(), len(talon.finished())) == ({}, 1)


def test_archived_job_wakes_nobody_again_and_can_be_polled(talon):
    job = finished_job(talon, 1)
    let_days_pass(talon, 9)
    talon.boot()
    let_days_pass(talon, 1)
    assert (talon.jobs(), len(job.wakes), job.poll()) == ({}, 1, "done")


def test_job_that_ended_while_the_agent_was_down_wakes_it_first(talon, world):
    job = talon.claim()
    talon.agent.crash()
    job.engine.finish()
    world.advance(30 * DAY)
    talon.boot()
    let_days_pass(talon, 9)
    assert (talon.jobs(), len(job.wakes)) == ({}, 1)


def test_job_whose_work_is_unpushed_stays(talon, world):
    job, _ = working_job(talon)
    world.git.reject_pushes(REPO, "no")
    job.engine.exit(1)
    let_days_pass(talon, 9)
    assert list(talon.jobs()) == [job.id]
    world.git.accept_pushes(REPO)
    let_days_pass(talon, 3)
    assert (talon.jobs(), list(talon.finished())) == ({}, [job.id])


def test_log_deleted_by_hand_stops_mattering_once_its_job_is_archived(talon):
    job = talon.claim()
    log = log_of(job)
    job.engine.finish()
    job.wake()
    log.unlink()
    assert "archive_after_days" in text_of(talon.tool("talon_health"))
    let_days_pass(talon, 9)
    assert list(talon.finished()) == [job.id]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"j": 1}'])
def test_damaged_archive_makes_the_history_incomplete_and_is_kept(talon, content):
    finished_job(talon, 1)
    let_days_pass(talon, 9)
    (path := archive_file(talon)).write_bytes(content)
    assert (talon.history()["complete"], str(path) in text_of(talon.history())) == (False, True)
    job = finished_job(talon, 2)
    let_days_pass(talon, 9)
    assert job.id in talon.jobs() or job.id.encode() in path.read_bytes()
    assert content[:-1] in path.read_bytes()


@pytest.mark.parametrize("fault", ["crash", "disk_full", "sync_fails"])
def test_fault_at_any_point_of_a_pass_loses_nothing(talon, world, fault):
    ids = []
    for point in itertools.count(1):
        job = finished_job(talon, point)
        ids.append(job.id)
        talon.agent.crash()
        world.advance(8 * DAY)
        talon.boot()
        world.advance(HOUR // 2, stride=HOUR // 6)
        with talon.agent.armed(fault, at=point) as fired:
            world.advance(2 * HOUR, stride=HOUR // 2)
        assert list(talon.boot().finished()) == ids, point
        world.advance(3 * HOUR, stride=HOUR // 2)
        assert (talon.jobs(), files_of(talon, job), list(talon.finished())) == ({}, [], ids), point
        if not fired():
            break
    assert point > 3
