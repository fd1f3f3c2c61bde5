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
    assert revoked.status == "ok", "the host revokes the pipeline's definition"


@clause("definition.opt-in", promise="opt-in")
def test_without_a_mode_nothing_is_written(talon, world):
    """An agent boots without `pipeline_mode`, and later with it."""
    world.advance(2 * MINUTE)
    assert (writes(world), talon.definitions()) == ([], []), (
        "no workflow tool is called to write, and no definition is stored"
    )
    assert live_versions(talon.boot("autonomous")) == [CURRENT], (
        "once a mode is set, the one live version is the current one"
    )


@clause("definition.opt-in", promise="opt-in")
def test_without_a_mode_an_old_version_is_not_superseded(talon, world):
    """An agent without `pipeline_mode` restarts with version 2 of the pipeline stored."""
    define_stored(talon, 2)
    talon.boot()
    assert (writes(world), live_versions(talon)) == ([], [2]), (
        "no workflow tool is called to write, and version 2 alone is live"
    )


@clause("definition.at-ready", promise="defined-at-ready")
@MODES
def test_defined_through_the_governed_tool(cold, world, mode):
    """An agent boots for the first time with a `pipeline_mode`."""
    cold.boot(mode)
    assert [(call.tool, call.session) for call in writes(world)] == [
        ("workflow_define", "feature-lifecycle")
    ], "the one write is workflow_define, in the lifecycle's session"
    assert variant(writes(world)[0]) == mode, "the variant that is defined is that of the mode"
    assert [row["author_did"] for row in cold.definitions()] == [cold.agent.did], (
        "the author of the one stored definition is the agent"
    )
    assert cold.errors() == [], "no error is logged"


@clause("definition.at-ready", promise="defined-at-ready")
@MODES
def test_not_defined_again_while_live(cold, world, mode):
    """An agent restarts with its pipeline already defined."""
    cold.boot(mode)
    mark = len(world.trace)
    cold.boot()
    assert (writes(world, mark), cold.errors()) == ([], []), (
        "the restart calls no workflow tool to write, and logs no error"
    )


@clause("definition.at-ready", promise="defined-at-ready")
def test_daily_dispatch_reaches_the_engine(cold, world):
    """The host's daily dispatch runs, and one issue is labelled `agent-ready`."""
    cold.agent.setup.scan_repos = ["acme/kite"]
    issue = world.github.repository("acme/kite").open_issue("Mend", labels=["agent-ready"])
    cold.boot("autonomous")
    assert cold.tool("signal_dispatch").status == "ok", "the host's signal_dispatch is ok"
    assert cold.await_engine(0).subject == issue.number, (
        "the engine is started on the ready issue's number"
    )


@clause("definition.consent", promise="consent")
@pytest.mark.parametrize("answer", ["undecided", "denied"])
def test_engine_does_not_start_without_consent(cold, world, answer):
    """A run starts in `consent` mode, and consent is denied or never given."""
    cold.agent.setup.consent = answer
    cold.boot("consent")
    with cold.launching_nothing():
        run = cold.run()
        world.advance(2 * MINUTE)
    assert run.stages == ["approve_dispatch"], "the run enters no stage after the approval"
    assert run.status in (("failed",) if answer == "denied" else ("failed", "waiting")), (
        "the run has failed, or waits if nobody has decided"
    )


@clause("definition.consent", promise="consent")
def test_params_cannot_grant_consent(cold):
    """A run starts in `consent` mode with parameters that say it is approved."""
    cold.boot("consent")
    with cold.launching_nothing():
        cold.try_run(approved=True, consent=True, decision="approved")


@clause("definition.consent", promise="consent", harm="wrong-answer")
def test_engine_starts_once_approved(cold):
    """A run starts in `consent` mode, consent is granted, and CI passes."""
    cold.agent.setup.consent = "granted"
    run, pull = cold.boot("consent").run_to_pull()
    pull.head.check("test")
    assert run.end() == "completed", "the run completes"
    assert run.stages[:2] == ["approve_dispatch", "talon_run"], (
        "the run's first stages are the approval and then the launch"
    )


@clause("definition.consent", promise="consent", harm="wrong-answer")
def test_autonomous_asks_nobody(cold, world):
    """A run starts in `autonomous` mode on a host that would deny consent."""
    cold.agent.setup.consent = "denied"
    run = cold.boot("autonomous").run()
    assert run.job().engine.alive, "the run's engine is alive"
    assert "approve_dispatch" not in run.stages, "the run's stages include no approval"
    assert world.trace.of(ApprovalAsked) == [], "nobody is asked for approval"


@clause("definition.off-boot-path", promise="off-boot-path")
def test_boot_does_not_wait_for_a_queued_define(cold, world):
    """An agent boots on a host where `workflow_define` waits for approval, given later."""
    cold.agent.setup.define = "queued"
    cold.boot("autonomous")
    assert world.clock.seconds < 5, "the seconds that the boot takes are few"
    assert [asked.tool for asked in world.trace.of(ApprovalAsked)] == ["workflow_define"], (
        "approval is asked once, for workflow_define"
    )
    assert cold.claim().status == "running", "a claim runs while the approval is pending"
    assert live_versions(cold) == [], "no version of the pipeline is live before the approval"
    cold.agent.decide(approve=True)
    assert live_versions(cold) == [CURRENT], (
        "after the approval, the one live version is the current one"
    )


def assert_dispatch_is_said_to_fail(talon):
    assert live_versions(talon) == [], "no version of the pipeline is live"
    assert "dispatch" in "\n".join(talon.errors()).lower(), (
        "the logged errors say that dispatch is affected"
    )


@clause("definition.loud-failure", promise="loud-failure")
@FAILURES
def test_failed_define_is_an_error(cold, failure):
    """The host refuses `workflow_define` at boot, or the tool is broken."""
    cold.agent.setup.define = failure
    assert_dispatch_is_said_to_fail(cold.boot("autonomous"))


@clause("definition.loud-failure", promise="loud-failure")
def test_denied_define_is_an_error(cold):
    """`workflow_define` waits for approval at boot, and is denied."""
    cold.agent.setup.define = "queued"
    cold.boot("autonomous")
    assert cold.errors() == [], "no error is logged while the approval is pending"
    cold.agent.decide(approve=False)
    assert_dispatch_is_said_to_fail(cold)


SWITCHES = each(
    "live, wanted",
    {"to-consent": ("autonomous", "consent"), "to-autonomous": ("consent", "autonomous")},
)


@clause("definition.add-only", promise="add-only")
@SWITCHES
def test_live_definition_is_left_alone(cold, world, live, wanted):
    """An agent restarts in the other `pipeline_mode` while its definition is live."""
    before = cold.boot(live).definitions()
    mark = len(world.trace)
    assert cold.boot(wanted).definitions() == before, "the stored definitions are unchanged"
    assert writes(world, mark) == [], "no workflow tool is called to write"


@clause("definition.add-only", promise="add-only")
@SWITCHES
def test_revoke_and_restart_switches_the_variant(cold, world, live, wanted):
    """The live definition is revoked, and the agent restarts in the other `pipeline_mode`."""
    revoke(cold.boot(live), CURRENT)
    mark = len(world.trace)
    cold.boot(wanted)
    assert len(live_versions(cold)) == 1, "the number of live versions is one"
    assert variant(writes(world, mark)[-1]) == wanted, (
        "the variant that is defined is that of the new mode"
    )
    cold.agent.setup.consent = "granted"
    run = cold.boot().run()
    assert run.job().engine.alive, "a new run's engine is alive"
    assert ("approve_dispatch" in run.stages) == (wanted == "consent"), (
        "a new run has the approval stage only in consent mode"
    )


@clause("definition.mode-mismatch", promise="mode-mismatch")
@SWITCHES
def test_mismatch_is_logged(cold, world, live, wanted):
    """An agent restarts in the other `pipeline_mode` than that of its live definition."""
    cold.boot(live)
    mark = len(world.trace)
    cold.boot(wanted)
    said = [record for record in world.trace.of(Logged, since=mark) if live in record.text]
    assert said, f"a log record names the live variant, {live}"
    if wanted == "consent":
        assert "ERROR" in [record.level for record in said], (
            "the mismatch is logged as an error when consent is wanted"
        )


@clause("definition.mode-mismatch")
@opinion("nothing forbids a warning about another matter")
@MODES
def test_matching_variant_is_no_cause_for_alarm(cold, world, mode):
    """An agent restarts in the same `pipeline_mode` as that of its live definition."""
    cold.boot(mode)
    mark = len(world.trace)
    cold.boot()
    assert [r.text for r in world.trace.of(Logged, since=mark) if r.level != "INFO"] == [], (
        "the restart logs no warning and no error"
    )


@clause("definition.supersede", promise="supersede")
@MODES
@pytest.mark.parametrize("old", [1, 2])
def test_current_version_is_added_beside_the_old(talon, world, old, mode):
    """An agent boots with a `pipeline_mode` while an older version of the pipeline is live."""
    define_stored(talon, old)
    before = talon.definitions()
    talon.boot(mode)
    assert live_versions(talon) == [old, CURRENT], (
        "the live versions are the old one and the current one"
    )
    assert talon.definitions()[:1] == before, "the old version's stored definition is unchanged"
    assert [variant(call) for call in writes(world)] == [mode], (
        "one definition is written, in the variant of the mode"
    )
    assert talon.run().state["workflow_ver"] == CURRENT, "a new run uses the current version"


@clause("definition.supersede", promise="supersede")
@pytest.mark.parametrize("version", [CURRENT, CURRENT + 1])
def test_same_or_later_version_is_left_alone(talon, world, version):
    """An agent boots with a `pipeline_mode` while the current version or a later one is live."""
    define_stored(talon, 2, declared_as=version)
    talon.boot("autonomous")
    assert (writes(world), live_versions(talon)) == ([], [version]), (
        "no workflow tool is called to write, and the stored version alone is live"
    )


@clause("definition.supersede-failure", promise="supersede-failure")
@FAILURES
@pytest.mark.parametrize("old", [1, 2])
def test_error_names_the_version_that_runs_get(talon, old, failure):
    """An older version of the pipeline is live, and defining the current one fails."""
    define_stored(talon, old)
    talon.agent.setup.define = failure
    talon.boot("autonomous")
    errors = "\n".join(talon.errors()).lower()
    assert f"v{old}" in errors.replace("version ", "v"), (
        "the logged errors name the old version, which runs still get"
    )
    assert live_versions(talon) == [old], "the old version alone is live"
