"""The operator API's routes and catalog, and a launch by opaque ids."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from talon_conformance.operating import API, BATCH, CLAIM, OPERATOR, WORKER_BUDGET_S, answered
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite.operator.helpers import SAIL, assert_refused, queued_behind_a_run
from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import REPO, need, text_of
from talon_simulator import calls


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


@clause("operator.surface", promise="opaque-ids", harm="leak")
@pytest.mark.parametrize("key", ["path", "checkout"])
def test_catalog_that_projects_a_path_is_not_passed_on(cold_operator, key):
    """`claws.catalog` puts a host path into a repository's row."""
    cold_operator.console.setup.catalog["repositories"][0][key] = "/srv/private/kite"
    response = cold_operator.boot().get("/catalog")
    assert (response.status != 500, "/srv/private" in response.text) == (True, False), (
        "the catalog's answer is no server error, and does not hold the path"
    )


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
    with launching_nothing(operator.world):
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
    body = CLAIM | SAIL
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
