"""The lane: who takes a place in it, on every path, and where its size comes from."""

import json
import os

import pytest

from talon_conformance.operating import CLAIM as CLAIM_BODY
from talon_conformance.operating import WORKER_BUDGET_S, OperatorRun, answered
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    hide_identity,
    lane_file,
    loses_records,
    refusal_of,
    registry_of,
    set_lane,
)
from talon_conformance.vocabulary import ISSUE, LAUNCH_BUDGET_S, REPO, Talon, need, text_of

CLAIM = LAUNCH_PATHS["claim"]
OTHER_PATHS = {name: launch for name, launch in LAUNCH_PATHS.items() if launch is not CLAIM}
# The cases of these paths in `test_fleet` ask for the reason code first.
INDIRECT = each(
    "launch", {name: it for name, it in WITH_FILING.items() if name not in ("claim", "batch")}
)
WHO_COUNTS = each("restart", {"launcher": False, "next-agent": True})


def lane_in(talon, tool):
    return need(talon.tool(tool).data, "lane", f"the result of {tool}")


@clause("fleet.lane-full", promise="lane-full")
@INDIRECT
@WHO_COUNTS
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
@WHO_COUNTS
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
    with Talon(world).launching_nothing(WORKER_BUDGET_S):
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


@clause("fleet.lane-file", promise="no-lane")
def test_agent_does_not_read_worker_concurrency(cold, world):
    """The agent's TOML file has the host feature's key, but no host feature has started."""
    with world.settings.path.open("a") as file:
        file.write("\n[host.features.talon]\nworker_concurrency = 1\n")
    cold.boot()
    assert [cold.claim(issue).status for issue in (7, 8)] == ["running"] * 2, (
        "both claims' jobs are running"
    )


@clause("fleet.lane-file", promise="lane-unreadable")
@INDIRECT
def test_unreadable_file_stops_an_indirect_launch_until_it_is_mended(talon, world, launch):
    """The pipeline or file-and-claim meets a lane file that is cut short."""
    lane_file(world).write_text("{")
    refusal_of(talon, launch)
    set_lane(world, 1)
    assert_launches(talon, launch)


@clause("fleet.lane-file", promise="lane-unreadable")
@each(
    "spoil",
    {
        "no-size": lambda path: path.write_text("{}"),
        "true": lambda path: path.write_text('{"size": true}'),
        "not-utf-8": lambda path: path.write_bytes(b"\xff\xfe"),
        "a-pipe": os.mkfifo,
        "a-link-to-itself": lambda path: path.symlink_to(path),
    },
)
def test_file_that_holds_no_size_has_the_reason_code(talon, world, spoil):
    """Something is at the lane file's path, and it gives no size."""
    spoil(lane_file(world))
    with talon.launching_nothing():
        assert talon.try_claim().data.get("reason_code") == "TALON_LANE_UNAVAILABLE", (
            "the claim's reason_code is that for an unreadable lane"
        )


@clause("fleet.lane-file", promise="lane-unreadable")
def test_unreadable_file_stops_an_operators_run(operator, world):
    """The lane file is damaged after the host feature has published it."""
    lane_file(world).write_text("{")
    with Talon(world).launching_nothing(WORKER_BUDGET_S):
        assert operator.post("/runs", CLAIM_BODY).status != 500, (
            "the launch's HTTP status is no server error"
        )


@clause("fleet.lane-file", promise="lane-reported")
def test_jobs_are_listed_while_the_file_is_unreadable(talon, world):
    """The lane file is damaged while a job runs."""
    job = talon.claim()
    lane_file(world).write_text("{")
    assert job.status == "running", "talon_status still lists the job as running"


@clause("fleet.lane-file", promise="lane-reported")
@pytest.mark.parametrize("tool", ["talon_status", "talon_health"])
@WHO_COUNTS
def test_report_counts_only_what_still_runs(talon, world, tool, restart):
    """Of three jobs in a lane of three, one has just ended, and nobody has looked."""
    set_lane(world, 3)
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    jobs[1].engine.finish()
    if restart:
        talon.boot()
    lane = lane_in(talon, tool)
    named = [job.id in text_of(need(lane, "jobs", "lane")) for job in jobs]
    assert (need(lane, "in_use", "lane"), named) == (2, [True, False, True]), (
        "the lane's `in_use` is two, and its `jobs` name only the first and the third"
    )


@clause("fleet.lane-file", promise="lane-reported")
@pytest.mark.parametrize("tool", ["talon_status", "talon_health"])
def test_no_size_is_reported_without_a_file(talon, tool):
    """No host feature has published a lane."""
    lane = talon.tool(tool).data.get("lane")
    assert not (isinstance(lane, dict) and lane.get("size")), (
        f"no size is reported for the lane: {lane!r}"
    )
