"""Who may do what through the operator API, and which of the host's services it accepts."""

from dataclasses import replace

import pytest

from talon_conformance.operating import BATCH, CLAIM, OPERATOR, WORKER_BUDGET_S, answered
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite.operator.helpers import SAIL, assert_refused, finished_run
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import HOUR
from talon_simulator.console import Login

GLOBEX = Login("stranger", "globex", boundaries=("yard",))


def without(*names):
    return replace(
        OPERATOR,
        actions=tuple(each for each in OPERATOR.actions if each not in names),
        capabilities=tuple(each for each in OPERATOR.capabilities if each not in names),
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
    with launching_nothing(cold_operator.world):
        assert cold_operator.boot().post("/runs", CLAIM).status == 503, (
            "the launch's HTTP status is service unavailable"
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


def assert_fails_closed(operator, world):
    with launching_nothing(world):
        statuses = {operator.get("/runs").status, operator.post("/runs", CLAIM).status}
    assert statuses - {403, 503} == set(), (
        "the listing and the launch have no HTTP status but 403 or 503"
    )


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
    assert_fails_closed(cold_operator.boot(), world)


@clause("operator.context", promise="resolver")
@each("grant", {"expired": {"age_s": HOUR}, "raises": {"tenant": ""}})
def test_catalog_does_not_stand_in_for_a_resolver_that_refuses(cold_operator, world, grant):
    """The injected resolver gives no usable context, where the catalog would allow all."""
    cold_operator.console.setup.injected = grant
    assert_fails_closed(cold_operator.boot(), world)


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
