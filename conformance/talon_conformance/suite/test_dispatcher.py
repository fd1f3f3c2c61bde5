"""`[talon.policy] dispatcher`, on every path and for every kind of name."""

import pytest

from talon_conformance.operating import BATCH
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    refusal_of,
)
from talon_conformance.vocabulary import ISSUE, REPO

CLAIM = LAUNCH_PATHS["claim"]
OTHER_PATHS = each("launch", {name: it for name, it in WITH_FILING.items() if it is not CLAIM})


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
    cold.agent.setup.context = {
        "agent_name": name,
        "storage_path": str(cold.agent.directory / "db"),
    }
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


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy")
@OTHER_PATHS
@pytest.mark.parametrize("then", ["Kite", None], ids=["named", "key-removed"])
def test_every_path_reads_it_anew(talon, world, launch, then):
    """A refused agent is named, or the key is removed, with no restart."""
    world.settings.set("policy", dispatcher="Gull")
    refusal_of(talon, launch)
    world.settings.set("policy", dispatcher=then)
    assert_launches(talon, launch)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-a-name")
@OTHER_PATHS
def test_blank_name_stops_every_path(talon, world, launch):
    """The policy's `dispatcher` holds only blanks."""
    world.settings.set("policy", dispatcher="  ")
    refusal_of(talon, launch)
