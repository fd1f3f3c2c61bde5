"""A Sovereign as it is installed: default permissions, its own limits, and little configured."""

import json

import pytest

from talon_conformance.operating import OPERATOR, WORKER_BUDGET_S
from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.suite.host.helpers import DAILY_GRANTS, for_the_daily_dispatch
from talon_conformance.suite.staging import clause, each, require
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import ApprovalAsked, StageLeft
from talon_simulator.setup import OPERATOR_HEADER

ASKS_FOR_THE_DISPATCHER = "0.54.4"


@pytest.fixture
def daily(cold, repo):
    repo.open_issue("Mend", labels=["agent-ready"])
    return for_the_daily_dispatch(cold)


def morning_passes(talon):
    talon.world.advance(8 * HOUR + 4 * MINUTE, stride=2 * HOUR)
    talon.world.advance(3 * MINUTE)
    return talon.world.engine.runs


@clause("host.daily-dispatch")
def test_four_grants_are_enough(daily, world):
    """Only the tools that Workflows and the dispatch call are allowed, and nobody is present."""
    engines = morning_passes(daily.boot())
    assert len(engines) == 1, "the scheduled dispatch starts one engine"
    finish_with_pull(engines[0])
    world.advance(8 * MINUTE)
    assert [it.error for it in world.trace.of(StageLeft) if it.stage == "verify_ci"] == [None], (
        "the run passes verify_ci"
    )
    assert [it.tool for it in world.trace.of(ApprovalAsked)] == [], "nobody is asked to approve"


@clause("host.daily-dispatch")
@pytest.mark.parametrize("named", ["Kite", "Gull"])
def test_host_learns_who_dispatches(daily, world, named):
    """The policy names a dispatcher, and the agent Kite makes its daily dispatch."""
    daily.agent.setup.needs_sovereign = ASKS_FOR_THE_DISPATCHER
    world.settings.set("policy", dispatcher=named)
    data = daily.boot().tool("signal_dispatch").data
    assert (bool(data.get("workflow_run_id")), data.get("executor", "Kite")) == (
        named == "Kite",
        named,
    ), "the host starts a run if Kite is named, and else turns to the agent that is"


def without_grant(grant):
    return lambda talon: talon.agent.setup.grants.remove(grant)


def token_as(name):
    def rename(talon):
        talon.agent.environment[name] = talon.agent.environment.pop("GITHUB_TOKEN")

    return rename


def host_with(**values):
    return lambda talon: vars(talon.agent.setup).update(values)


def unprovisioned(talon):
    talon.agent.setup.needs_sovereign = "0.53.44"  # 0.53.20 never calls `workspace_readiness`
    talon.world.github.add_repository("acme/bare").open_issue("Mend", labels=["agent-ready"])
    talon.agent.setup.scan_repos = ["acme/bare"]


def asking_about_the_policy(talon):
    talon.agent.setup.needs_sovereign = ASKS_FOR_THE_DISPATCHER
    talon.agent.setup.grants.remove("talon_get_config")


@clause("host.obstacles-named")
@each(
    "spoil, word",
    {
        "no-grant-to-list": (
            without_grant("workflow_list_definitions"),
            "workflow_list_definitions",
        ),
        "no-grant-to-define": (without_grant("workflow_define"), "workflow_define"),
        "no-grant-to-run": (without_grant("workflow_run"), "workflow_run"),
        "no-grant-for-the-policy": (asking_about_the_policy, "talon_get_config"),
        "dispatch-denied": (host_with(denials=["signal_dispatch"]), "signal_dispatch"),
        "gh-token": (token_as("GH_TOKEN"), "GITHUB_TOKEN"),
        "pat": (token_as("GITHUB_PAT"), "GITHUB_TOKEN"),
        "no-schedule": (host_with(dispatches_daily=False), "signal_dispatch"),
        "nothing-to-scan": (host_with(scan_repos=[]), "scan_repos"),
        "no-workspace": (unprovisioned, "talon_setup_workspace"),
        "paused": (lambda talon: talon.boot().tool("talon_pause"), "talon_resume"),
    },
)
def test_health_names_what_stops_the_dispatch(daily, spoil, word):
    """One thing that the daily dispatch needs is missing."""
    spoil(daily)
    health = daily.boot().tool("talon_health")
    assert morning_passes(daily) or word in health.as_read, (
        f"the dispatch starts an engine all the same, or talon_health names {word}"
    )


@clause("host.obstacles-named")
def test_health_names_no_obstacle_that_is_not_there(daily):
    """The agent has all that its daily dispatch needs."""
    health = daily.boot().tool("talon_health")
    remedies = [*DAILY_GRANTS, "scan_repos", "talon_resume", "talon_setup_workspace"]
    assert (health.status, [it for it in remedies if it in health.as_read]) == ("ok", []), (
        "talon_health is ok, and names no remedy"
    )


@clause("host.long-results")
@pytest.mark.parametrize("age", ["oldest", "in-between", "newest"])
def test_running_jobs_show_among_many(talon, age):
    """Two jobs run beside sixteen that have ended, and the host cuts the listing short."""
    running = []
    for issue in range(1, 17):
        if (age, issue) in (("oldest", 1), ("in-between", 9)):
            running = [talon.claim(21), talon.claim(22)]
        job = talon.claim(issue)
        job.engine.finish()
    running = running or [talon.claim(21), talon.claim(22)]
    status = talon.tool("talon_status")
    assert [job.id in status.as_read for job in running] == [True, True], (
        "the id of each running job is in the part of talon_status that the model gets"
    )
    assert len(status.data["jobs"]) == 18, "`jobs` still has every job"


@clause("host.long-results")
def test_end_of_a_long_log_shows(talon):
    """A log's last 200 lines are too long for the host, and its error is ten lines from the end."""
    job = talon.claim()
    noise = f"{'still working ' * 6}\n"
    job.engine.print(f"{noise * 200}Error: the spar broke\n{noise * 10}")
    assert "the spar broke" in talon.tool("talon_job_log", job_id=job.id).as_read, (
        "the error is in the part of talon_job_log that the model gets"
    )


def sent_by_the_form(talon):
    """What the console's Configure form sends if it is saved unchanged."""
    form, sent = talon.agent.ask(calls.Configuration()), {}
    for key, field in form["schema"]["properties"].items():
        value = form["values"].get(key, field.get("default"))
        if field.get("readOnly"):
            continue
        if field.get("type") in ("boolean", "integer", "number"):
            sent[key] = value
        elif choices := field.get("enum"):
            sent[key] = value if value in choices else str(choices[0])
        else:
            sent[key] = "[object Object]" if isinstance(value, dict) else str(value or "")
    return form["schema"]["properties"], sent


@clause("host.configure-form")
@pytest.mark.parametrize("paths", ["in-the-file", "in-runtime"])
def test_unchanged_form_saves(cold, world, paths):
    """An operator opens the Configure form and saves it. It sends every field, objects as text."""
    if paths == "in-runtime":
        cold.agent.config["runtime"] = world.runtime()
        world.settings.path.write_text("")
    fields, sent = sent_by_the_form(cold.boot())
    assert [key for key in sent if fields[key].get("type") in ("object", "array")] == [], (
        "no field has a type for which the host refuses the form's text"
    )
    assert cold.agent.ask(calls.Configure(sent))["error"] is None, "set_config takes the form"
    assert cold.try_claim().status == "ok", "a claim still works"


@clause("host.configure-form")
def test_form_opts_in_only_when_told_to(talon):
    """The form makes a list only of a plain `enum`, and preselects its first value."""
    require("pipeline")
    fields, sent = sent_by_the_form(talon)
    assert {"autonomous", "consent"} <= {*fields["pipeline_mode"].get("enum", [])}, (
        "pipeline_mode has a plain enum with both modes"
    )
    assert sent["pipeline_mode"] not in ("autonomous", "consent"), "neither mode is preselected"


@clause("host.shell-login")
def test_filing_without_a_login_says_so(talon, world, repo):
    """The host's shell passes no token on, and nobody has logged `gh` in."""
    world.gh.is_logged_in = False
    result = talon.tool("talon_file_and_claim", title="It sags", body="Mend it", repo=REPO)
    assert bool(repo.issues) or (result.status == "error" and "auth login" in text_of(result)), (
        f"the issue is filed, or else the error says to run gh auth login: {text_of(result)}"
    )


@clause("host.unconfigured")
def test_host_feature_starts_without_settings(cold_operator):
    """The package is installed, and the host's configuration says nothing of Talon."""
    cold_operator.console.setup.talon = {}
    assert cold_operator.boot().get("/runs").status in (401, 403, 404, 503), (
        "the host feature starts, and its routes refuse"
    )


@clause("host.start-authority")
@each(
    "login, starts",
    {
        "unchanged": ({}, True),
        "revoked": ({"actions": ["run.read"]}, False),
        "another-person": ({"name": "mallory"}, False),
        "another-boundary": ({"boundaries": ["yard"]}, False),
    },
)
def test_policy_is_asked_again_at_the_start(cold_operator, world, login, starts):
    """The host has an `execution_context_resolver`, whose answer may differ from the login."""
    cold_operator.console.setup.at_start = json.loads(OPERATOR.headers()[OPERATOR_HEADER]) | login
    run = cold_operator.boot().accept()
    world.advance(WORKER_BUDGET_S)
    assert len(world.engine.runs) == starts, "an engine starts only if the launch is still allowed"
    run.reach("running" if starts else "failed")


@clause("host.honest-state")
@each(
    "end, state",
    {
        "completed": (lambda engine: engine.finish(), "succeeded"),
        "blocked": (lambda engine: engine.finish("blocked", "Metres or feet?"), "failed"),
        "clarifying": (lambda engine: engine.finish("clarifying"), "failed"),
        "failed": (lambda engine: engine.finish("failed", "lint is red"), "failed"),
        "no-summary": (lambda engine: engine.exit(), "failed"),
    },
)
def test_engine_exits_with_zero(operator, end, state):
    """The engine of an operator's run exits 0, after one of several summaries or none."""
    run = operator.launch()
    end(run.engine())
    run.reach("succeeded", "failed")
    assert run.state == state, "the run has succeeded only if the engine completed"


@clause("host.revoked-launch")
@pytest.mark.parametrize("revoked", [True, False], ids=["revoked", "still-allowed"])
@pytest.mark.parametrize("restart", [False, True], ids=["one-host", "restarted"])
def test_permission_of_a_queued_run(operator, world, restart, revoked):
    """A run waits five minutes for its turn, and its person then looks at it."""
    first, second = operator.launch(), operator.accept(issue=8)
    if revoked:
        world.console.revoke(OPERATOR.name)
    world.advance(5 * MINUTE)
    if restart:
        operator.boot()
    second.get()
    first.engine().finish()
    world.advance(WORKER_BUDGET_S)
    assert len(world.engine.runs) == (1 if revoked else 2), (
        "the second engine starts only if its person may still launch"
    )
