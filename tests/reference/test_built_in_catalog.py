"""`catalog = "built-in"`: what it offers, to whom, and the agents' jobs among the runs."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from kestrel_sdk.operator import OperatorAuthorizationError

from kestrel_project import BUILT_IN_CLAIM, boot_built_in
from talon_conformance.operating import OPERATOR, Operator
from talon_reference.operator.built_in import BuiltInCatalog
from talon_reference.operator.config import HostConfig
from talon_simulator.clock import HOUR


@pytest.fixture
def operator(talon):
    return boot_built_in(Operator(talon.world))


def rows(operator, query=""):
    return operator.get(f"/runs{query}").json["runs"]


def request_of(role, method, identity):
    caller = SimpleNamespace(role=role, auth_method=method, identity=identity)
    return SimpleNamespace(state=SimpleNamespace(caller=caller))


@pytest.mark.parametrize(
    ("caller", "principal"),
    [
        (("sovereign", "api_key", "api_key"), "owner"),
        (("authenticated", "oauth_session", "Ada+x@example.com"), "ada-x@example.com"),
        (("authenticated", "jwt", "ada+x@example.com"), "ada-x@example.com"),
        (("authenticated", "jwt", "eve@example.com"), None),
        (("authenticated", "a2a_transport", "ada+x@example.com"), None),
        (("anonymous", "internal", None), None),
    ],
)
def test_only_the_key_and_named_people_are_operators(caller, principal):
    catalog = BuiltInCatalog(HostConfig(operators=["ada+X@example.com"]))
    if principal:
        assert catalog.resolve_operator_context(request_of(*caller)).principal_id == principal
    else:
        with pytest.raises(OperatorAuthorizationError, match="operators"):
            catalog.resolve_operator_context(request_of(*caller))


def test_queued_run_starts_only_if_its_launcher_is_still_an_operator():
    intent = {"principal_id": "ada@example.com"}
    named = BuiltInCatalog(HostConfig(operators=["Ada@example.com"]))
    assert named.context_at_start(intent).allows_action("run.launch")
    with pytest.raises(OperatorAuthorizationError):
        BuiltInCatalog(HostConfig()).context_at_start(intent)


@pytest.mark.parametrize("catalog", [None, "built-in"])
def test_request_that_the_host_has_not_logged_in_is_refused(operator, talon, catalog):
    job = talon.claim()
    operator.console.setup.injected = None
    operator.boot(catalog=catalog)
    for path in ("/catalog", "/runs", f"/runs/{job.id}", f"/runs/{job.id}/log"):
        assert operator.get(path).status == 403
    assert operator.post("/runs", BUILT_IN_CLAIM).status == 403
    assert operator.post(f"/runs/{job.id}/controls/cancel", {}).status == 403
    assert job.engine.alive


def test_catalog_follows_the_settings_file_with_no_restart(operator):
    with operator.world.settings.path.open("a") as settings:
        settings.write('\n[talon.policy]\nallowed_backends = ["claude", "codex"]\n')
        settings.write('[talon.preference]\ndefault_backend = "codex"\ndefault_model = "gpt-5"\n')
    operator.world.git.provision("acme/odd_.")
    catalog = operator.get("/catalog").json
    assert [it["display_name"] for it in catalog["presets"]] == ["codex, gpt-5", "claude, opus"]
    assert [it["display_name"] for it in catalog["repositories"]] == ["acme/kite", "acme/odd_."]
    for unknown in ({"preset_id": "opencode"}, {"repository_id": "acme:sail.git"}):
        assert operator.post("/runs", BUILT_IN_CLAIM | unknown).status == 404
    odd = catalog["repositories"][1]["repository_id"]
    argv = operator.accept(BUILT_IN_CLAIM, repository_id=odd, preset_id="codex").engine().argv
    assert {"acme/odd_.", "gpt-5"} <= set(argv)


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_pages_hold_each_run_and_job_once_and_newest_first(operator, talon, limit):
    for issue, is_the_agents in enumerate([0, 1, 1, 1, 0, 0, 1, 0, 0, 0, 1], start=1):
        if is_the_agents:
            talon.claim(issue).engine.finish()
        else:
            operator.accept(BUILT_IN_CLAIM, issue=issue).control("cancel")
        operator.world.advance(1)

    def walk(query):
        found, cursor = [], ""
        while cursor is not None:
            page = operator.get(f"/runs?limit={limit}{query}{cursor}").json
            assert len(page["runs"]) <= limit
            found += [row["issue"] for row in page["runs"]]
            cursor = page["next_cursor"] and f"&cursor={page['next_cursor']}"
        return found

    assert walk("") == list(range(11, 0, -1))
    assert walk("&outcome=completed") == walk("&q=chat") == [11, 7, 4, 3, 2]
    assert walk("&outcome=cancelled") == [10, 9, 8, 6, 5, 1]
    assert operator.get("/runs?cursor=bogus").status == 409


def test_job_of_the_daily_dispatch_is_listed(operator, talon):
    world = operator.world
    world.github.repository("acme/kite").open_issue("Mend", labels=["agent-ready"])
    talon.agent.setup.scan_repos = ["acme/kite"]
    talon.agent.setup.dispatches_daily = True
    talon.boot("autonomous")
    world.advance(9 * HOUR, stride=HOUR)
    [row] = rows(operator)
    assert (row["initiated_by"], row["outcome"]) == ("Kite, from a workflow", "running")


def test_agents_jobs_need_the_same_rights_as_runs(operator, talon):
    job = talon.claim()
    watcher = replace(OPERATOR, actions=("run.read",))
    assert operator.get(f"/runs/{job.id}", watcher).json["permitted_controls"] == []
    assert operator.get(f"/runs/{job.id}/log", watcher).status == 403
    assert operator.post(f"/runs/{job.id}/controls/cancel", {}, watcher).status == 403
    assert operator.post(f"/runs/{job.id}/controls/pause", {}).status == 409
    assert operator.get(f"/runs/{job.id}", replace(OPERATOR, actions=())).status == 403
    assert job.engine.alive


def test_another_catalogs_tenants_see_no_agents_job(operator, talon):
    job = talon.claim()
    operator.console.setup.catalog_version = "1.3.0"
    assert rows(operator.boot(catalog=None)) == []
    assert operator.get(f"/runs/{job.id}").status == 404


def test_run_stays_settled_when_its_job_and_the_later_one_are_archived(operator):
    with operator.world.settings.path.open("a") as settings:
        settings.write("\n[talon.policy]\narchive_after_days = 1\n")
    for how in (("blocked", "Feet?"), ()):
        run = operator.launch(
            BUILT_IN_CLAIM, replace(OPERATOR, tenant="local", boundaries=("local",))
        )
        run.engine().finish(*how)
        run.reach("succeeded", "failed")
    operator.world.advance(50 * HOUR, stride=25 * HOUR)
    operator.world.advance(120)
    assert json.loads((operator.state_root / "talon_jobs/jobs.json").read_text()) == {}
    assert [row["outcome"] for row in rows(operator)] == ["completed", "relaunched"]
