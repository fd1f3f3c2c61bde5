"""The scan for stale work: its filters, and its answer as a discovery watch reads it."""

import pytest

from talon_conformance.suite.staging import clause, each, finished_job, opinion, signals_sent
from talon_conformance.vocabulary import REPO, need, text_of
from talon_simulator.clock import DAY, HOUR
from talon_simulator.events import HostToolCalled, Requested, Scheduled

# The organisation that a roster covers when the call names none.
HOME = "KestrelSovereignAI"
NAMES = ("kite-red", "kite-blue", "string")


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


def age(world, days=4):
    world.advance(days * DAY, stride=days * DAY)


def findings(result):
    """Those that would wake an agent from a Sovereign's discovery watch."""
    found = need(result.data, "findings", "the result of the scan", list)
    return [finding for finding in found if finding.get("actionable") is not False]


@clause("rescue.scan", promise="scan-findings")
def test_each_stale_job_is_one_finding(talon, world):
    """A claim and a batch are stale, and a third job is new."""
    jobs = [talon.claim(), talon.batch()]
    age(world)
    talon.claim(8)
    found = findings(talon.scan())
    assert [finding.get("repo") for finding in found] == [REPO, REPO], (
        "there are two findings, each with its job's repo"
    )
    assert [sum(job.id in text_of(finding) for finding in found) for job in jobs] == [1, 1], (
        "each stale job's id is in exactly one finding"
    )


@clause("rescue.scan", promise="scan-findings")
def test_nothing_stale_is_no_finding(talon, world):
    """The only job is four days old, and the scan asks for five."""
    talon.claim()
    age(world)
    assert findings(talon.scan(stale_days=5)) == [], "the scan has no actionable finding"


def stale_jobs(talon, owner):
    jobs = []
    for name in NAMES:
        talon.world.git.provision(f"{owner}/{name}")
        jobs.append(talon.claim(repo=f"{owner}/{name}"))
    age(talon.world)
    return jobs


@clause("rescue.scan", promise="scan-roster")
@each(
    "arguments, expected",
    {
        "repos": ({"repos": f"{HOME}/string"}, [False, False, True]),
        "prefix": ({"repo_prefix": f"{HOME}/kite-"}, [True, True, False]),
        "wildcard-repo": ({"repo": f"{HOME}/kite-*"}, [True, True, False]),
        "wildcard-repos": ({"repos": f"{HOME}/kite-*"}, [True, True, False]),
        "prefix-and-repos": (
            {"repo_prefix": f"{HOME}/kite-r", "repos": f"{HOME}/string"},
            [True, False, True],
        ),
        "excluded": (
            {"repo_prefix": f"{HOME}/kite-", "exclude_repos": f"{HOME}/kite-red"},
            [False, True, False],
        ),
        "not-yet-stale": ({"org": HOME, "stale_days": 5}, [False, False, False]),
    },
)
def test_roster_picks_the_repositories(talon, arguments, expected):
    """Three repositories of Kestrel's own organisation each have a job that is four days old."""
    jobs = stale_jobs(talon, HOME)
    said = text_of(findings(talon.scan(**arguments)))
    assert [job.id in said for job in jobs] == expected, (
        "the jobs of kite-red, kite-blue and string are each found only if asked for"
    )


@clause("rescue.scan")
@opinion("the description does not say which organisations a roster without `org` can reach")
@each("arguments", {"repos": {"repos": REPO}, "prefix": {"repo_prefix": "acme/ki"}})
def test_roster_reaches_any_owner(talon, world, arguments):
    """The roster names a repository of another organisation, which the token can see."""
    job = talon.claim()
    age(world)
    assert job.id in text_of(talon.scan(**arguments)), "the scan reports the stale job's id"


@clause("rescue.scan", promise="scan-roster")
def test_organisation_is_read_past_its_first_page(talon, world):
    """The stale job's repository comes after 120 others of its organisation."""
    for number in range(120):
        world.github.add_repository(f"acme/a-{number:03}")
    world.git.provision("acme/zither")
    job = talon.claim(repo="acme/zither")
    age(world)
    assert job.id in text_of(talon.scan(org="acme")), "the scan reports the stale job's id"


@clause("rescue.scan", promise="scan-roster")
def test_organisations_private_repository_is_scanned(talon, world):
    """The stale job's repository is private, so GitHub lists it only for the token."""
    job = talon.claim()
    world.github.repository(REPO).private = True
    age(world)
    assert job.id in text_of(talon.scan(org="acme")), "the scan reports the stale job's id"


@clause("rescue.scan", harm="false-green")
@opinion("the description does not say how a scan that could not look is told from a clean one")
@pytest.mark.parametrize("cause", ["github-is-down", "no-such-organisation"])
def test_roster_that_cannot_be_listed_is_no_clean_scan(talon, world, cause):
    """Nothing is stale, and the organisation's repositories cannot be listed."""
    if cause == "github-is-down":
        world.github.fail("/repos", 503, optional=True)
    result = talon.scan(org="acme" if cause == "github-is-down" else "acne")
    assert result.status in ("partial", "error") or findings(result) != [], (
        f"the scan is not ok, or has a finding: {result!r}"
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
