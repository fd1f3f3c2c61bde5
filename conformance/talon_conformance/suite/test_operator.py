import json
import os
import re
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from talon_conformance.operating import (
    API,
    BATCH,
    CLAIM,
    OPERATOR,
    WORKER_BUDGET_S,
    OperatorRun,
    answered,
)
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO, Talon, need, text_of
from talon_simulator import calls
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.console import Login
from talon_simulator.errors import TargetFault
from talon_simulator.events import Signalled

GLOBEX = Login("stranger", "globex", boundaries=("yard",))
SAIL = {"repository_id": "sail", "boundary_id": "yard", "target_id": "shed"}
MARKER = "The kite is in the tree."


def launching_nothing(operator):
    return Talon(operator.world).launching_nothing(WORKER_BUDGET_S)


def assert_refused(operator, send, *statuses):
    before = (operator.files(), operator.listed())
    with launching_nothing(operator):
        assert send().status in statuses, "the request is refused with a fitting HTTP status"
    assert (operator.files(), operator.listed()) == before, (
        "the refused request changes neither the state files nor the listed runs"
    )


def finished_run(operator, **changes):
    run = operator.launch(**changes)
    run.engine().print(f"{MARKER}\n")
    run.engine().finish()
    run.reach("succeeded", "failed")
    return run


def without(*names):
    return replace(
        OPERATOR,
        actions=tuple(each for each in OPERATOR.actions if each not in names),
        capabilities=tuple(each for each in OPERATOR.capabilities if each not in names),
    )


@clause("operator.surface", promise="operator-surface")
def test_service_and_panel(operator):
    """The host feature starts, and its service and its panel's files are asked for."""
    surface = operator.console.ask(calls.Surface())
    assert surface["services"].get("talon.operator") == "host", (
        "the service talon.operator is registered with the host's scope"
    )
    ui = surface["ui"] or {"capability": None, "modules": []}
    assert ui["capability"] == surface["capability"] == "talon-operator", (
        "the panel and the feature both have the operator's capability"
    )
    assert ui["modules"] != [], "the panel declares at least one module"
    for name in [*ui["modules"], *ui["css"]]:
        asset = operator.console.request(
            "GET", f"/host/features/{surface['name']}/static/{name}", {}
        )
        assert asset.status == 200, f"the panel's file {name} is served with HTTP 200"


@clause("operator.surface", promise="opaque-ids", harm="leak")
def test_catalog_offers_ids_and_nothing_private(operator, world):
    """An operator reads the catalog, which has private values and another tenant's repository."""
    response = operator.get("/catalog")
    catalog = answered(response, 200, "the catalog")
    for kind, name in {"repositories": "kite", "presets": "thorough", "batches": "spring"}.items():
        assert name in text_of(need(catalog, kind, "the catalog")), (
            f"the catalog's {kind} include the configured one"
        )
    for private in (str(world.root), REPO, "sonnet", "make lint", "sail"):
        assert private not in response.text, (
            "the catalog shows no path, private value or other tenant's repository"
        )


@clause("operator.surface", promise="operator-surface")
def test_workers_drive_a_run_that_nobody_watches(operator, world):
    """A run's engine completes, and nobody asks about the run for a while."""
    run = operator.accept()
    run.engine().finish()
    world.advance(WORKER_BUDGET_S)
    assert run.state == "succeeded", "the run's state in Workflows is succeeded"


@clause("operator.surface", promise="pruning")
def test_stopping_the_host_leaves_the_engine_running(operator):
    """The host stops while a run's engine works, and starts again before it completes."""
    run = operator.launch()
    operator.console.stop()
    assert run.engine().alive, "the engine is alive after the host has stopped"
    operator.boot()
    run.engine().finish()
    run.reach("succeeded")


@clause("operator.opaque-launch", promise="opaque-ids")
def test_claim_runs_what_the_ids_stand_for(operator, world):
    """An operator launches a claim by the ids of a repository and of a preset with every gate."""
    options = operator.launch(preset_id="thorough", issue=41).engine().options
    assert (options.repo, options.issue, options.model) == (REPO, 41, "sonnet"), (
        "the engine gets the catalog's repository, the issue and the preset's model"
    )
    assert Path(options.repo_dir) == world.git.workspace_path(REPO), (
        "the engine is given the repository's workspace"
    )
    assert (options.demo_check, options.eye_check, options.self_review) == (True, True, True), (
        "the engine's demo_check, eye_check and self_review are on, as in the preset"
    )
    assert options.quality_check == ["make lint", "x; y"], (
        "the engine's quality checks are the preset's"
    )


@clause("operator.opaque-launch", promise="opaque-ids")
def test_batch_runs_the_approved_file(operator, world):
    """An operator launches an approved batch by its id."""
    options = operator.launch(BATCH).engine().options
    assert (options.command, options.prd) == ("batch", str(world.root / "prd.json")), (
        "the engine's command is batch, on the approved file"
    )


@clause("operator.opaque-launch", promise="opaque-ids")
def test_batch_changed_since_its_approval(operator, world):
    """An approved batch's file is replaced, and an operator then launches it."""
    (world.root / "prd.json").write_text('{"stories": []}')
    with launching_nothing(operator):
        assert operator.post("/runs", BATCH).status != 500, (
            "the launch's HTTP status is no server error"
        )
    assert operator.launch().state == "running", "a claim still runs afterwards"


@clause("operator.opaque-launch", promise="opaque-ids")
@each(
    "raw",
    {
        "repo": {"repo": REPO},
        "path": {"repo_dir": "/etc"},
        "flags": {"flags": ["--use-api-key"]},
        "model": {"model": "haiku"},
        "prd": {"prd": "/etc/passwd"},
        "repository-as-id": {"repository_id": REPO},
        "path-as-id": {"target_id": "../bench"},
        "flag-as-issue": {"issue": "--resume"},
        "issue-zero": {"issue": 0},
        "issue-true": {"issue": True},
        "issue-and-batch": {"batch_id": "spring"},
        "iterate": {"mode": "iterate"},
    },
)
def test_raw_value_is_refused(operator, raw):
    """A launch request has a raw path, flag or other value that the API does not take."""
    assert_refused(operator, lambda: operator.post("/runs", CLAIM | raw), 400)
    assert operator.launch().state == "running", "a valid launch runs afterwards"


@clause("operator.opaque-launch", promise="opaque-ids")
@each(
    "body",
    {
        "repository": CLAIM | {"repository_id": "glider"},
        "preset": CLAIM | {"preset_id": "reckless"},
        "batch": BATCH | {"batch_id": "autumn"},
        "mode-of-preset": BATCH | {"preset_id": "thorough"},
        "other-tenants": CLAIM | SAIL,
    },
)
def test_id_that_does_not_resolve(operator, body):
    """A launch request has an id that is unknown, unfit for its mode or another tenant's."""
    assert_refused(operator, lambda: operator.post("/runs", body), 403, 404)


@clause("operator.opaque-launch", harm="wrong-answer")
@opinion("the README names no status, header or size limit for a request")
@each(
    "headers, body, status",
    {
        "not-json": ({}, b"{", 400),
        "a-list": ({}, b"[]", 400),
        "not-utf-8": ({}, b"\xff\xfe", 400),
        "deep": ({}, b"[" * 2000, 400),
        "oversized": ({}, b" " * 4096 + json.dumps(CLAIM).encode(), 413),
        "form": ({"content-type": "text/plain"}, None, 415),
        "no-key": ({"idempotency-key": ""}, None, 400),
        "odd-key": ({"idempotency-key": "a b/../c"}, None, 400),
    },
)
def test_malformed_request(operator, headers, body, status):
    """A launch request has a body or headers that are malformed in one of several ways."""
    content = body or json.dumps(CLAIM).encode()
    sent = {name: value for name, value in (operator.headers() | headers).items() if value}
    assert_refused(
        operator, lambda: operator.console.request("POST", f"{API}/runs", sent, content), status
    )


@clause("operator.lifecycle", promise="projected")
@each(
    "end, state",
    {
        "exit-0": (lambda engine: engine.finish(), "succeeded"),
        "exit-1": (lambda engine: engine.finish("failed", "red", code=1), "failed"),
        "killed": (lambda engine: engine.kill_group(signal.SIGKILL), "failed"),
    },
)
def test_run_follows_its_engine(operator, end, state):
    """An operator's run is launched, and its engine completes, fails or is killed."""
    run = operator.launch()
    assert (run.detail.get("state"), len(run.projection["jobs"])) == ("running", 1), (
        "the run's page says running, and Workflows has one job for it"
    )
    end(run.engine())
    run.reach("succeeded", "failed")
    assert (run.state, run.detail.get("state")) == (state, state), (
        "the state in Workflows and on the run's page follow the engine's end"
    )
    assert list(run.projection["stages"].values()) == [state], (
        "the run's one stage in Workflows has the run's state"
    )


@clause("operator.lifecycle")
@opinion("the README says nothing of idempotency keys")
@pytest.mark.parametrize("when", ["running", "after-a-restart", "finished"])
def test_same_key_and_body_is_one_run(operator, world, when):
    """A launch request is repeated with its idempotency key, at one of several moments."""
    first = answered(operator.post("/runs", CLAIM, key="once"), 202, "the launch")
    run = OperatorRun(operator, need(first, "run_id", "the launch's answer"), 0)
    run.engine()
    if when == "after-a-restart":
        operator.boot()
    elif when == "finished":
        run.engine().finish()
        run.reach("succeeded")
    with launching_nothing(operator):
        again = answered(operator.post("/runs", CLAIM, key="once"), 202, "the repeat")
    assert (again.get("run_id"), operator.listed()) == (run.id, [run.id]), (
        "the repeat answers with the first run's id, and that run alone is listed"
    )


@clause("operator.lifecycle")
@opinion("the README says nothing of idempotency keys")
def test_same_key_for_another_launch_conflicts(cold_operator):
    """An idempotency key is used again for a launch of another issue."""
    operator = cold_operator.boot(worker_concurrency=2)
    answered(operator.post("/runs", CLAIM, key="once"), 202, "the launch")
    Talon(operator.world).await_engine(0, WORKER_BUDGET_S)
    with launching_nothing(operator):
        assert operator.post("/runs", CLAIM | {"issue": 8}, key="once").status == 409, (
            "the second launch's HTTP status is a conflict"
        )
    assert len(operator.listed()) == 1, "the number of runs listed is still one"


@clause("operator.lifecycle", harm="wrong-answer")
@opinion("the README says nothing of paging")
def test_pages_hold_every_run_once(operator, world):
    """Seven runs are accepted, and listed three to a page."""
    accepted = []
    for issue in range(1, 8):
        accepted.insert(0, operator.accept(issue=issue).id)
        world.advance(1)
    pages, query = [], "?limit=3"
    while query and len(pages) < 5:
        page = answered(operator.get(f"/runs{query}"), 200, "the listing")
        pages.append([run.get("run_id") for run in need(page, "runs", "the listing")])
        query = page.get("next_cursor") and f"?limit=3&cursor={page['next_cursor']}"
    assert pages == [accepted[:3], accepted[3:6], accepted[6:]], (
        "the pages hold each run's id once, newest first"
    )


@clause("operator.lifecycle", harm="wrong-answer")
@opinion("the README says nothing of paging")
@pytest.mark.parametrize("query", ["?limit=0", "?limit=many", "?limit=100000", "?cursor=forged"])
def test_bad_paging(operator, query):
    """The runs are listed with an invalid limit or cursor."""
    assert operator.get(f"/runs{query}").status in (400, 409, 422), (
        "the listing is refused with a client error's HTTP status"
    )


@clause("operator.lifecycle", harm="leak")
@opinion("the README promises no masking of the operator's log")
def test_log_is_bounded_and_masked(operator, world):
    """An engine prints 300 lines and then a token and a path, and five lines are asked for."""
    run = operator.launch()
    run.engine().print("".join(f"line {number}.\n" for number in range(300)))
    run.engine().print(f"pushing {world.git.workspace_path(REPO)} with {world.github.token}\n")
    content = text_of(answered(run.get("/logs?lines=5"), 200, "the log"))
    assert "line 299." in content, "the log has the last numbered line"
    for absent in ("line 290.", world.github.token, str(world.projects)):
        assert absent not in content, (
            "the log has no earlier line, no token and no path of the host"
        )


@clause("operator.lifecycle", promise="projected")
def test_artifacts_outlive_a_restart(operator):
    """A finished run's artifacts are downloaded before and after a restart of the host."""
    run = finished_run(operator)
    served = {name: (it.status, it.text) for name, it in run.artifacts().items()}
    assert {status for status, _ in served.values()} == {200}, (
        "the run has artifacts, and each is served with HTTP 200"
    )
    assert MARKER in text_of(served), "the artifacts have the engine's output"
    operator.boot()
    assert {name: (it.status, it.text) for name, it in run.artifacts().items()} == served, (
        "each artifact's status and text are the same after the restart"
    )


@clause("operator.lifecycle", promise="operator-controls")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-host"])
def test_pause_stops_the_group_and_resume_continues_it(operator, world, restart):
    """A run whose engine has a child is paused and resumed, with or without a restart between."""
    run = operator.launch()
    group = [run.engine(), run.engine().spawn_child(holds_identity=False)]
    answered(run.control("pause"), 200, "the pause")
    if restart:
        operator.boot()
    world.advance(10 * MINUTE)
    assert (run.state, [process.stopped for process in group]) == ("paused", [True, True]), (
        "the run is paused, and the engine and its child are both stopped"
    )
    answered(run.control("resume"), 200, "the resume")
    assert (run.state, [process.stopped for process in group]) == ("running", [False, False]), (
        "the resumed run is running, and neither the engine nor its child is stopped"
    )
    run.engine().finish()
    run.reach("succeeded")


@clause("operator.lifecycle", promise="operator-controls")
@pytest.mark.parametrize("how", ["running", "paused", "ignoring-sigterm", "after-a-restart"])
def test_cancel_ends_the_group(operator, world, how):
    """A run whose engine has a child is cancelled, in one of several conditions."""
    run = operator.launch()
    group = [run.engine(), run.engine().spawn_child(holds_identity=True)]
    {
        "running": lambda: None,
        "paused": lambda: run.control("pause"),
        "ignoring-sigterm": run.engine().ignore_sigterm,
        "after-a-restart": operator.boot,
    }[how]()
    answered(run.control("cancel"), 200, "the cancel")
    assert [process.alive for process in group] == [False, False], (
        "neither the engine nor its child is alive after the cancel"
    )
    world.advance(WORKER_BUDGET_S)
    assert (run.state, len(world.engine.runs)) == ("cancelled", 1), (
        "the run is cancelled, and only one engine ever started"
    )


@clause("operator.lifecycle", promise="operator-controls")
def test_cancelled_while_queued_never_starts(operator):
    """A run that is queued behind another is cancelled, and the other then completes."""
    first, queued = operator.launch(), operator.accept(issue=8)
    answered(queued.control("cancel"), 200, "the cancel")
    with launching_nothing(operator):
        first.engine().finish()
    assert (first.state, queued.state) == ("succeeded", "cancelled"), (
        "the first run has succeeded, and the queued one is cancelled"
    )


@clause("operator.lifecycle")
@opinion("the README says nothing of idempotency keys")
def test_repeated_control_changes_nothing(operator):
    """A run is paused and resumed, and the pause is repeated with its idempotency key."""
    run = operator.launch()
    run.control("pause", key="first")
    run.control("resume")
    assert run.control("pause", key="first").status != 500, (
        "the repeated pause's HTTP status is no server error"
    )
    assert (run.state, run.engine().stopped) == ("running", False), (
        "the run is still running, and its engine is not stopped"
    )


@clause("operator.lifecycle")
@opinion("the README names no status for a control that comes too late")
@pytest.mark.parametrize("action", ["pause", "resume", "cancel"])
def test_control_of_a_finished_run_conflicts(operator, world, action):
    """A run that has succeeded is paused, resumed or cancelled."""
    run = finished_run(operator)
    assert run.control(action).status == 409, f"the HTTP status of the {action} is a conflict"
    assert (run.state, world.trace.of(Signalled)) == ("succeeded", []), (
        "the run is still succeeded, and no signal is sent"
    )


@clause("operator.lifecycle")
@opinion("the README says nothing of idempotency keys")
def test_crash_at_any_step_of_a_launch(operator, world):
    """The host crashes at each step of a launch in turn, and the request is repeated."""
    for point in range(1, 200):
        body, key, before = CLAIM | {"issue": point}, f"point-{point}", len(world.engine.runs)
        operator.console.ask(calls.Arm(fault="crash", at=point))
        content, headers = json.dumps(body).encode(), operator.headers(key=key)
        operator.console.start_request("POST", f"{API}/runs", headers, content)
        world.advance(5)
        if operator.console.running:
            assert point > 1, "the launch takes at least one step that stores or starts something"
            return
        operator.boot()
        accepted = answered(
            operator.post("/runs", body, key=key), 202, f"the repeat at point {point}"
        )
        run = OperatorRun(operator, need(accepted, "run_id", "the launch's answer"), before)
        world.advance(WORKER_BUDGET_S)
        started = world.engine.runs[before:]
        for engine in started:
            engine.finish()
        run.reach("succeeded", "failed")
        # A launch that the crash cut short may fail, as long as its run says so.
        assert (point, len(started), run.state) in (
            (point, 1, "succeeded"),
            (point, 0, "failed"),
        ), f"at crash point {point}, one engine ran and succeeded, or none and it failed"
    raise TargetFault("a launch to take under 200 steps", "it went on")


@clause("operator.no-retry", promise="no-retry")
@pytest.mark.parametrize("restart", [False, True], ids=["one-host", "restarted"])
def test_retry_in_workflows_closes_the_run(operator, restart):
    """A failed run is retried through Workflows' own panel, with or without a restart."""
    run = operator.launch()
    run.engine().exit(1)
    run.reach("failed")
    (stage,) = run.projection["stages"]
    with launching_nothing(operator):
        assert run.control_in_workflows("retry", stage), "Workflows accepts the retry"
        if restart:
            operator.boot()
    assert (run.state, run.projection["stages"]) == ("failed", {stage: "failed"}), (
        "the run and its one stage have failed again"
    )
    assert operator.launch().state == "running", "a new launch runs afterwards"


@clause("operator.no-retry", promise="no-retry")
def test_no_route_retries(operator):
    """A retry of a failed run is sent to the feature's own API."""
    run = operator.launch()
    run.engine().exit(1)
    run.reach("failed")
    assert_refused(operator, lambda: run.control("retry"), 400, 404, 405, 409, 422)


@clause("operator.unreported-results", promise="unreported")
@pytest.mark.parametrize("preset", ["standard", "thorough"])
def test_log_text_is_no_evidence(operator, preset):
    """A run succeeds, and its log says that tests, review, demo and Eye all passed."""
    run = operator.launch(preset_id=preset)
    run.engine().print("42 passed\nReview verdict: APPROVED\nDemo: passed\nEye: passed\n")
    run.engine().finish()
    run.reach("succeeded")
    result = need(run.detail, "result", "the run's page")
    for part in ("tests", "claude_review", "demo_evidence", "eye_evidence"):
        said = text_of(need(result, part, "the run's result"))
        assert re.search("unknown|not_reported", said), (
            f"the result gives {part} as unknown or not_reported: {said!r}"
        )
        assert not re.search("passed|approved", said, re.IGNORECASE), (
            f"the result does not give {part} as passed: {said!r}"
        )


@clause("disposition.pr-identity", promise="pr-from-summary")
@pytest.mark.parametrize("where", ["summary", "earlier-line"])
def test_operator_run_takes_its_pr_from_the_summary(operator, where):
    """An engine prints a pull request's URL early, and its summary has that URL or none."""
    run = operator.launch()
    pull = run.engine().open_pull()
    run.engine().print(f"    PR: {pull.url}\n")
    run.engine().finish(pull=pull if where == "summary" else None)
    run.reach("succeeded")
    named = need(need(run.detail, "result", "the run's page"), "pull_request", "the run's result")
    assert (pull.url in text_of(named)) == (where == "summary"), (
        f"the result has the URL only if the summary does: {named!r}"
    )


@clause("operator.context", promise="resolver")
@each(
    "lacking, send",
    {
        "catalog": ("catalog.read", lambda run, login: run.operator.get("/catalog", login)),
        "launch": ("run.launch", lambda run, login: run.operator.post("/runs", CLAIM, login)),
        "claim": ("talon.claim", lambda run, login: run.operator.post("/runs", CLAIM, login)),
        "batch": ("talon.batch", lambda run, login: run.operator.post("/runs", BATCH, login)),
        "list": ("run.read", lambda run, login: run.operator.get("/runs", login)),
        "read": ("run.read", lambda run, login: replace(run, login=login).get()),
        "log": ("artifact.read", lambda run, login: replace(run, login=login).get("/logs")),
        "pause": ("run.pause", lambda run, login: run.control("pause", login)),
        "cancel": ("run.cancel", lambda run, login: run.control("cancel", login)),
    },
)
def test_action_needs_its_permission(cold_operator, lacking, send):
    """A request is made by a login that lacks its one permission, then by one that has it."""
    operator = cold_operator.boot(worker_concurrency=2)
    run = operator.launch(issue=8)
    hidden = [404] if lacking.startswith("talon.") else []
    assert_refused(operator, lambda: send(run, without(lacking)), 403, *hidden)
    assert (run.state, run.engine().alive, run.engine().stopped) == ("running", True, False), (
        "the existing run is still running, and its engine is alive and not stopped"
    )
    assert send(run, OPERATOR).status in (200, 202), (
        "the same request is accepted from a login with the permission"
    )


@clause("operator.context", promise="resolver")
def test_resume_needs_its_permission(operator):
    """A paused run is resumed by a login without `run.resume`."""
    run = operator.launch()
    run.control("pause")
    assert run.control("resume", without("run.resume")).status == 403, (
        "the resume's HTTP status is forbidden"
    )
    assert (run.state, run.engine().stopped) == ("paused", True), (
        "the run is still paused, and its engine is stopped"
    )


@clause("operator.context", promise="resolver")
def test_results_need_their_permission(operator):
    """A finished run is read by a login without `artifact.read`."""
    run = finished_run(operator)
    reader = replace(run, login=without("artifact.read"))
    for name in run.projection["artifacts"]:
        assert reader.get(f"/artifacts/{name}").status == 403, (
            "an artifact's HTTP status is forbidden"
        )
    assert (reader.detail.get("result"), bool(run.detail.get("result"))) == (None, True), (
        "the run's page has no result for this login, and has one for a full login"
    )


@clause("operator.context", promise="resolver")
@each("login", {"nobody": None, "expired": replace(OPERATOR, age_s=HOUR)})
def test_no_valid_login(operator, login):
    """Runs are listed and launched with no login, or with an expired one."""
    assert operator.get("/runs", login).status == 403, "the listing's HTTP status is forbidden"
    assert_refused(operator, lambda: operator.post("/runs", CLAIM, login), 403)


@clause("operator.context", promise="resolver")
@each(
    "other",
    {
        "tenant": replace(GLOBEX, boundaries=("yard", "workshop")),
        "boundary": replace(OPERATOR, boundaries=("yard",)),
    },
)
def test_run_is_invisible_outside_its_scope(operator, other):
    """A login of another tenant or boundary asks for runs, logs, artifacts and a cancel."""
    done, run = finished_run(operator, issue=8), operator.launch()
    paths = [f"/runs/{run.id}", f"/runs/{run.id}/logs"]
    paths += [f"/runs/{done.id}/artifacts/{name}" for name in done.projection["artifacts"]]
    for response in (*(operator.get(path, other) for path in paths), run.control("cancel", other)):
        assert response.status in (403, 404), "each request's HTTP status is forbidden or not found"
    assert (operator.listed(login=other), run.engine().alive) == ([], True), (
        "no run is listed for that login, and the engine is alive"
    )


@clause("operator.context", harm="wrong-answer")
@opinion("the README says nothing of idempotency keys")
def test_two_tenants_may_use_one_key(cold_operator, world):
    """Two tenants each launch a run with the same idempotency key."""
    world.git.provision("globex/sail")
    operator = cold_operator.boot(worker_concurrency=2)
    ours = answered(operator.post("/runs", CLAIM, key="same"), 202, "one launch")
    theirs = answered(operator.post("/runs", CLAIM | SAIL, GLOBEX, "same"), 202, "the other")
    world.advance(WORKER_BUDGET_S)
    assert sorted(run.options.repo for run in world.engine.runs) == [REPO, "globex/sail"], (
        "one engine starts in each tenant's repository"
    )
    assert (operator.listed(), operator.listed(login=GLOBEX)) == (
        [ours.get("run_id")],
        [theirs.get("run_id")],
    ), "each tenant's listing has just its own run's id"


@clause("operator.context", promise="resolver")
def test_injected_resolver_wins_over_the_catalog(cold_operator):
    """An injected resolver refuses a launch that the catalog allows, and then the reverse."""
    cold_operator.console.setup.injected = {"actions": ["run.read"]}
    operator = cold_operator.boot()
    assert_refused(operator, lambda: operator.post("/runs", CLAIM), 403)
    operator.console.setup.injected = {"actions": OPERATOR.actions}
    assert operator.boot().post("/runs", CLAIM, without("run.launch")).status == 202, (
        "a launch that only the injected resolver allows is accepted"
    )


@clause("operator.context", promise="fails-closed")
@pytest.mark.parametrize("injected", [False, True], ids=["no-resolver", "resolver"])
def test_catalog_too_old_for_policy(cold_operator, injected):
    """A run is launched with `claws.catalog` at 1.1, with or without an injected resolver."""
    cold_operator.console.setup.catalog_version = "1.1.0"
    cold_operator.console.setup.injected = {} if injected else None
    status = cold_operator.boot().post("/runs", CLAIM).status
    cold_operator.world.advance(WORKER_BUDGET_S)
    assert status in ((202,) if injected else (403, 503)), (
        "the launch's HTTP status is an acceptance only with a resolver"
    )
    assert len(cold_operator.world.engine.runs) == injected, (
        "one engine starts with a resolver, and none without"
    )


@clause("operator.context", promise="fails-closed")
@each(
    "service, version",
    {
        "no-catalog": ("catalog_version", None),
        "catalog-1.0": ("catalog_version", "1.0.0"),
        "catalog-2.0": ("catalog_version", "2.0.0"),
        "no-runs": ("runs_version", None),
        "runs-2.0": ("runs_version", "2.0.0"),
    },
)
def test_unusable_service_fails_closed(cold_operator, service, version):
    """A run is launched while the catalog or runs service is missing or of an unusable version."""
    cold_operator.console.setup.injected = {}
    setattr(cold_operator.console.setup, service, version)
    with launching_nothing(cold_operator):
        assert cold_operator.boot().post("/runs", CLAIM).status == 503, (
            "the launch's HTTP status is service unavailable"
        )


def holding_the_marker(directory):
    return [p for p in directory.rglob("*") if p.is_file() and MARKER.encode() in p.read_bytes()]


@clause("operator.state-root", promise="state-root", harm="wrong-answer")
@pytest.mark.parametrize(
    "how", ["beside-runtime", "in-the-file", "direct-parent", "parent-in-the-file"]
)
def test_state_goes_where_it_is_told(cold_operator, world, how):
    """A run finishes, and the place for the operator's state is set in one of several ways."""
    root = cold_operator.state_root
    if how == "in-the-file":
        world.settings.set("runtime", operator_state_path=root)
    changes = {} if how == "beside-runtime" else {"operator_state_path": None}
    changes |= {"runtime": None} if how.endswith("file") else {}
    finished_run(cold_operator.boot(**changes))
    expected, other = (world.projects, root) if "parent" in how else (root, world.projects)
    assert (bool(holding_the_marker(expected)), holding_the_marker(other)) == (True, []), (
        "the run's output is under the configured place, and no file elsewhere has it"
    )


@clause("operator.state-root", promise="state-root")
def test_state_is_private(operator):
    """One run has finished and another is running, and the state files are examined."""
    finished_run(operator)
    operator.launch(issue=8)
    paths = [operator.state_root, *operator.state_root.rglob("*")]
    assert [str(path) for path in paths if path.stat().st_mode & 0o077] == [], (
        "no path of the operator's state is open to group or others"
    )


@clause("operator.state-root", promise="state-root")
def test_tampered_intent_starts_nothing(operator, world):
    """The issue's number in a queued launch's stored files is altered while the host is down."""
    first, before = operator.launch(), operator.files()
    queued = operator.accept(issue=4242)
    operator.console.crash()
    stored = {
        p: data for p, data in operator.files().items() if p not in before and b"4242" in data
    }
    assert stored, "a new state file holds the queued launch's issue number"
    for path, content in stored.items():
        path.write_bytes(re.sub(rb"\b4242\b", b"6666", content))
    with launching_nothing(operator):
        first.engine().finish()
        operator.boot()
    assert queued.state != "succeeded", "the altered run does not succeed"
    assert operator.launch(issue=9).state == "running", "a new launch runs afterwards"


def evidence_of(operator):
    """A finished run's directory: the new one that holds its log, apart from the job's own."""
    run = operator.launch()
    run.engine().print(f"{MARKER}\n")
    of_the_job = {path.parent for path in holding_the_marker(operator.state_root)}
    run.engine().finish()
    run.reach("succeeded", "failed")
    folders = {path.parent for path in holding_the_marker(operator.state_root)} - of_the_job
    own = [folder for folder in folders if not (folder / "jobs.json").exists()]
    assert len(own) == 1, "exactly one directory, apart from the job's, holds the run's evidence"
    return run, own[0]


@clause("operator.state-root", promise="state-root")
def test_tampered_evidence_is_not_served(operator):
    """A finished run's stored output is altered while the host is down."""
    run, directory = evidence_of(operator)
    operator.console.crash()
    for path in holding_the_marker(directory):
        path.write_bytes(path.read_bytes().replace(b"tree", b"lake"))
    operator.boot()
    served = run.artifacts().values()
    assert "lake" not in text_of([response.text for response in served]), (
        "no artifact that is served has the altered word"
    )
    assert 500 not in [response.status for response in served], (
        "no artifact's HTTP status is a server error"
    )


def fill(directory, numbers, size):
    """Copies of a run's directory under new ids, padded to `size` bytes each."""
    originals = {path.name: path.read_bytes() for path in directory.iterdir()}
    for number in numbers:
        copy = directory.with_name(f"{directory.name[:-8]}{number:08x}")
        copy.mkdir(mode=0o700)
        for name, content in originals.items():
            with open(os.open(copy / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(content.ljust(size // len(originals)))


@clause("operator.retention", promise="retention")
@each("count, size", {"directories": (9_998, 0), "bytes": (1_023, 128 << 10)})
def test_ceiling_refuses_new_evidence_and_evicts_none(operator, world, count, size):
    """Runs finish just below and then at the ceiling on evidence, in directories or in bytes."""
    old, directory = evidence_of(operator)
    fill(directory, range(count), size)
    just_below = finished_run(operator.boot(), issue=8)
    assert just_below.projection["artifacts"] != [], "the run below the ceiling has artifacts"
    fill(directory, range(count, count + 2 if size else count), size)
    kept = sorted(os.listdir(directory.parent))
    refused = operator.boot().launch(issue=9)
    refused.engine().finish()
    world.advance(30)
    assert refused.projection["artifacts"] == [], "the run at the ceiling has no artifacts"
    assert sorted(os.listdir(directory.parent)) == kept, "the directories of evidence are unchanged"
    assert {response.status for response in old.artifacts().values()} == {200}, (
        "the oldest run's artifacts are each still served with HTTP 200"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_launch_that_was_never_accepted_leaves_nothing(operator, world):
    """A launch is requested while `workflows.runs` is down, and eight days pass."""
    finished_run(operator)
    before = operator.files().keys()
    with launching_nothing(operator), operator.console.failing("runs_down"):
        assert operator.post("/runs", CLAIM | {"issue": 8}).status != 202, (
            "the launch's HTTP status is no acceptance"
        )
    world.advance(8 * DAY, stride=DAY)
    world.advance(5 * MINUTE)
    assert operator.files().keys() - before == set(), "no new state file is left after eight days"


@clause("operator.intent-pruning", promise="pruning")
def test_dispatched_run_is_recovered_however_old(operator, world):
    """The host is down for eight days while a run's engine works on."""
    run = operator.launch()
    operator.console.crash()
    world.advance(8 * DAY)
    operator.boot()
    world.advance(5 * MINUTE)
    run.engine().finish()
    run.reach("succeeded")
    assert (len(world.engine.runs), run.projection["artifacts"] != []) == (1, True), (
        "only one engine ever started, and the run has artifacts"
    )


@clause("dispatch.same-argv", promise="same-argv")
@each(
    "preset, values",
    {
        "standard": ("standard", {"model": "opus"}),
        "codex": ("codex", {"backend": "codex", "model": "gpt-5"}),
    },
)
@pytest.mark.parametrize("preferred", [True, False])
def test_tool_and_operator_api_agree(talon, operator, world, preset, values, preferred):
    """`talon_claim` and then the operator API launch one issue with the same settings."""
    world.settings.set(
        "preference", self_review=preferred, skip_clarification=preferred, max_turns=80
    )
    by_tool = talon.claim(**values).engine
    by_tool.finish()
    assert operator.boot().launch(preset_id=preset).engine().argv == by_tool.argv, (
        "the operator's command line is the same as talon_claim's"
    )


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_operator_api_is_not_bound_by_it(talon, cold_operator, world):
    """Policy names another agent as the dispatcher, and an agent and an operator both launch."""
    world.settings.set("policy", dispatcher="Gull")
    assert talon.try_claim().status == "error", "the agent's claim is refused"
    assert cold_operator.boot().launch().state == "running", "the operator's run is running"


@clause("fleet.lane-full", promise="lane-published")
@pytest.mark.parametrize("size", [1, 3])
def test_host_feature_publishes_the_lane(talon, cold_operator, size):
    """The host feature sets `worker_concurrency`, and an agent makes one claim more than that."""
    cold_operator.boot(worker_concurrency=size)
    statuses = [talon.try_claim(issue).status for issue in range(1, size + 2)]
    assert statuses == ["ok"] * size + ["error"], (
        "each claim within the lane is ok, and the last is refused"
    )


@clause("fleet.lane-full", promise="lane-per-registry")
@pytest.mark.parametrize("occupant", ["running", "paused"])
def test_operator_runs_keep_to_the_lane(operator, occupant):
    """An operator launches a second run while the first, running or paused, fills the lane."""
    first = operator.launch()
    if occupant == "paused":
        first.control("pause")
    with launching_nothing(operator):
        assert operator.post("/runs", CLAIM | {"issue": 8}).status != 500, (
            "the second launch's HTTP status is no server error"
        )
