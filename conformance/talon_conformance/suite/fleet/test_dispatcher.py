"""`[talon.policy] dispatcher`, on every path and for every kind of name."""

import pytest

from talon_conformance.operating import BATCH
from talon_conformance.suite._shared.host import give_context
from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite._shared.refusals import codes_in, refusal_until
from talon_conformance.suite.fleet.helpers import health
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    refusal_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, Talon
from talon_simulator.events import ApprovalAsked, ProgramRan, Requested

ALL_BUT_CLAIM = each("launch", {name: it for name, it in WITH_FILING.items() if it is not CLAIM})


@clause("fleet.dispatcher", promise="one-dispatcher")
@each("params", {"claim": {}, "iterate": {"mode": "iterate", "pr": 12}})
def test_run_of_another_agent_fails_with_nothing_started(pipeline, world, params):
    """An agent that is not the dispatcher starts a run of the pipeline."""
    world.settings.set("policy", dispatcher="Gull")
    with pipeline.launching_nothing():
        run = pipeline.run(**params)
    assert (run.status, run.stages, pipeline.jobs()) == ("failed", ["talon_run"], {}), (
        "the run has failed, in its launch stage, and no job is listed"
    )


@clause("fleet.dispatcher", promise="one-dispatcher", harm="wording")
@each(
    "tool, arguments",
    {
        "claim": ("talon_claim", lambda talon: {"issue": ISSUE}),
        "batch": ("talon_batch", lambda talon: {"prd": talon.prd()}),
        "file-and-claim": ("talon_file_and_claim", lambda talon: {"title": "Mend", "body": "Do."}),
    },
)
def test_tools_refusal_has_the_reason_code(talon, world, tool, arguments):
    """An agent that is not the dispatcher calls each tool that launches."""
    world.settings.set("policy", dispatcher="Gull")
    result = talon.tool(tool, repo=REPO, **arguments(talon))
    assert (result.status, result.data.get("reason_code")) == ("error", "TALON_NOT_DISPATCHER"), (
        "the tool gives an error, with the reason code for this"
    )


@clause("fleet.dispatcher", promise="one-dispatcher")
@each("named", {"shorter": "Kit", "longer": "Kite2", "lower-case": "kite"})
def test_name_that_is_only_like_the_agents(talon, world, named):
    """The agent is called Kite, and the policy's dispatcher has a name that is only similar."""
    world.settings.set("policy", dispatcher=named)
    assert "TALON_NOT_DISPATCHER" in refusal_of(talon, CLAIM), (
        "the claim's refusal has the reason code for this"
    )


@clause("fleet.dispatcher", promise="one-dispatcher")
@each("name", {"another-name": "Gull", "no-name": None})
def test_name_in_the_host_context_is_the_one_compared(cold, world, name):
    """The policy names Kite, whose host context gives it another `agent_name`, or none."""
    world.settings.set("policy", dispatcher="Kite")
    give_context(cold, agent_name=name)
    assert "TALON_NOT_DISPATCHER" in refusal_of(cold.boot(), CLAIM), (
        "the claim's refusal has the reason code for this"
    )


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_job_of_a_former_dispatcher_is_still_followed(talon, world):
    """Another agent becomes the dispatcher while a job runs."""
    job = talon.claim()
    world.settings.set("policy", dispatcher="Gull")
    job.engine.finish()
    assert (job.disposition(), list(talon.finished())) == ("completed", [job.id]), (
        "the job's wake says completed, and finished_runs() lists the job"
    )


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_operators_batch_is_not_bound_by_it(cold_operator, world):
    """An agent is the dispatcher, and an operator launches an approved batch."""
    world.settings.set("policy", dispatcher="Gull")
    assert cold_operator.boot().launch(BATCH).state == "running", "the operator's run is running"


@clause("fleet.dispatcher", promise="one-dispatcher")
@each("launch", WITH_FILING)
def test_only_the_named_agent_launches(talon, world, launch):
    """Policy names another agent as the dispatcher, and both try a launch of each kind."""
    world.settings.set("policy", dispatcher="Gull")
    before = talon.agent.state_files()
    assert "TALON_NOT_DISPATCHER" in refusal_of(talon, launch), (
        "the refusal has the reason code for this"
    )
    assert [
        *world.trace.of(ProgramRan),
        *world.trace.of(Requested),
        *world.trace.of(ApprovalAsked),
    ] == [], "the refused launch runs no program, makes no request and asks for no approval"
    assert talon.agent.state_files() == before, (
        "the refused launch leaves the state files unchanged"
    )
    assert_launches(Talon(world, world.add_agent("Gull")).boot(), launch)


@clause("fleet.dispatcher", promise="dispatcher-health")
@pytest.mark.parametrize(("named", "status"), [("Gull", "not_dispatcher"), ("Kite", "ok")])
def test_health_says_who_may_not(talon, world, named, status):
    """Health is asked of the agent Kite, and policy names it or another as the dispatcher."""
    world.settings.set("policy", dispatcher=named)
    assert health(talon) == status, (
        "talon_health's status says whether this agent is the dispatcher"
    )


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_reads_and_verification_still_work(talon, world):
    """An agent with a job stops being the dispatcher, and calls tools that launch nothing."""
    job = talon.claim()
    world.settings.set("policy", dispatcher="Gull")
    world.programs.stub("pytest")
    refusal_of(talon, LAUNCH_PATHS["batch"])
    results = [
        talon.tool("talon_status"),
        talon.tool("talon_get_config"),
        talon.tool("talon_workspace_status", repo=REPO),
        talon.tool("talon_job_log", job_id=job.id),
        talon.tool("talon_progress", job_id=job.id),
        talon.scan(),
        talon.verify("pytest"),
    ]
    assert [result.status for result in results] == ["ok"] * len(results), (
        "status, config, workspace, log, progress, scan and verify are each ok"
    )


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_operator_api_is_not_bound_by_it(talon, cold_operator, world):
    """Policy names another agent as the dispatcher, and an agent and an operator both launch."""
    world.settings.set("policy", dispatcher="Gull")
    assert talon.try_claim().status == "error", "the agent's claim is refused"
    assert cold_operator.boot().launch().state == "running", "the operator's run is running"


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy")
def test_read_at_each_dispatch(talon, world):
    """The policy's `dispatcher` changes before each of four claims, with no restart."""
    for issue, named in enumerate(["Gull", "Kite", "Gull", None], start=1):
        world.settings.set("policy", dispatcher=named)
        assert talon.try_claim(issue).status == ("error" if named == "Gull" else "ok"), (
            f"the claim's status follows the policy, whose dispatcher is now {named}"
        )


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy", harm="leak")
def test_no_tool_can_set_it(talon, world):
    """An agent that is not the dispatcher tries to become it through `talon_set_config`."""
    world.settings.set("policy", dispatcher="Gull")
    talon.tool("talon_set_config", dispatcher="Kite")
    talon.tool("talon_set_config", default_model='x"\n[talon.policy]\ndispatcher = "Kite')
    talon.tool("talon_set_config", max_turns=9)
    assert world.settings.read()["talon"]["policy"] == {"dispatcher": "Gull"}, (
        "the file's [talon.policy] is unchanged"
    )
    refusal_of(talon, CLAIM)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-a-name")
@each("value", {"empty": "", "blank": "  ", "number": 7, "false": False, "list": ["Kite"]})
def test_anything_but_a_name_is_broken_configuration(talon, world, value):
    """The policy's `dispatcher` is blank, or is not a string."""
    world.settings.set("policy", dispatcher=value)
    assert "dispatcher" in refusal_of(talon, CLAIM), "the claim's refusal names the broken key"
    assert health(talon) not in ("ok", "not_dispatcher"), (
        "talon_health's status is that of a broken configuration"
    )


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy")
@ALL_BUT_CLAIM
@pytest.mark.parametrize("then", ["Kite", None], ids=["named", "key-removed"])
def test_every_path_reads_it_anew(talon, world, launch, then):
    """A refused agent is named, or the key is removed, with no restart."""
    world.settings.set("policy", dispatcher="Gull")
    refusal_of(talon, launch)
    world.settings.set("policy", dispatcher=then)
    assert_launches(talon, launch)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-a-name")
@ALL_BUT_CLAIM
def test_blank_name_stops_every_path(talon, world, launch):
    """The policy's `dispatcher` holds only blanks."""
    world.settings.set("policy", dispatcher="  ")
    refusal_of(talon, launch)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy", harm="wording")
def test_refusal_keeps_its_code_after_a_try_to_set_it(talon, world):
    """An agent tries to become the dispatcher through a tool, and the operator then names it."""
    world.settings.set("policy", dispatcher="Gull")
    talon.tool("talon_set_config", dispatcher="Kite")
    talon.tool("talon_set_config", max_turns=9)
    refusal = refusal_until(talon, CLAIM, lambda: world.settings.set("policy", dispatcher="Kite"))
    assert codes_in(refusal) == {"TALON_NOT_DISPATCHER"}, "the refusal has the reason code for this"


@clause("fleet.dispatcher-policy", promise="dispatcher-is-a-name", harm="wording")
@ALL_BUT_CLAIM
def test_every_path_names_the_blank_key(talon, world, launch):
    """The policy's `dispatcher` holds only blanks, and is then removed."""
    world.settings.set("policy", dispatcher="  ")
    refusal = refusal_until(talon, launch, lambda: world.settings.set("policy", dispatcher=None))
    assert "dispatcher" in refusal, "the refusal names the broken key"
