"""When the feature stores its pipeline's definition, and what it does if that fails."""

import re

import pytest

from talon_conformance.suite._shared.host import defined_spec
from talon_conformance.suite.staging import clause, define_stored, each, opinion
from talon_conformance.vocabulary import PIPELINE, Talon, succeeded, text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import ApprovalAsked, HostToolCalled, Logged

CURRENT = 3
READS = ("workflow_list_definitions", "workflow_status", "workflow_history")
MODES = pytest.mark.parametrize("mode", ["autonomous", "consent"])
FAILURES = pytest.mark.parametrize("failure", ["refused", "broken"])
SWITCHES = each(
    "live, wanted",
    {"to-consent": ("autonomous", "consent"), "to-autonomous": ("consent", "autonomous")},
)


def writes(world, since=0):
    calls = world.trace.of(HostToolCalled, since=since)
    return [call for call in calls if call.tool.startswith("workflow_") and call.tool not in READS]


def live_versions(talon):
    return [row["version"] for row in talon.definitions() if not row["deleted_at"]]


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


@clause("definition.opt-in", promise="opt-in")
def test_each_agent_opts_in_for_itself(pipeline, world):
    """Two agents share the host's TOML file, and one has `pipeline_mode`."""
    other = Talon(world, world.add_agent("Gull")).boot()
    assert (live_versions(pipeline), other.definitions()) == ([CURRENT], []), (
        "the current version is live for the first agent, and the other has no definition"
    )


def variant(define):
    stages = [stage["name"] for stage in define.arguments["spec"]["stages"]]
    return "consent" if "approve_dispatch" in stages else "autonomous"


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


@clause("definition.at-ready", promise="defined-at-ready")
def test_another_workflow_is_not_taken_for_the_pipeline(pipeline, world):
    """The store holds one live definition, of a later version and another name."""
    spec = defined_spec(world) | {"name": "nightly", "version": CURRENT + 1}
    other = Talon(world, world.add_agent("Gull")).boot()
    succeeded(other.tool("workflow_define", spec=spec), "storing another workflow")
    assert live_versions(other.boot("autonomous")) == [CURRENT], (
        "the pipeline's one live version is the current one"
    )


def revoke(talon, version):
    revoked = talon.tool(
        "workflow_revoke_definition", name=PIPELINE, version=version, reason="retired"
    )
    assert revoked.status == "ok", "the host revokes the pipeline's definition"


@clause("definition.at-ready", promise="defined-at-ready")
@pytest.mark.parametrize("version", [2, CURRENT + 1], ids=["older", "later"])
def test_revoked_definition_is_not_a_live_one(talon, version):
    """The store's only definition of the pipeline, of another version, has been revoked."""
    define_stored(talon, 2, declared_as=version)
    revoke(talon, version)
    assert len(live_versions(talon.boot("autonomous"))) == 1, (
        "the number of live versions after the boot is one"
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


def errors_of(talon):
    return "\n".join(talon.errors()).lower().replace("version ", "v")


@clause("definition.loud-failure", promise="loud-failure")
def test_revoke_and_restart_never_leaves_none_in_silence(pipeline):
    """The current version is revoked, so its number is taken, and the agent restarts."""
    revoke(pipeline, CURRENT)
    pipeline.boot("consent")
    assert live_versions(pipeline) or "dispatch" in errors_of(pipeline), (
        f"a version is live, or an error mentions dispatch: {errors_of(pipeline)!r}"
    )


@clause("definition.loud-failure", promise="loud-failure")
def test_define_that_raises_is_logged(cold):
    """`workflow_define` raises instead of answering."""
    cold.agent.setup.define = "broken"
    assert cold.boot("autonomous").errors() != [], "at least one error is logged"


@clause("definition.loud-failure", promise="loud-failure")
def test_revoked_older_version_is_no_fallback(talon):
    """The define is refused, and the only earlier version has been revoked."""
    define_stored(talon, 2)
    revoke(talon, 2)
    talon.agent.setup.define = "refused"
    assert "dispatch" in errors_of(talon.boot("autonomous")), (
        "the logged errors say that dispatch is affected"
    )


@clause("definition.loud-failure")
@opinion("the README sets no limit on how long a queued define may wait")
def test_define_that_nobody_answers_becomes_an_error(cold, world):
    """An older host queues the define, and an hour passes."""
    cold.agent.setup.define = "queued"
    cold.boot("autonomous")
    world.advance(HOUR, stride=10 * MINUTE)
    assert "dispatch" in errors_of(cold), "the logged errors say that dispatch is affected"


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


@clause("definition.mode-mismatch", promise="mode-mismatch")
def test_consent_is_wanted_and_a_later_version_asks_nobody(talon):
    """The live definition is one that this release did not write, and has no approval stage."""
    define_stored(talon, 2, declared_as=CURRENT + 1)
    assert talon.boot("consent").errors() != [], "at least one error is logged"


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
def test_error_does_not_say_that_dispatch_will_fail(talon):
    """The define is refused while version 2 is live."""
    define_stored(talon, 2)
    talon.agent.setup.define = "refused"
    errors = errors_of(talon.boot("autonomous"))
    assert errors, "at least one error is logged"
    assert re.findall(r"dispatch[^.:;]*(?:will fail|will not work|won't work)", errors) == [], (
        "no error says that dispatch will fail"
    )


@clause("definition.supersede-failure", promise="supersede-failure")
def test_error_names_the_newest_of_two_older_versions(talon):
    """The define is refused while versions 1 and 2 are live."""
    for version in (1, 2):
        define_stored(talon, version)
    talon.agent.setup.define = "refused"
    assert "v2" in errors_of(talon.boot("autonomous")), (
        "the logged errors name the newest live version"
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


@clause("definition.absence-visible")
@pytest.mark.parametrize("why", ["never-opted-in", "revoked", "refused"])
def test_health_names_the_opt_in(cold, why):
    """Health is asked of an agent with no live pipeline, for one of several reasons."""
    cold.agent.setup.define = "refused" if why == "refused" else "allowed"
    cold.boot(None if why == "never-opted-in" else "autonomous")
    if why == "revoked":
        version = cold.definitions()[0]["version"]
        cold.tool("workflow_revoke_definition", name=PIPELINE, version=version, reason="retired")
    health = cold.tool("talon_health")
    assert health.status == "ok", "talon_health is ok"
    assert "pipeline_mode" in text_of(health), (
        "talon_health names the setting that turns the pipeline on"
    )


@clause("definition.absence-visible")
def test_health_is_quiet_when_a_definition_is_live(cold):
    """Health is asked while the pipeline's definition is live, and after it is revoked."""

    def said():
        health = cold.tool("talon_health")
        return (health.status, health.confirmation, health.data)

    cold.boot("autonomous")
    live = said()
    version = cold.definitions()[0]["version"]
    cold.tool("workflow_revoke_definition", name=PIPELINE, version=version, reason="retired")
    assert said() != live, "talon_health's status, text or data differ without a live definition"
