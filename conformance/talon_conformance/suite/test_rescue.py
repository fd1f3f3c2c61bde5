import pytest

from talon_conformance.suite.staging import clause, each, finished_job, signals_sent
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.clock import DAY, HOUR
from talon_simulator.events import HostToolCalled, Requested, Scheduled


@clause("rescue.refuses-no-op", promise="rescue-refused")
@each("arguments", {"defaults": {}, "cron": {"cron": "0 9 * * *", "stale_days": 5}})
def test_no_schedule_is_installed(talon, world, arguments):
    """`talon_schedule_work_rescue` is called, with or without arguments."""
    result = talon.tool("talon_schedule_work_rescue", **arguments)
    assert result.status == "error", "the tool is refused"
    assert "scan_stale_work" in text_of(result), "the refusal points to the scan for stale work"
    assert world.trace.of(Scheduled) + world.trace.of(HostToolCalled) == [], (
        "nothing is scheduled, and no tool of the host is called"
    )


def found(talon, **arguments):
    result = talon.scan(**arguments)
    assert result.status == "ok", "the scan for stale work is ok"
    return text_of(result.data)


@clause("rescue.scan", promise="scan-tool")
@pytest.mark.parametrize("stale_days", [None, 1], ids=["default", "one-day"])
def test_job_is_stale_once_it_is_old_enough(talon, world, stale_days):
    """A running job is scanned for an hour before it becomes stale, and an hour after."""
    arguments = {"stale_days": stale_days} if stale_days else {}
    job = talon.claim()
    world.advance((stale_days or 3) * DAY - HOUR, stride=DAY)
    assert job.id not in found(talon, **arguments), (
        "the scan does not report the job before it is stale"
    )
    world.advance(2 * HOUR, stride=HOUR)
    assert job.id in found(talon, **arguments), "the scan reports the job's id once it is stale"


@clause("rescue.scan", promise="scan-tool")
def test_only_live_jobs_of_the_named_repository(talon, world):
    """One repository is scanned, four days after jobs began in it and in another."""
    world.git.provision("acme/string")
    done, stale, elsewhere = finished_job(talon, 8), talon.claim(), talon.claim(repo="acme/string")
    world.advance(4 * DAY, stride=DAY)
    talon.boot()
    report = found(talon, repo=REPO)
    assert [job.id in report for job in (done, stale, elsewhere)] == [False, True, False], (
        "of the finished, the stale and the other repository's job, only the stale is reported"
    )


@clause("rescue.scan", promise="scan-tool")
def test_roster_of_an_organisation(talon, world):
    """An organisation is scanned with one repository excluded, and three have stale jobs."""
    jobs = []
    for repo in ("acme/string", "acme/tail", "other/kite"):
        world.git.provision(repo)
        jobs.append(talon.claim(repo=repo))
    world.advance(4 * DAY, stride=DAY)
    result = talon.scan(org="acme", exclude_repos="acme/tail")
    assert [job.id in text_of(result.data) for job in jobs] == [True, False, False], (
        "of the included, the excluded and the outside job, only the first is reported"
    )


@clause("rescue.scan", promise="scan-tool")
def test_scan_has_no_effects(talon, world):
    """A scan is the first to look at a stale job, and at one that failed with unpushed work."""
    talon.claim(8)
    failed = talon.claim()
    failed.engine.begin_work().commit()
    world.advance(4 * DAY, stride=DAY)
    failed.engine.exit(1)
    mark = len(world.trace)
    found(talon)
    assert list(world.git.branches(REPO)) == ["main"], "the remote has no branch but main"
    assert (len(world.engine.runs), signals_sent(world, mark)) == (2, []), (
        "only the two engines ever started, and the scan sends no signal"
    )
    assert [r for r in world.trace.of(Requested, since=mark) if r.method != "GET"] == [], (
        "no request of the scan to GitHub is a write"
    )
