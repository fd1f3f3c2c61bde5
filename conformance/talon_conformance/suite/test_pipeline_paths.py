"""The pipeline off its usual path: other stores, other params, and GitHub at its worst."""

import json
import re

import pytest

from talon_conformance.suite.gate import MARGIN, WINDOW, Gate
from talon_conformance.suite.staging import clause, define_stored, each, opinion
from talon_conformance.vocabulary import ISSUE, PIPELINE, Job, Talon, succeeded, text_of
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.events import HostToolCalled

CURRENT = 3
QUESTION = "Metres or feet?"


def live_versions(talon):
    return [row["version"] for row in talon.definitions() if not row["deleted_at"]]


def revoke(talon, version):
    revoked = talon.tool(
        "workflow_revoke_definition", name=PIPELINE, version=version, reason="retired"
    )
    succeeded(revoked, "the revoke")


def defined_spec(world):
    return world.trace.of(HostToolCalled, tool="workflow_define")[-1].arguments["spec"]


def errors_of(talon):
    return "\n".join(talon.errors()).lower().replace("version ", "v")


@clause("definition.opt-in", promise="opt-in")
def test_each_agent_opts_in_for_itself(pipeline, world):
    """Two agents share the host's TOML file, and one has `pipeline_mode`."""
    other = Talon(world, world.add_agent("Gull")).boot()
    assert (live_versions(pipeline), other.definitions()) == ([CURRENT], []), (
        "the current version is live for the first agent, and the other has no definition"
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


@clause("definition.at-ready", promise="defined-at-ready")
@pytest.mark.parametrize("version", [2, CURRENT + 1], ids=["older", "later"])
def test_revoked_definition_is_not_a_live_one(talon, version):
    """The store's only definition of the pipeline, of another version, has been revoked."""
    define_stored(talon, 2, declared_as=version)
    revoke(talon, version)
    assert len(live_versions(talon.boot("autonomous"))) == 1, (
        "the number of live versions after the boot is one"
    )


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


@clause("definition.mode-mismatch", promise="mode-mismatch")
def test_consent_is_wanted_and_a_later_version_asks_nobody(talon):
    """The live definition is one that this release did not write, and has no approval stage."""
    define_stored(talon, 2, declared_as=CURRENT + 1)
    assert talon.boot("consent").errors() != [], "at least one error is logged"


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


@clause("run.projects-job", promise="projects-job")
def test_history_names_the_job(pipeline):
    """A run has launched its job."""
    run = pipeline.run()
    assert run.job().id in text_of(run.links), "workflow_history gives the job's id"


@clause("run.holds-no-turn", promise="holds-no-turn")
@pytest.mark.parametrize("mode", ["autonomous", "consent"])
def test_only_the_launch_is_irreversible(cold, world, mode):
    """Workflows compensates a stage by what its definition says of it."""
    cold.boot(mode)
    stages = defined_spec(world)["stages"]
    assert [stage["name"] for stage in stages if stage.get("irreversible")] == ["talon_run"], (
        "the stages marked irreversible are just the launch"
    )


@clause("run.armed-first", promise="armed-first")
def test_job_that_no_stage_awaits_is_never_published(talon):
    """Another workflow dispatches a job, and has no stage that waits for it."""
    job_id = talon.stage(issue=ISSUE).get("output", {}).get("job_id")
    job = Job(talon, job_id, talon.await_engine(0))
    job.engine.finish()
    job.wake()
    assert job.settled_events == [], "no talon.job_settled is published for the job"


@clause("run.settled-addressing", promise="settled-event", harm="silent-stop")
def test_end_that_a_tool_saw_first_is_published(pipeline):
    """`talon_status` records the job's end, and the agent restarts before the host polls."""
    run = pipeline.run()
    job = run.job()
    job.engine.exit(1)
    assert job.status == "failed", "talon_status lists the job as failed"
    pipeline.boot()
    assert "job_not_complete" in run.end(within=5 * MINUTE), (
        "the run fails for its job within five minutes"
    )


@clause("run.settled-event")
@each(
    "end, status, disposition",
    {
        "blocked": (lambda job: job.engine.finish("blocked", QUESTION), "complete", "blocked"),
        "cancelled": (lambda job: job.cancel(), "cancelled", "unknown"),
    },
)
def test_event_is_published_once_and_says_how_the_job_ended(
    pipeline, world, end, status, disposition
):
    """The job ends, and the host goes on polling it across a restart."""
    job = pipeline.run().job()
    end(job)
    for _ in ("launcher", "next agent"):
        world.advance(2 * MINUTE)
        pipeline.boot()
    said = [(it.payload.get("status"), it.payload.get("disposition")) for it in job.settled_events]
    assert said == [(status, disposition)], (
        "one talon.job_settled is published, with the job's status and disposition"
    )


@clause("run.settled-event")
def test_event_that_could_not_be_published_is_tried_again(pipeline, world):
    """A run's job ends while the host context has no dispatcher, and the next agent has one."""
    run = pipeline.run()
    job = run.job()
    pipeline.agent.setup.context = {
        "dispatcher": None,
        "storage_path": str(pipeline.agent.directory / "db"),
    }
    pipeline.boot()
    job.engine.exit(1)
    world.advance(2 * MINUTE)
    assert run.status == "waiting", "the run still waits while nothing can be published"
    pipeline.agent.setup.context = None
    pipeline.boot()
    assert "job_not_complete" in run.end(within=5 * MINUTE), (
        "with a dispatcher again, the run fails for its job within five minutes"
    )


@clause("run.stage-params")
@each(
    "params",
    {
        "neither": {},
        "both": {"issue": ISSUE, "pr": 12},
        "claim-of-a-pr": {"mode": "claim", "pr": 12},
        "iterate-of-an-issue": {"mode": "iterate", "issue": ISSUE},
        "other-mode": {"mode": "batch", "issue": ISSUE},
        "issue-true": {"issue": True},
        "issue-zero": {"issue": 0},
        "issue-fraction": {"issue": 7.5},
        "flag-as-repository": {"repo": "--repo/x", "issue": ISSUE},
    },
)
def test_stage_without_one_clear_subject_fails(talon, params):
    """Another workflow gives the dispatch stage params that name no one valid subject."""
    with talon.launching_nothing():
        assert list(talon.stage(**params)) == ["error"], (
            "the stage answers with an error, not an output"
        )


@clause("run.stage-params")
@each(
    "params, command, subject",
    {
        "pr-alone": ({"pr": 12}, "iterate", 12),
        "issue-as-text": ({"issue": "7"}, "claim", 7),
        "claim-of-both": ({"mode": "claim", "issue": 7, "pr": 12}, "claim", 7),
        "iterate-of-both": ({"mode": "iterate", "issue": 7, "pr": 12}, "iterate", 12),
    },
)
def test_stage_with_one_clear_subject_launches(talon, params, command, subject):
    """The params leave the mode out, or name more than the mode needs."""
    talon.stage(**params)
    engine = talon.await_engine(0)
    assert (engine.options.command, engine.subject) == (command, subject), (
        "the engine gets the command and the issue or pull request that fit"
    )


@clause("run.stage-params")
def test_waiting_stage_gives_up_when_it_was_told_to(talon, world):
    """A stage may wait two minutes, and its job runs on."""
    answer = talon.stage(issue=ISSUE, wait=True, wait_timeout_seconds=2 * MINUTE)
    assert (list(answer), world.engine.runs[0].alive) == (["error"], True), (
        "the stage answers with an error, and the engine is alive"
    )
    assert 2 * MINUTE <= world.clock.seconds <= 3 * MINUTE, (
        "the second at which the stage returns is between two and three minutes"
    )


@clause("run.job-not-complete", promise="job-not-complete")
def test_iterate_run_that_asks_fails_with_its_question(pipeline, repo):
    """The pull request under review is green, and the job on it stops to ask."""
    pull = repo.open_pull("under-review")
    pull.head.check("test")
    run = pipeline.run(mode="iterate", pr=pull.number)
    run.job().engine.finish("blocked", QUESTION)
    assert "job_not_complete:blocked" in run.end(within=5 * MINUTE), (
        "the run fails for its blocked job within five minutes"
    )
    assert QUESTION in run.reason, "the run's reason has the job's question"


@clause("run.job-not-complete", promise="job-not-complete")
def test_summary_of_another_issue_completes_no_run(pipeline):
    """The job's summary links a green pull request, but speaks of another issue."""
    run = pipeline.run()
    engine = run.job().engine
    pull = engine.open_pull()
    pull.head.check("test")
    engine.print(summary(Outcome(ISSUE + 1, pr_url=pull.url)))
    engine.exit()
    assert "job_not_complete:unknown" in run.end(within=5 * MINUTE), (
        "the run fails, with an unknown disposition, within five minutes"
    )


@clause("run.job-timeout", promise="job-timeout")
def test_deadline_is_that_of_the_default_preferences(cold, world):
    """The host prefers short runs, and a run's job never ends."""
    world.settings.set("preference", max_iterations=1, max_turns=5)
    run = cold.boot("autonomous").run()
    world.advance_to(run.reach("await_talon_job") + 10 * HOUR - MINUTE, stride=HOUR)
    assert run.status == "waiting", "the run still waits a minute before ten hours are up"
    assert "talon_job_timeout" in run.end(within=5 * MINUTE), (
        "the run fails as timed out just after ten hours"
    )
    assert "verify_ci" not in run.stages, "the run's stages do not include the wait for CI"


@clause("checks.own-head", promise="own-head")
def test_job_that_opened_no_pull_request_has_nothing_green(pipeline, repo):
    """The job completes without a pull request, while main and another's are green."""
    repo.branch("main").head.check("test")
    repo.open_pull("unrelated", number=ISSUE).head.check("test")
    run = pipeline.run()
    run.job().engine.finish()
    assert run.end().partition(":")[0] == "failed", "the run fails"


@clause("checks.required")
@opinion("the README says that protection can say otherwise, but not what it then says")
@pytest.mark.parametrize("optional", ["failure", "in_progress"])
def test_check_that_protection_leaves_out_does_not_decide(gate, repo, optional):
    """The one required check is green beside another that is not."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test")
    gate.head.check("experiment", optional)
    assert gate.verdict() == "completed", "the run completes"


@clause("checks.required", promise="required-checks")
def test_required_check_on_a_head_without_any(gate, repo):
    """Nothing ever reports, so both of the README's reasons fit."""
    repo.branch("main").protection = {"test": None}
    gate.at(WINDOW - MARGIN)
    assert re.search("checks_timeout|checks_unavailable", gate.verdict()), (
        f"the run fails as timed out or for want of any check: {gate.run.outcome!r}"
    )


@clause("checks.required", promise="checks-timeout")
@each("kind, state", {"check": ("check", "in_progress"), "status": ("status", "pending")})
def test_required_check_that_has_appeared_must_also_end(gate, repo, kind, state):
    """The one required check reports at once, and never concludes."""
    repo.branch("main").protection = {"gate": None}
    getattr(gate.head, kind)("gate", state)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.required", promise="checks-unreadable")
@each(
    "status, body",
    {"other-shape": (200, b'{"surprise": true}'), "html": (200, b"<html>"), "down": (503, None)},
)
def test_requirements_that_cannot_be_read_are_not_none(gate, repo, world, status, body):
    """A required check is absent beside a green one, and no read of the branch gives an answer."""
    repo.branch("main").protection = {"gate": None}
    gate.head.check("lint")
    world.github.fail("/branches/main", status, body=body)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.timeout", promise="checks-timeout")
def test_early_outage_does_not_name_the_timeout(gate, world):
    """One read of the check runs fails, and then a check runs for the whole window."""
    gate.head.check("test", "in_progress")
    world.github.fail("/check-runs", 502, times=1)
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.timeout", promise="checks-timeout")
def test_pending_status_alone_is_a_timeout(gate):
    """The head has no check run, and one commit status that stays pending."""
    gate.head.status("ci/jenkins", "pending")
    assert "checks_timeout" in gate.verdict(), "the run fails as timed out"


@clause("checks.unreadable", promise="checks-unreadable")
@pytest.mark.parametrize("why", ["no-token", "pull-refused"])
def test_run_that_cannot_learn_its_head_fails_at_once(gate, pipeline, world, why):
    """CI is green, but the pull request cannot be read."""
    gate.head.check("test")
    if why == "no-token":
        del pipeline.agent.environment["GITHUB_TOKEN"]
        pipeline.boot()
    else:
        world.github.fail(r"/pulls/\d+", 403)
    assert gate.verdict(by=MARGIN).partition(":")[0] == "failed", "the run fails within a minute"


@clause("checks.unreadable", promise="checks-unreadable")
def test_outage_that_begins_while_a_check_runs(gate, world):
    """GitHub answers at first, and then fails until the window ends."""
    gate.head.check("test", "in_progress")
    gate.at(2 * MINUTE)
    world.github.fail("/check-runs", 503)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"
    assert "503" in gate.run.reason, "the run's reason gives GitHub's HTTP status"


@clause("checks.unreadable", promise="checks-unreadable")
def test_half_of_the_statuses_is_not_judged(gate, world):
    """Every status is green, and their second page is refused."""
    for number in range(150):
        gate.head.status(f"shard {number}")
    world.github.fail(r"/status(es)?\b.*[?&]page=2", 403)
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("checks.unreadable", promise="checks-unreadable")
@each(
    "read, key, item",
    {
        "run-without-a-name": ("/check-runs", "check_runs", {"id": 1, "conclusion": "success"}),
        "run-is-a-number": ("/check-runs", "check_runs", 7),
        "status-without-a-context": (r"/status\b", "statuses", {"id": 1, "state": "success"}),
    },
)
def test_item_that_cannot_be_interpreted(gate, world, read, key, item):
    """The page is well formed, and the one item on it is not."""
    gate.head.check("test")
    gate.head.status("deploy")
    world.github.fail(read, 200, body=json.dumps({"total_count": 1, key: [item]}).encode())
    assert "checks_unreadable" in gate.verdict(by=MARGIN), (
        "the run fails as unreadable within a minute"
    )


@clause("checks.private-repository")
@opinion("the README names only GITHUB_TOKEN")
@pytest.mark.parametrize("variable", ["GH_TOKEN", "GITHUB_PAT"])
def test_token_under_another_name(cold, repo, variable):
    """The agent's only token is not in GITHUB_TOKEN."""
    repo.private = True
    cold.agent.environment[variable] = cold.agent.environment.pop("GITHUB_TOKEN")
    gate = Gate(cold.boot("autonomous"))
    gate.head.check("test")
    assert gate.verdict() == "completed", "the run completes"
