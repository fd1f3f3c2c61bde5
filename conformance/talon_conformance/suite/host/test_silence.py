"""Whatever stops the work, the agent hears of it once."""

import pytest

from talon_conformance._invariants.silence import is_alert
from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.suite.host.helpers import for_the_daily_dispatch
from talon_conformance.suite.staging import clause, each, set_lane
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.events import Woke


@pytest.fixture
def daily(cold):
    return for_the_daily_dispatch(cold)


def alerts_after(world, seconds):
    world.advance(seconds, stride=HOUR / 2 if seconds > HOUR else 0)
    return [wake.prompt for wake in world.trace.of(Woke) if is_alert(wake)]


def assert_told_once(world, seconds, *words):
    said = [[word in alert for word in words] for alert in alerts_after(world, seconds)]
    assert said == [[True] * len(words)], "one wake comes, and names the cause"


def revoke_the_token(talon):
    talon.world.github.tokens[talon.world.github.token].expires_at = talon.world.clock.now


@clause("host.stalled-dispatch")
@each(
    "spoil, word",
    {
        "no-grant": (lambda talon: talon.agent.setup.grants.remove("workflow_run"), "workflow_run"),
        "revoked-token": (revoke_the_token, "GITHUB_TOKEN"),
    },
)
def test_work_waits(daily, world, repo, spoil, word):
    """An issue is ready, the dispatch lacks one thing, and the agent restarts after a day."""
    repo.open_issue("Mend", labels=["agent-ready"])
    spoil(daily)
    daily.boot()
    world.advance(DAY, stride=HOUR / 2)
    daily.boot()
    assert_told_once(world, DAY + 6 * HOUR, word)


@clause("host.stalled-dispatch")
@each("is_paused", {"idle": False, "paused": True})
def test_nothing_to_start(daily, world, repo, is_paused):
    """For three days no issue is ready, or the dispatch is paused."""
    daily.boot()
    if is_paused:
        repo.open_issue("Mend", labels=["agent-ready"])
        daily.tool("talon_pause")
    assert alerts_after(world, 3 * DAY) == [], "the agent is not woken"


@clause("host.stalled-dispatch")
def test_healthy_week(daily, world, repo):
    """Work is always ready, and each morning one issue goes to a green pull request."""
    issues = {
        it.number: it
        for it in (repo.open_issue(labels=["agent-ready"], title="Mend") for _ in range(8))
    }
    daily.boot()
    for day in range(7):
        world.advance(DAY + HOUR, stride=HOUR, until=lambda: world.engine.runs[day:])  # noqa: B023
        engine = daily.await_engine(day)
        finish_with_pull(engine)
        issues[engine.subject].state = "closed"
    assert alerts_after(world, HOUR) == [], "only the jobs wake the agent"


@clause("host.failed-run")
def test_lane_is_full(pipeline, world):
    """A run starts while another job has the only place in the lane."""
    set_lane(world, 1)
    pipeline.claim(1)
    assert_told_once(world, 5 * MINUTE, pipeline.run().id, "lane")


@clause("host.failed-run")
@each("restarts", {"no-restart": False, "restart": True})
def test_ci_turns_red(pipeline, world, restarts):
    """A job completes, and a check of its pull request fails later."""
    run, pull = pipeline.run_to_pull()
    check = pull.head.check("kite-lint", "in_progress")
    run.reach("verify_ci")
    world.advance(MINUTE)
    if restarts:
        pipeline.boot()
    check.conclude("failure")
    assert_told_once(world, 10 * MINUTE, run.id, "kite-lint")


@clause("host.held-job")
def test_daemon_holds_a_finished_job(job, world):
    """The engine ends, and a daemon that it started keeps the job's identity."""
    daemon = job.engine.spawn_child(holds_identity=True, leaves_group=True)
    job.engine.finish()
    assert_told_once(world, DAY, job.id, str(daemon.pid), "talon_cancel")
