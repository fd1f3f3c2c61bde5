"""The agent is told once of whatever stops its work, and otherwise left in peace."""

import os

import pytest

from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.vocabulary import DISPATCH_SOURCE, REPO, Talon
from talon_simulator import calls
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.events import Woke

GRANTS = ["workflow_list_definitions", "workflow_define", "workflow_run", "talon_get_config"]


@pytest.fixture
def daily(world):
    """Not booted. It has all that its daily dispatch needs, and no issue is ready."""
    world.git.provision(REPO)
    setup = world.agent.setup
    setup.scan_repos, setup.dispatches_daily = [REPO], True
    setup.grants = [*GRANTS, "talon_health", "talon_pause", "talon_claim"]
    world.agent.config["pipeline_mode"] = "autonomous"
    return Talon(world)


@pytest.fixture
def piped(world):
    world.git.provision(REPO)
    return Talon(world).boot("autonomous")


def make_ready(world, *labels):
    return world.github.repository(REPO).open_issue("Mend", labels=["agent-ready", *labels])


def revoke(world):
    world.github.tokens[world.github.token].expires_at = world.clock.now


def alerts_after(world, seconds):
    world.advance(seconds, stride=20 * MINUTE if seconds > HOUR else 0)
    wakes = world.trace.of(Woke, source="talon.alert")
    return [text for wake in wakes for text in wake.payload["alerts"]]


def test_run_that_launches_nothing_is_told_once(piped, world):
    (world.root / "projects/.talon-lane.json").write_text('{"size": 1}')
    piped.claim(1)
    run = piped.run()
    [alert] = alerts_after(world, MINUTE)
    assert all(word in alert for word in (run.id, REPO, "TALON_LANE_FULL", ".talon-lane.json"))
    piped.agent.restart()
    assert alerts_after(world, 3 * HOUR) == [alert]


def test_green_run_and_failed_job_raise_no_alert(piped, world):
    green, pull = piped.run_to_pull()
    pull.head.check("test", "success")
    assert green.end() == "completed"
    failing = piped.run(issue=2)
    failing.job().engine.finish("failed", "red", code=1)
    assert failing.end().startswith("failed")
    piped.agent.restart()
    assert alerts_after(world, 2 * HOUR) == []


@pytest.mark.parametrize("end", ["stop", "crash", "power-cut"])
@pytest.mark.parametrize(("conclusion", "verdict"), [("success", "is green"), ("failure", "lint")])
def test_restart_during_the_wait_for_ci_ends_in_a_verdict(piped, world, end, conclusion, verdict):
    run, pull = piped.run_to_pull()
    check = pull.head.check("lint", "in_progress")
    run.reach("verify_ci")
    for _ in range(2):
        world.advance(2 * MINUTE)
        world.cut_power() if end == "power-cut" else getattr(piped.agent, end)()
        piped.agent.boot()
    assert alerts_after(world, 2 * MINUTE) == []
    check.conclude(conclusion)
    [alert] = alerts_after(world, 5 * MINUTE)
    assert run.id in alert
    assert verdict in alert
    piped.agent.restart()
    assert alerts_after(world, 2 * HOUR) == [alert]


def test_restart_inside_another_stage_is_told(piped, world):
    waiting = {"repo": REPO, "issue": 1, "wait": True}
    piped.agent.begin(calls.Stage(name=DISPATCH_SOURCE, arguments=waiting, run_id="run-1"))
    piped.await_engine(0)
    world.advance(MINUTE)
    piped.agent.crash()
    piped.agent.boot()
    [alert] = alerts_after(world, MINUTE)
    [job_id] = piped.jobs()
    assert "run-1" in alert
    assert job_id in alert


@pytest.mark.parametrize("leaves_group", [False, True])
def test_daemon_that_holds_a_finished_job_is_named(piped, world, leaves_group):
    job = piped.claim()
    daemon = job.engine.spawn_child(holds_identity=True, leaves_group=leaves_group)
    job.engine.finish()
    [alert] = alerts_after(world, DAY)
    assert all(word in alert for word in (job.id, str(daemon.pid), "talon_cancel"))
    assert job.status == "running"
    assert job.id in piped.tool("talon_health").as_read


def test_lost_log_is_told_with_a_remedy_that_works(daily, world):
    job = daily.boot().claim()
    job.engine.finish()
    log = job.wake().payload["log_path"]
    os.unlink(log)
    [alert] = alerts_after(world, DAY)
    assert "create an empty file at that path" in alert
    assert log in alert
    open(log, "x").close()
    assert daily.history()["complete"]


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda agent: agent.setup.grants.remove("workflow_run"), "workflow_run"),
        (lambda agent: agent.config.pop("pipeline_mode"), "pipeline_mode"),
        (lambda agent: setattr(agent.setup, "dispatches_daily", False), "signal_dispatch"),
    ],
    ids=["grant", "definition", "schedule"],
)
def test_work_that_waits_two_days_is_told_once_with_the_cause(daily, world, spoil, word):
    spoil(daily.agent)
    issue = make_ready(world)
    daily.boot()
    assert alerts_after(world, DAY) == []
    daily.agent.restart()
    [alert] = alerts_after(world, DAY)
    assert f"{REPO}#{issue.number}" in alert
    assert word in alert
    daily.agent.restart()
    assert alerts_after(world, 3 * DAY) == [alert]


def test_short_outages_of_github_do_not_put_off_the_alert(daily, world):
    daily.agent.setup.dispatches_daily = False
    make_ready(world)
    daily.boot()
    assert alerts_after(world, DAY) == []
    world.github.fail("GET .*/issues", 502, times=2)
    [alert] = alerts_after(world, DAY)
    assert "signal_dispatch" in alert


def test_revoked_token_is_told_once_for_each_outage(daily, world):
    daily.boot()
    for outage in (1, 2):
        revoke(world)
        alerts = alerts_after(world, DAY)
        assert ["401" in alert and "GITHUB_TOKEN" in alert for alert in alerts] == [True] * outage
        world.github.tokens[world.github.token].expires_at = None
        world.advance(2 * HOUR, stride=20 * MINUTE)


@pytest.mark.parametrize("state", ["idle", "paused", "not-dispatcher", "epic", "agent-failed"])
def test_agent_with_nothing_to_start_is_left_in_peace(daily, world, state):
    daily.agent.setup.dispatches_daily = state in ("idle", "paused")
    if state != "idle":
        make_ready(world, state)
    if state == "not-dispatcher":
        world.settings.set("policy", dispatcher="Gull")
    daily.boot()
    if state == "paused":
        daily.tool("talon_pause")
    assert alerts_after(world, 4 * DAY) == []


def test_healthy_week_raises_no_alert_and_health_gives_the_last_dispatch(daily, world):
    issues = [make_ready(world) for _ in range(8)]
    assert daily.boot().tool("talon_health").data["last_dispatch"] is None
    for day in range(7):
        world.advance(DAY, stride=20 * MINUTE, until=lambda day=day: world.engine.runs[day:])
        engine = world.engine.runs[day]
        finish_with_pull(engine)
        next(it for it in issues if it.number == engine.subject).state = "closed"
    assert alerts_after(world, HOUR) == []
    health = daily.tool("talon_health")
    assert health.data["last_dispatch"]["issue"] == engine.subject
    assert health.confirmation.startswith("Talon is ready.")


def test_damaged_file_of_alerts_is_itself_told(piped, world):
    piped.run(repo="acme/nowhere")
    assert len(alerts_after(world, MINUTE)) == 1
    piped.agent.stop()
    [file] = piped.agent.directory.glob("talon_alerts/*")
    file.write_text('{"due": ')
    piped.agent.boot()
    assert file.name in alerts_after(world, MINUTE)[1]


@pytest.mark.parametrize("dispatches", [False, True])
def test_health_tries_the_token(daily, world, dispatches):
    if not dispatches:
        daily.agent.setup.scan_repos = []
    daily.boot()
    revoke(world)
    said = daily.tool("talon_health").confirmation
    assert "401" in said
    assert said.startswith("Talon needs attention.")


def test_health_tries_the_dispatchs_token_too(daily, world):
    daily.agent.environment["GH_TOKEN"] = world.github.issue_token()
    revoke(world)
    said = daily.boot().tool("talon_health").confirmation
    assert "401" in said
    assert "GITHUB_TOKEN" in said


def test_health_names_the_grant_that_a_woken_agent_needs(daily):
    said = daily.boot().tool("talon_health").confirmation
    assert said.startswith("Talon is ready.")
    assert "talon_coordinator_feature" in said
    daily.agent.setup.grants.append("talon_*")
    assert daily.boot().tool("talon_health").confirmation == "Talon is ready."


def test_status_opens_with_a_blocked_jobs_outcome(piped):
    job = piped.claim()
    job.engine.finish("blocked", "Metres or feet?")
    job.wake()
    [brief] = piped.status()["latest_finished"]
    assert "blocked" in brief
    assert "complete" not in brief


def test_scan_lists_a_persons_repositories(piped, world):
    world.github.fail("GET /orgs/", 404)
    scan = piped.scan(repo="acme/*")
    assert (scan.status, scan.data["scanned_repos"]) == ("ok", [REPO])
