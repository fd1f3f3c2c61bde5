"""An operator's run from launch to end, and the controls on it."""

import json
import shutil
import signal

import pytest

from talon_conformance.operating import API, BATCH, CLAIM, WORKER_BUDGET_S, OperatorRun, answered
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite.operator.helpers import (
    ENDINGS,
    MARKER,
    assert_refused,
    ended,
    finished_run,
)
from talon_conformance.suite.staging import clause, each, opinion, signals_sent
from talon_conformance.vocabulary import ISSUE, REPO, Talon, need, text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.errors import TargetFault
from talon_simulator.events import Signalled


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
    with launching_nothing(operator.world):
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
    with launching_nothing(operator.world):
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
    with launching_nothing(operator.world):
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


@clause("operator.lifecycle", promise="operator-controls")
def test_each_run_has_its_own_log_and_state(cold_operator):
    """Two runs print different lines, and one of them fails."""
    operator = cold_operator.boot(worker_concurrency=2)
    runs = [operator.launch(issue=issue) for issue in (7, 8)]
    for run, words in zip(runs, ["Up it goes.", "Down it comes."], strict=True):
        run.engine().print(f"{words}\n")
    runs[1].engine().exit(1)
    runs[1].reach("failed")
    logs = [text_of(answered(run.get("/logs"), 200, "the log")) for run in runs]
    assert [("Up it" in log, "Down it" in log) for log in logs] == [(True, False), (False, True)], (
        "each log has its own run's line and not the other's"
    )
    page = answered(operator.get("/runs"), 200, "the listing")
    listed = {row.get("run_id"): text_of(row) for row in need(page, "runs", "the listing", list)}
    assert "running" in listed.get(runs[0].id, "it is not listed"), (
        "the listing gives the first run as running"
    )
    assert "failed" in listed.get(runs[1].id, "it is not listed"), (
        "the listing gives the second run as failed"
    )


@clause("operator.lifecycle", promise="operator-controls", harm="lost-work")
@pytest.mark.parametrize(("action", "state"), [("pause", "paused"), ("cancel", "cancelled")])
def test_control_reaches_only_its_own_run(cold_operator, action, state):
    """The older of two running jobs is paused or cancelled."""
    operator = cold_operator.boot(worker_concurrency=2)
    run, other = (operator.launch(issue=issue) for issue in (7, 8))
    assert state in text_of(answered(run.control(action), 200, f"the {action}")), (
        f"the answer to the {action} gives the run's new state"
    )
    assert (other.state, other.engine().alive, other.engine().stopped) == (
        "running",
        True,
        False,
    ), "the other run is running, and its engine is alive and not stopped"


@clause("operator.lifecycle", promise="operator-controls")
def test_next_host_pauses_a_job_that_it_adopted(operator):
    """The host restarts, and the run is paused only then."""
    run = operator.launch()
    operator.boot()
    answered(run.control("pause"), 200, "the pause")
    assert (run.state, run.engine().stopped) == ("paused", True), (
        "the run is paused, and its engine is stopped"
    )


@clause("operator.lifecycle", promise="signal-authorised", harm="false-green")
@pytest.mark.parametrize("action", ["pause", "cancel"])
def test_control_without_the_identity_is_not_reported_as_done(operator, world, action):
    """The job's identity is missing when the next host gets a control."""
    run = operator.launch()
    operator.console.crash()
    for identity in operator.console.locked_files():
        identity.unlink()
    operator.boot()
    assert run.control(action).status not in (200, 500), (
        f"the HTTP status of the {action} is neither success nor a server error"
    )
    assert signals_sent(world) == [], "no signal is sent"


@clause("operator.lifecycle", promise="holder-keeps-running")
def test_run_lasts_as_long_as_its_job(operator, world):
    """The engine exits 0 and leaves a child that holds the identity."""
    run = operator.launch()
    holder = run.engine().spawn_child(holds_identity=True)
    run.engine().finish()
    world.advance(WORKER_BUDGET_S)
    assert run.state == "running", "the run is running while the child holds the job's lock"
    holder.exit()
    run.reach("succeeded")


@clause("operator.lifecycle", promise="projected")
@each("body", {"claim": CLAIM, "batch": BATCH})
@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (1, "failed")])
def test_end_while_the_host_was_down_is_projected(operator, body, code, state):
    """The engine exits between a crash of the host and its next start."""
    run = operator.launch(body)
    operator.console.crash()
    run.engine().print(summary(Outcome(ISSUE)))
    run.engine().exit(code)
    operator.boot()
    run.reach("succeeded", "failed")
    assert (run.state, run.projection["artifacts"] != []) == (state, True), (
        "the run's state follows the exit code, and it has artifacts"
    )


@clause("operator.lifecycle", promise="projected")
@pytest.mark.parametrize("state", ENDINGS)
def test_page_and_artifacts_tell_how_the_run_ended(operator, state):
    """A run prints a line and ends."""
    run = ended(operator, state, "The kite is in the tree.\n")
    projection, page = run.projection, run.detail
    assert "The kite is in the tree." in text_of([it.text for it in run.artifacts().values()]), (
        "the artifacts have the engine's output"
    )
    assert state in text_of(need(page, "result", "the run's page")), (
        "the result on the run's page gives the run's final state"
    )
    ids = [*projection["artifacts"], *projection["jobs"], *projection["stages"]]
    assert [name for name in ids if name not in text_of(page)] == [], (
        "no id of an artifact, job or stage is missing from the run's page"
    )


@clause("operator.lifecycle", promise="projected")
@each(
    "spoil",
    {
        "no-clone": lambda world: shutil.rmtree(world.git.workspace_path(REPO) / ".git"),
        "no-engine": lambda world: world.engine.executable.unlink(),
        "policy": lambda world: world.settings.set("policy", allow_background_jobs=False),
    },
)
def test_run_that_cannot_start_fails(operator, world, spoil):
    """The ids resolve, but the launch is impossible or forbidden."""
    spoil(world)
    with launching_nothing(world):
        response = operator.post("/runs", CLAIM)
    states = [OperatorRun(operator, run_id, 0).state for run_id in operator.listed()]
    assert states == (["failed"] if response.status == 202 else []), (
        "the states listed are one failed run if the launch was accepted, else none"
    )


@clause("operator.lifecycle", promise="projected")
def test_run_whose_log_is_lost_still_ends(operator):
    """Every file that holds the running job's output is deleted."""
    run = operator.launch()
    run.engine().print("The kite is in the tree.\n")
    for path, content in operator.files().items():
        if b"in the tree" in content:
            path.unlink()
    run.engine().exit(1)
    run.reach("failed")
    assert run.get("/logs").status in (200, 404), (
        "the lost log's HTTP status is success or not found"
    )


@clause("operator.lifecycle", promise="projected", harm="leak")
def test_artifact_is_served_only_under_its_own_run(operator):
    """One run's artifacts are asked for below another's path."""
    first, second = ended(operator), ended(operator, issue=8)
    statuses = {second.get(f"/artifacts/{name}").status for name in first.projection["artifacts"]}
    assert statuses in ({403}, {404}), (
        "the artifacts' HTTP statuses are all forbidden, or all not found"
    )


@clause("operator.no-retry", promise="no-retry")
@pytest.mark.parametrize("restart", [False, True], ids=["one-host", "restarted"])
def test_retry_in_workflows_closes_the_run(operator, restart):
    """A failed run is retried through Workflows' own panel, with or without a restart."""
    run = operator.launch()
    run.engine().exit(1)
    run.reach("failed")
    (stage,) = run.projection["stages"]
    with launching_nothing(operator.world):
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
