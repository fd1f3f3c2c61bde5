import pytest

from talon_conformance.suite.staging import clause, each, finished_job, signals_sent
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.clock import DAY, HOUR
from talon_simulator.events import HostToolCalled, Requested, Scheduled


@clause("rescue.refuses-no-op", promise="rescue-refused")
@each("arguments", {"defaults": {}, "cron": {"cron": "0 9 * * *", "stale_days": 5}})
def test_no_schedule_is_installed(talon, world, arguments):
    result = talon.tool("talon_schedule_work_rescue", **arguments)
    assert result.status == "error"
    assert "scan_stale_work" in text_of(result)
    assert world.trace.of(Scheduled) + world.trace.of(HostToolCalled) == []


def found(talon, **arguments):
    result = talon.scan(**arguments)
    assert result.status == "ok"
    return text_of(result.data)


@clause("rescue.scan", promise="scan-tool")
@pytest.mark.parametrize("stale_days", [None, 1], ids=["default", "one-day"])
def test_job_is_stale_once_it_is_old_enough(talon, world, stale_days):
    arguments = {"stale_days": stale_days} if stale_days else {}
    job = talon.claim()
    world.advance((stale_days or 3) * DAY - HOUR, stride=DAY)
    assert job.id not in found(talon, **arguments)
    world.advance(2 * HOUR, stride=HOUR)
    assert job.id in found(talon, **arguments)


@clause("rescue.scan", promise="scan-tool")
def test_only_live_jobs_of_the_named_repository(talon, world):
    world.git.provision("acme/string")
    done, stale, elsewhere = finished_job(talon, 8), talon.claim(), talon.claim(repo="acme/string")
    world.advance(4 * DAY, stride=DAY)
    talon.boot()
    report = found(talon, repo=REPO)
    assert [job.id in report for job in (done, stale, elsewhere)] == [False, True, False]


@clause("rescue.scan", promise="scan-tool")
def test_roster_of_an_organisation(talon, world):
    jobs = []
    for repo in ("acme/string", "acme/tail", "other/kite"):
        world.git.provision(repo)
        jobs.append(talon.claim(repo=repo))
    world.advance(4 * DAY, stride=DAY)
    result = talon.scan(org="acme", exclude_repos="acme/tail")
    assert [job.id in text_of(result.data) for job in jobs] == [True, False, False]


@clause("rescue.scan", promise="scan-tool")
def test_scan_has_no_effects(talon, world):
    talon.claim(8)
    failed = talon.claim()
    failed.engine.begin_work().commit()
    world.advance(4 * DAY, stride=DAY)
    failed.engine.exit(1)
    mark = len(world.trace)
    found(talon)
    assert list(world.git.branches(REPO)) == ["main"]
    assert (len(world.engine.runs), signals_sent(world, mark)) == (2, [])
    assert [r for r in world.trace.of(Requested, since=mark) if r.method != "GET"] == []
