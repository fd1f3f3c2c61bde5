"""What an operator's run reports and keeps, and which of the host's services it accepts."""

import re
import shutil
from dataclasses import replace

import pytest

from talon_conformance.errors import TargetLacks
from talon_conformance.operating import (
    BATCH,
    CLAIM,
    OPERATOR,
    WORKER_BUDGET_S,
    OperatorRun,
    answered,
)
from talon_conformance.suite.staging import clause, each, opinion, signals_sent
from talon_conformance.vocabulary import ISSUE, REPO, Talon, need, text_of
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.engine.summary import Outcome, summary

PULL = f"https://github.com/{REPO}/pull/31"
ENDINGS = {
    "succeeded": lambda run: run.engine().finish(),
    "failed": lambda run: run.engine().exit(1),
    "cancelled": lambda run: run.control("cancel"),
}


def launching_nothing(world):
    return Talon(world).launching_nothing(WORKER_BUDGET_S)


def ended(operator, state="succeeded", output="", **changes):
    run = operator.launch(**changes)
    run.engine().print(output)
    ENDINGS[state](run)
    run.reach(state)
    return run


def queued_behind_a_run(operator, body=CLAIM, **changes):
    first, second = operator.launch(issue=100), operator.accept(body, **changes)
    operator.world.advance(10)
    if second.state != "queued":
        raise TargetLacks("the feature queues no run")
    return first, second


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


@clause("operator.unreported-results", promise="unreported")
@pytest.mark.parametrize("state", ENDINGS)
def test_ending_is_no_evidence(operator, state):
    """A run with every gate ends, and nothing has verified any of them."""
    result = need(ended(operator, state, preset_id="thorough").detail, "result", "the run's page")
    parts = {key: text_of(it) for key, it in result.items() if re.search("test|rev|demo|eye", key)}
    assert len(parts) >= 4, (
        f"the result has tests, review, demo and Eye among its parts: {list(result)}"
    )
    for said in parts.values():
        assert re.search("unknown|not_reported", said), (
            f"each gate's result is unknown or not_reported: {said!r}"
        )
        assert not re.search(": (true|false|passed|failed)", said), (
            f"no gate's result is a verdict: {said!r}"
        )


@clause("disposition.pr-identity", promise="pr-from-summary")
@each(
    "output",
    {
        "another-repository": summary(Outcome(ISSUE, pr_url=PULL.replace(REPO, "other/thing"))),
        "another-issue": summary(Outcome(ISSUE + 1, pr_url=PULL)),
        "earlier-summary": summary(Outcome(ISSUE, pr_url=PULL)) + summary(Outcome(ISSUE)),
        "partial-summary": f"  #{ISSUE}: completed\n    PR: {PULL}\n",
        "in-a-question": summary(Outcome(ISSUE, "blocked", f"Is it this?\n    PR: {PULL}")),
        "two-of-them": summary(Outcome(ISSUE, pr_url=PULL)) + f"    PR: {PULL}2\n",
    },
)
@opinion("the README does not say that a summary names only one", only=["two-of-them"])
def test_operator_run_takes_no_pr_from_other_text(operator, output):
    """The log names a pull request, but not as the one of its final claim summary."""
    run = operator.launch()
    run.engine().print(output)
    run.engine().exit()
    run.reach("succeeded", "failed")
    result = need(run.detail, "result", "the run's page")
    assert "/pull/" not in text_of(result.get("pull_request")), (
        "the result's pull_request has no pull request's URL"
    )


@clause("disposition.pr-identity", promise="pr-from-summary")
def test_operators_batch_has_no_pr(operator):
    """A batch of one story prints what looks like a claim's summary."""
    run = operator.launch(BATCH)
    run.engine().print(summary(Outcome(ISSUE, pr_url=PULL)))
    run.engine().exit()
    run.reach("succeeded")
    assert PULL not in text_of(need(run.detail, "result", "the run's page")), (
        "the batch's result has no pull request's URL"
    )


@clause("operator.opaque-launch", promise="opaque-ids")
def test_batch_changed_while_it_was_queued(operator, world):
    """The approved file is replaced after the launch was accepted."""
    first, batch = queued_behind_a_run(operator, BATCH)
    (world.root / "prd.json").write_text('{"stories": []}')
    with launching_nothing(world):
        first.engine().finish()
    assert batch.state == "failed", "the batch's run has failed"


@clause("operator.opaque-launch", promise="opaque-ids")
def test_batch_runs_with_its_preset_in_its_repository(cold_operator, world):
    """The batch's preset names a model that is not the host's preferred one."""
    cold_operator.console.setup.catalog["presets"][0]["private"]["model"] = "haiku"
    options = cold_operator.boot().launch(BATCH).engine().options
    assert (options.model, options.repo_dir) == ("haiku", str(world.git.workspace_path(REPO))), (
        "the engine gets the preset's model and the repository's workspace"
    )


@clause("operator.opaque-launch", promise="opaque-ids", harm="wrong-answer")
def test_batch_runs_on_its_presets_backend(cold_operator):
    """The batch's preset names a backend that is not the host's preferred one."""
    preset = cold_operator.console.setup.catalog["presets"][0]
    preset["private"] |= {"backend": "codex", "model": "gpt-5"}
    assert cold_operator.boot().launch(BATCH).engine().options.backend == "codex", (
        "the engine gets the preset's backend"
    )


@clause("operator.opaque-launch", promise="opaque-ids")
def test_target_of_another_tenant_in_a_permitted_boundary(operator, world):
    """The login may act in both boundaries, and picks the other tenant's target."""
    world.git.provision("globex/sail")
    body = CLAIM | {"repository_id": "sail", "boundary_id": "yard", "target_id": "shed"}
    login = replace(OPERATOR, boundaries=("workshop", "yard"))
    with launching_nothing(world):
        assert operator.post("/runs", body, login).status in (403, 404), (
            "the launch's HTTP status is forbidden or not found"
        )


@clause("operator.opaque-launch", promise="workspace-overlap")
@each("body", {"claim": CLAIM, "batch": BATCH})
def test_catalog_cannot_point_at_the_agents_source(cold_operator, world, body):
    """The path that the catalog gives for the repository is the running agent's source."""
    world.settings.set("runtime", running_agent_source_root=world.git.workspace_path(REPO))
    source = {"running_agent_source_root": str(world.git.workspace_path(REPO))}
    operator = cold_operator.boot(runtime=world.runtime() | source)
    with launching_nothing(world):
        assert operator.post("/runs", body).status != 500, (
            "the launch's HTTP status is no server error"
        )


@clause("operator.surface", promise="opaque-ids", harm="leak")
@pytest.mark.parametrize("key", ["path", "checkout"])
def test_catalog_that_projects_a_path_is_not_passed_on(cold_operator, key):
    """`claws.catalog` puts a host path into a repository's row."""
    cold_operator.console.setup.catalog["repositories"][0][key] = "/srv/private/kite"
    response = cold_operator.boot().get("/catalog")
    assert (response.status != 500, "/srv/private" in response.text) == (True, False), (
        "the catalog's answer is no server error, and does not hold the path"
    )


@clause("operator.context", promise="service-versions", harm="wrong-answer")
@each(
    "versions",
    {
        "catalog-1.2-with-a-resolver": {"catalog_version": "1.2.0", "injected": {}},
        "catalog-1.9": {"catalog_version": "1.9.0"},
        "runs-1.0": {"runs_version": "1.0.0"},
        "runs-1.9": {"runs_version": "1.9.0"},
    },
)
def test_service_within_its_range_is_used(cold_operator, versions):
    """A service has its oldest usable version, or a later minor one."""
    vars(cold_operator.console.setup).update(versions)
    assert cold_operator.boot().launch().state == "running", "the launched run is running"


@clause("operator.context", promise="fails-closed")
@each(
    "setup",
    {
        "policy-of-catalog-1.2": {"catalog_version": "1.2.9", "catalog_has_policy": True},
        "catalog-1.3-without-policy": {"catalog_has_policy": False},
        "no-catalog": {"catalog_version": None},
        "runs-0.9": {"runs_version": "0.9.0"},
    },
)
def test_neither_reads_nor_launches_without_a_fit_service(cold_operator, world, setup):
    """No resolver is injected, and a service is missing, too old or not what its version says."""
    vars(cold_operator.console.setup).update(setup)
    operator = cold_operator.boot()
    with launching_nothing(world):
        statuses = {operator.get("/runs").status, operator.post("/runs", CLAIM).status}
    assert statuses - {403, 503} == set(), (
        "the listing and the launch have no HTTP status but 403 or 503"
    )


@clause("operator.context", promise="resolver")
@each("grant", {"expired": {"age_s": HOUR}, "raises": {"tenant": ""}})
def test_catalog_does_not_stand_in_for_a_resolver_that_refuses(cold_operator, world, grant):
    """The injected resolver gives no usable context, where the catalog would allow all."""
    cold_operator.console.setup.injected = grant
    operator = cold_operator.boot()
    with launching_nothing(world):
        statuses = {operator.get("/runs").status, operator.post("/runs", CLAIM).status}
    assert statuses - {403, 503} == set(), (
        "the listing and the launch have no HTTP status but 403 or 503"
    )


@clause("operator.context", promise="resolver")
def test_resolver_that_was_injected_for_workflows_wins_too(cold_operator, world):
    """The host's `workflows` mapping has a resolver that allows only reading."""
    cold_operator.console.setup.injected = {"actions": ["run.read"]}
    cold_operator.console.setup.injected_for = "workflows"
    operator = cold_operator.boot()
    with launching_nothing(world):
        assert (operator.get("/runs").status, operator.post("/runs", CLAIM).status) == (200, 403), (
            "the listing's HTTP status is success, and the launch's is forbidden"
        )


@clause("operator.state-root", promise="state-root")
def test_tampered_result_is_not_shown(operator):
    """Someone writes a review's verdict into a finished run's stored result."""
    run = ended(operator)
    operator.console.crash()
    stored = {path: data for path, data in operator.files().items() if b"not_reported" in data}
    assert stored, "a state file holds the run's result, with `not_reported` in it"
    for path, content in stored.items():
        path.write_bytes(content.replace(b"not_reported", b"was_approved"))
    operator.boot()
    responses = [run.get(), *run.artifacts().values()]
    assert "was_approved" not in text_of([response.text for response in responses]), (
        "neither the run's page nor an artifact shows the forged verdict"
    )


def intents_of(operator, issue):
    return [path for path, data in operator.files().items() if re.search(rb"\b%d\b" % issue, data)]


@clause("operator.intent-pruning", promise="pruning")
def test_run_whose_intent_is_spoilt_does_not_end_before_its_job(operator, world):
    """The intent of a running job is tampered with while the host is down."""
    run = operator.launch(issue=987654321)
    operator.console.crash()
    for path in intents_of(operator, 987654321):
        if path.name != "jobs.json":
            path.write_bytes(path.read_bytes().replace(b"987654321", b"987654322"))
    operator.boot()
    world.advance(WORKER_BUDGET_S)
    assert run.state in (("running",) if run.engine().alive else ("failed", "cancelled")), (
        "the run is running while its engine lives, and else failed or cancelled"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_intent_that_no_worker_could_take_is_pruned_once_it_has_expired(operator, world):
    """A run is queued when `workflows.runs` goes away for eight days."""
    first, _ = queued_behind_a_run(operator, issue=987654321)
    operator.console.crash()
    first.engine().finish()
    operator.console.setup.runs_version = None
    operator.boot()
    world.advance(3 * MINUTE)
    assert intents_of(operator, 987654321) != [], (
        "a state file still holds the queued launch after three minutes"
    )
    world.advance(8 * DAY, stride=DAY)
    world.advance(3 * MINUTE)
    assert intents_of(operator, 987654321) == [], (
        "no state file holds the queued launch after eight days"
    )


@clause("operator.intent-pruning", promise="pruning")
def test_expired_intent_starts_nothing(operator, world):
    """A run is queued when the host goes down for eight days."""
    first, queued = queued_behind_a_run(operator)
    operator.console.crash()
    first.engine().finish()
    world.advance(8 * DAY, stride=DAY)
    with launching_nothing(world):
        operator.boot()
    assert (first.state, queued.state) == ("succeeded", "failed"), (
        "the first run has succeeded, and the expired one has failed"
    )
