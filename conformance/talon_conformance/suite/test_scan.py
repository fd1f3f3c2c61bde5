"""The scan for stale work: its filters, and its answer as a discovery watch reads it."""

import pytest

from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO, need, text_of
from talon_simulator.clock import DAY

# The organisation that a roster covers when the call names none.
HOME = "KestrelSovereignAI"
NAMES = ("kite-red", "kite-blue", "string")


def age(world, days=4):
    world.advance(days * DAY, stride=days * DAY)


def findings(result):
    """Those that would wake an agent from a Sovereign's discovery watch."""
    found = need(result.data, "findings", "the result of the scan", list)
    return [finding for finding in found if finding.get("actionable") is not False]


def stale_jobs(talon, owner):
    jobs = []
    for name in NAMES:
        talon.world.git.provision(f"{owner}/{name}")
        jobs.append(talon.claim(repo=f"{owner}/{name}"))
    age(talon.world)
    return jobs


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
