import pytest

from talon_conformance.suite.staging import clause, define_stored, each, opinion
from talon_conformance.vocabulary import PIPELINE
from talon_simulator.clock import MINUTE
from talon_simulator.events import ApprovalAsked, HostToolCalled, Logged

CURRENT = 3
MODES = pytest.mark.parametrize("mode", ["autonomous", "consent"])
FAILURES = pytest.mark.parametrize("failure", ["refused", "broken"])
READS = ("workflow_list_definitions", "workflow_status", "workflow_history")


def writes(world, since=0):
    calls = world.trace.of(HostToolCalled, since=since)
    return [call for call in calls if call.tool.startswith("workflow_") and call.tool not in READS]


def live_versions(talon):
    return [row["version"] for row in talon.definitions() if not row["deleted_at"]]


def variant(define):
    stages = [stage["name"] for stage in define.arguments["spec"]["stages"]]
    return "consent" if "approve_dispatch" in stages else "autonomous"


def revoke(talon, version):
    revoked = talon.tool(
        "workflow_revoke_definition", name=PIPELINE, version=version, reason="retired"
    )
    assert revoked.status == "ok"


@clause("definition.opt-in", promise="opt-in")
def test_without_a_mode_nothing_is_written(talon, world):
    world.advance(2 * MINUTE)
    assert (writes(world), talon.definitions()) == ([], [])
    assert live_versions(talon.boot("autonomous")) == [CURRENT]


@clause("definition.opt-in", promise="opt-in")
def test_without_a_mode_an_old_version_is_not_superseded(talon, world):
    define_stored(talon, 2)
    talon.boot()
    assert (writes(world), live_versions(talon)) == ([], [2])


@clause("definition.at-ready", promise="defined-at-ready")
@MODES
def test_defined_through_the_governed_tool(cold, world, mode):
    cold.boot(mode)
    assert [(call.tool, call.session) for call in writes(world)] == [
        ("workflow_define", "feature-lifecycle")
    ]
    assert variant(writes(world)[0]) == mode
    assert [row["author_did"] for row in cold.definitions()] == [cold.agent.did]
    assert cold.errors() == []


@clause("definition.at-ready", promise="defined-at-ready")
@MODES
def test_not_defined_again_while_live(cold, world, mode):
    cold.boot(mode)
    mark = len(world.trace)
    cold.boot()
    assert (writes(world, mark), cold.errors()) == ([], [])


@clause("definition.at-ready", promise="defined-at-ready")
def test_daily_dispatch_reaches_the_engine(cold, world):
    cold.agent.setup.scan_repos = ["acme/kite"]
    issue = world.github.repository("acme/kite").open_issue("Mend", labels=["agent-ready"])
    cold.boot("autonomous")
    assert cold.tool("signal_dispatch").status == "ok"
    assert cold.await_engine(0).subject == issue.number


@clause("definition.consent", promise="consent")
@pytest.mark.parametrize("answer", ["undecided", "denied"])
def test_engine_does_not_start_without_consent(cold, world, answer):
    cold.agent.setup.consent = answer
    cold.boot("consent")
    with cold.launching_nothing():
        run = cold.run()
        world.advance(2 * MINUTE)
    assert run.stages == ["approve_dispatch"]
    assert run.status in (("failed",) if answer == "denied" else ("failed", "waiting"))


@clause("definition.consent", promise="consent")
def test_params_cannot_grant_consent(cold):
    cold.boot("consent")
    with cold.launching_nothing():
        cold.try_run(approved=True, consent=True, decision="approved")


@clause("definition.consent", promise="consent")
def test_engine_starts_once_approved(cold):
    cold.agent.setup.consent = "granted"
    run, pull = cold.boot("consent").run_to_pull()
    pull.head.check("test")
    assert run.end() == "completed"
    assert run.stages[:2] == ["approve_dispatch", "talon_run"]


@clause("definition.consent", promise="consent")
def test_autonomous_asks_nobody(cold, world):
    cold.agent.setup.consent = "denied"
    run = cold.boot("autonomous").run()
    assert run.job().engine.alive
    assert "approve_dispatch" not in run.stages
    assert world.trace.of(ApprovalAsked) == []


@clause("definition.off-boot-path", promise="off-boot-path")
def test_boot_does_not_wait_for_a_queued_define(cold, world):
    cold.agent.setup.define = "queued"
    cold.boot("autonomous")
    assert world.clock.seconds < 5
    assert [asked.tool for asked in world.trace.of(ApprovalAsked)] == ["workflow_define"]
    assert cold.claim().status == "running"
    assert live_versions(cold) == []
    cold.agent.decide(approve=True)
    assert live_versions(cold) == [CURRENT]


def assert_dispatch_is_said_to_fail(talon):
    assert live_versions(talon) == []
    assert "dispatch" in "\n".join(talon.errors()).lower()


@clause("definition.loud-failure", promise="loud-failure")
@FAILURES
def test_failed_define_is_an_error(cold, failure):
    cold.agent.setup.define = failure
    assert_dispatch_is_said_to_fail(cold.boot("autonomous"))


@clause("definition.loud-failure", promise="loud-failure")
def test_denied_define_is_an_error(cold):
    cold.agent.setup.define = "queued"
    cold.boot("autonomous")
    assert cold.errors() == []
    cold.agent.decide(approve=False)
    assert_dispatch_is_said_to_fail(cold)


SWITCHES = each(
    "live, wanted",
    {"to-consent": ("autonomous", "consent"), "to-autonomous": ("consent", "autonomous")},
)


@clause("definition.add-only", promise="add-only")
@SWITCHES
def test_live_definition_is_left_alone(cold, world, live, wanted):
    before = cold.boot(live).definitions()
    mark = len(world.trace)
    assert cold.boot(wanted).definitions() == before
    assert writes(world, mark) == []


@clause("definition.add-only", promise="add-only")
@SWITCHES
def test_revoke_and_restart_switches_the_variant(cold, world, live, wanted):
    revoke(cold.boot(live), CURRENT)
    mark = len(world.trace)
    cold.boot(wanted)
    assert len(live_versions(cold)) == 1
    assert variant(writes(world, mark)[-1]) == wanted
    cold.agent.setup.consent = "granted"
    run = cold.boot().run()
    assert run.job().engine.alive
    assert ("approve_dispatch" in run.stages) == (wanted == "consent")


@clause("definition.mode-mismatch", promise="mode-mismatch")
@SWITCHES
def test_mismatch_is_logged(cold, world, live, wanted):
    cold.boot(live)
    mark = len(world.trace)
    cold.boot(wanted)
    said = [record for record in world.trace.of(Logged, since=mark) if live in record.text]
    assert said, f"no log record names the live variant, {live}"
    if wanted == "consent":
        assert "ERROR" in [record.level for record in said]


@clause("definition.mode-mismatch")
@opinion("nothing forbids a warning about another matter")
@MODES
def test_matching_variant_is_no_cause_for_alarm(cold, world, mode):
    cold.boot(mode)
    mark = len(world.trace)
    cold.boot()
    assert [r.text for r in world.trace.of(Logged, since=mark) if r.level != "INFO"] == []


@clause("definition.supersede", promise="supersede")
@MODES
@pytest.mark.parametrize("old", [1, 2])
def test_current_version_is_added_beside_the_old(talon, world, old, mode):
    define_stored(talon, old)
    before = talon.definitions()
    talon.boot(mode)
    assert live_versions(talon) == [old, CURRENT]
    assert talon.definitions()[:1] == before
    assert [variant(call) for call in writes(world)] == [mode]
    assert talon.run().state["workflow_ver"] == CURRENT


@clause("definition.supersede", promise="supersede")
@pytest.mark.parametrize("version", [CURRENT, CURRENT + 1])
def test_same_or_later_version_is_left_alone(talon, world, version):
    define_stored(talon, 2, declared_as=version)
    talon.boot("autonomous")
    assert (writes(world), live_versions(talon)) == ([], [version])


@clause("definition.supersede-failure", promise="supersede-failure")
@FAILURES
@pytest.mark.parametrize("old", [1, 2])
def test_error_names_the_version_that_runs_get(talon, old, failure):
    define_stored(talon, old)
    talon.agent.setup.define = failure
    talon.boot("autonomous")
    errors = "\n".join(talon.errors()).lower()
    assert f"v{old}" in errors.replace("version ", "v")
    assert live_versions(talon) == [old]
