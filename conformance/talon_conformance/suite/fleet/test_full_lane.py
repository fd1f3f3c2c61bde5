"""Which jobs take a place in the lane, and what a launch does when it is full."""

import json

import pytest

from talon_conformance.operating import CLAIM as CLAIM_BODY
from talon_conformance.operating import WORKER_BUDGET_S, OperatorRun, answered
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite._shared.jobs import CLAIM, WITH_RESTART
from talon_conformance.suite._shared.refusals import refusal_until
from talon_conformance.suite.fleet.helpers import INDIRECT, OTHER_PATHS
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    hide_identity,
    loses_records,
    opinion,
    refusal_of,
    registry_of,
    set_lane,
)
from talon_conformance.vocabulary import ISSUE, LAUNCH_BUDGET_S, REPO, Talon, need, text_of


@clause("fleet.lane-full", promise="lane-full")
@INDIRECT
@WITH_RESTART
def test_indirect_launch_waits_for_a_place(talon, world, launch, restart):
    """The pipeline or file-and-claim meets a full lane, whose job then ends."""
    set_lane(world, 1)
    occupant = talon.claim(100)
    if restart:
        talon.boot()
    assert occupant.id in refusal_of(talon, launch), (
        "the refusal gives the id of the job in the lane"
    )
    occupant.engine.finish()
    assert_launches(talon, launch)


@clause("fleet.lane-full", promise="lane-full")
@pytest.mark.parametrize("tool", ["talon_claim", "talon_batch"])
def test_tools_refusal_has_the_code_and_leaves_no_job(talon, world, tool):
    """A tool meets a full lane."""
    set_lane(world, 1)
    occupant = talon.claim(100)
    subject = {"issue": ISSUE} if tool == "talon_claim" else {"prd": talon.prd()}
    result = talon.tool(tool, repo=REPO, **subject)
    assert (result.status, result.data.get("reason_code")) == ("error", "TALON_LANE_FULL"), (
        "the tool gives an error, with the reason code for a full lane"
    )
    assert list(talon.jobs()) == [occupant.id], (
        "the ids that talon_status lists are just the first job's"
    )


@clause("fleet.lane-full", promise="lane-full")
def test_two_launches_at_once_share_one_place(pipeline, world):
    """Two runs reach their launch in the same instant."""
    set_lane(world, 1)
    with pipeline.agent.holding("talon_run"):
        runs = [pipeline.run(issue=issue) for issue in (7, 8)]
    world.advance(LAUNCH_BUDGET_S)
    assert (len(world.engine.runs), sorted(run.status for run in runs)) == (
        1,
        ["failed", "waiting"],
    ), "one engine starts, and of the two runs one has failed and one waits"


@clause("fleet.lane-full", promise="lane-counts")
@each("launch", OTHER_PATHS)
def test_job_of_any_path_takes_a_place(talon, world, launch):
    """A batch or a pipeline's job runs in a lane of one."""
    set_lane(world, 1)
    assert_launches(talon, launch)
    with talon.launching_nothing():
        assert "TALON_LANE_FULL" in text_of(talon.try_claim(100)), (
            "a claim's answer has the reason code for a full lane"
        )


@clause("fleet.lane-full", promise="lane-counts")
@WITH_RESTART
def test_place_is_kept_until_the_last_holder_is_gone(talon, world, restart):
    """The engine exits and leaves two children, of which one holds the identity."""
    set_lane(world, 1)
    job = talon.claim(100)
    holder = job.engine.spawn_child(holds_identity=True)
    job.engine.spawn_child(holds_identity=False)
    job.engine.finish()
    if restart:
        talon.boot()
    assert job.id in refusal_of(talon, CLAIM), (
        "the refusal gives the id of the job whose lock is still held"
    )
    holder.exit()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-counts")
@each("end", {"failed": lambda it: it.exit(1), "killed": lambda it: it.kill_group()})
def test_job_that_ended_unseen_frees_its_place(talon, world, end):
    """The lane's job ends while the agent is down, and a launch is the next agent's first call."""
    set_lane(world, 1)
    job = talon.claim(100)
    talon.agent.crash()
    end(job.engine)
    assert_launches(talon.boot(), CLAIM)


def job_without_a_row(talon):
    """A running job that its stopped agent's registry has lost, in a lane of one."""
    set_lane(talon.world, 1)
    job = talon.claim(100)
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_bytes())
    del records[job.id]
    registry_of(talon).write_text(json.dumps(records))
    return job


@clause("fleet.lane-full", promise="lane-counts")
def test_dispatch_without_a_row_keeps_its_place_while_it_lives(talon):
    """A job holds its identity, but has no record in `jobs.json`."""
    job = job_without_a_row(talon)
    assert "TALON_LANE_FULL" in refusal_of(talon.boot(), CLAIM), (
        "the refusal has the reason code for a full lane"
    )
    job.engine.finish()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-counts")
def test_dispatch_without_a_row_whose_identity_cannot_be_probed(talon):
    """A job has no record in `jobs.json`, and a directory stands where its identity was."""
    job_without_a_row(talon)
    identities = talon.agent.locked_files()
    hide_identity(talon)
    identities[0].mkdir()
    assert "TALON_LANE_FULL" in refusal_of(talon.boot(), CLAIM), (
        "the refusal has the reason code for a full lane"
    )


@clause("fleet.lane-full", promise="lane-counts")
@loses_records
def test_corrupt_registry_does_not_empty_the_lane(talon, world):
    """The lane's job runs on while `jobs.json` is cut short."""
    set_lane(world, 1)
    talon.claim(100)
    talon.agent.crash()
    registry_of(talon).write_text("{")
    refusal_of(talon.boot(), CLAIM)


@clause("fleet.lane-full", promise="lane-retry")
@pytest.mark.parametrize("retry", ["request", "restart", "both"])
def test_operators_run_is_not_refused_for_its_own_job(operator, world, retry):
    """The job that fills the lane is asked for again: by its request, or by the next host."""
    accepted = answered(operator.post("/runs", CLAIM_BODY, key="once"), 202, "the launch")
    run = OperatorRun(operator, need(accepted, "run_id", "the launch's answer"), 0)
    run.engine()
    with launching_nothing(world):
        if retry != "request":
            operator.boot()
        if retry != "restart":
            answered(operator.post("/runs", CLAIM_BODY, key="once"), 202, "the repeat")
    assert (run.state, run.engine().alive) == ("running", True), (
        "the run is still running, and its engine is alive"
    )
    run.engine().finish()
    run.reach("succeeded")


@clause("fleet.lane-full", promise="lane-published")
@each("earlier", {"first-start": None, "after-a-larger-lane": 3})
def test_lane_holds_one_by_default(talon, cold_operator, earlier):
    """The host feature starts without `worker_concurrency`."""
    if earlier:
        cold_operator.boot(worker_concurrency=earlier)
    cold_operator.boot(worker_concurrency=None)
    talon.claim(100)
    assert "TALON_LANE_FULL" in refusal_of(talon, CLAIM), (
        "a second claim's refusal has the reason code for a full lane"
    )


@clause("fleet.lane-full", promise="lane-published")
def test_operator_runs_fill_a_larger_lane(cold_operator, world):
    """An operator launches three runs with `worker_concurrency` at 2."""
    operator = cold_operator.boot(worker_concurrency=2)
    for issue in (7, 8, 9):
        operator.post("/runs", CLAIM_BODY | {"issue": issue})
        world.advance(WORKER_BUDGET_S / 2)
    assert [engine.options.issue for engine in world.engine.runs] == [7, 8], (
        "the issues whose engines start are the first two"
    )


@clause("fleet.lane-full", promise="lane-per-registry")
@pytest.mark.parametrize("first", ["agent", "operator"])
def test_operators_run_goes_beside_an_agents(talon, operator, world, first):
    """An agent and an operator each launch once, in a lane of one."""
    launches = [lambda: talon.claim(100), operator.launch]
    for launch in launches if first == "agent" else reversed(launches):
        launch()
    assert [engine.alive for engine in world.engine.runs] == [True, True], "both engines are alive"


@clause("fleet.lane-full", promise="lane-full")
@each("launch", LAUNCH_PATHS)
@WITH_RESTART
def test_full_lane_refuses_and_names_its_occupant(talon, world, launch, restart):
    """A launch of each kind meets a full lane, whose job then ends."""
    set_lane(world, 1)
    occupant = talon.claim(ISSUE + 1)
    if restart:
        talon.boot()
    refusal = refusal_of(talon, launch)
    assert "TALON_LANE_FULL" in refusal, "the refusal has the reason code for a full lane"
    assert occupant.id in refusal, "the refusal gives the id of the job in the lane"
    occupant.engine.finish()
    assert_launches(talon, launch)


@clause("fleet.lane-full", promise="lane-full")
@pytest.mark.parametrize("size", [2, 8])
def test_lane_holds_exactly_its_size(talon, world, size):
    """A lane of two or eight is filled, one more claim is made, and one job is cancelled."""
    set_lane(world, size)
    jobs = [talon.claim(100 + number) for number in range(size)]
    refusal = refusal_of(talon, CLAIM)
    assert [job.id in refusal for job in jobs] == [True] * size, (
        "the refusal gives the id of each job in the lane"
    )
    jobs[0].cancel()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-counts")
def test_job_of_unknown_liveness_keeps_its_place(talon, world):
    """The lane's job ends while its lock file is missing, and the file comes back later."""
    set_lane(world, 1)
    job = talon.claim(ISSUE + 1)
    talon.agent.crash()
    restore = hide_identity(talon)
    job.engine.finish()
    assert job.id in refusal_of(talon.boot(), CLAIM), (
        "the refusal gives the id of the job that may still be running"
    )
    restore()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-per-registry")
def test_each_registry_is_bounded_by_itself(talon, world):
    """One agent's lane is full, and another agent makes a claim."""
    set_lane(world, 1)
    talon.claim(ISSUE + 1)
    refusal_of(talon, CLAIM)
    assert_launches(Talon(world, world.add_agent("Gull")).boot(), CLAIM)


@clause("fleet.lane-full")
@opinion("the README promises this only for a retry that names the running job's id")
@pytest.mark.parametrize("path", ["claim", "pipeline"])
def test_repeated_launch_returns_its_running_job(talon, world, path):
    """The launch whose job fills the lane is repeated."""

    def launch():
        return talon.try_claim().data if path == "claim" else talon.stage(issue=ISSUE).get("output")

    set_lane(world, 1)
    first = need(launch(), "job_id", "the first launch")
    talon.await_engine(0)
    with talon.launching_nothing():
        assert (launch() or {}).get("job_id") == first, (
            "the repeat answers with the running job's id"
        )


@clause("fleet.lane-full", promise="lane-published")
@pytest.mark.parametrize("size", [1, 3])
def test_host_feature_publishes_the_lane(talon, cold_operator, size):
    """The host feature sets `worker_concurrency`, and an agent makes one claim more than that."""
    cold_operator.boot(worker_concurrency=size)
    statuses = [talon.try_claim(issue).status for issue in range(1, size + 2)]
    assert statuses == ["ok"] * size + ["error"], (
        "each claim within the lane is ok, and the last is refused"
    )


@clause("fleet.lane-full", promise="lane-per-registry")
@pytest.mark.parametrize("occupant", ["running", "paused"])
def test_operator_runs_keep_to_the_lane(operator, occupant):
    """An operator launches a second run while the first, running or paused, fills the lane."""
    first = operator.launch()
    if occupant == "paused":
        first.control("pause")
    with launching_nothing(operator.world):
        assert operator.post("/runs", CLAIM_BODY | {"issue": 8}).status != 500, (
            "the second launch's HTTP status is no server error"
        )


@clause("fleet.lane-full", promise="lane-counts")
@loses_records
def test_corrupt_registry_refuses_only_until_it_is_restored(talon, world):
    """`jobs.json` is cut short while the lane's job runs. It is restored, and the job ends."""
    set_lane(world, 1)
    job = talon.claim(100)
    talon.agent.crash()
    registry = registry_of(talon)
    whole = registry.read_bytes()
    registry.write_text("{")
    refusal = refusal_until(
        talon.boot(), CLAIM, lambda: (registry.write_bytes(whole), job.engine.finish())
    )
    assert "TALON_NOT_DISPATCHER" not in refusal, "the refusal has no reason code of another cause"
