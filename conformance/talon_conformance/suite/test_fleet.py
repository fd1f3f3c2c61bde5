import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    hide_identity,
    lane_file,
    opinion,
    refusal_of,
    set_lane,
)
from talon_conformance.vocabulary import ISSUE, REPO, Talon, need, text_of
from talon_simulator.events import ApprovalAsked, ProgramRan, Requested

CLAIM = LAUNCH_PATHS["claim"]


def health(talon):
    result = talon.tool("talon_health")
    return result.data.get("status") if result.status != "ok" else "ok"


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


@clause("fleet.lane-full", promise="lane-full")
@each("launch", LAUNCH_PATHS)
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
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


@clause("fleet.lane-file", promise="lane-unreadable")
@each(
    "content",
    {
        "empty": "",
        "cut-short": '{"size": ',
        "zero": '{"size": 0}',
        "text": '{"size": "two"}',
        "a-list": "[1]",
        "a-directory": None,
    },
)
def test_unreadable_file_refuses_a_claim(talon, world, content):
    """A claim is made while the lane file is unreadable in one of several ways."""
    lane_file(world).mkdir() if content is None else lane_file(world).write_text(content)
    assert "TALON_LANE_UNAVAILABLE" in refusal_of(talon, CLAIM), (
        "the refusal has the reason code for an unreadable lane"
    )
    assert health(talon) == "lane_unavailable", (
        "talon_health's status says that the lane is unreadable"
    )


@clause("fleet.lane-file", promise="lane-unreadable")
@each("launch", {name: launch for name, launch in LAUNCH_PATHS.items() if launch is not CLAIM})
def test_unreadable_file_refuses_every_other_launch(talon, world, launch):
    """A batch or a pipeline stage is launched while the lane file is cut short."""
    lane_file(world).write_text("{")
    assert "TALON_LANE_UNAVAILABLE" in refusal_of(talon, launch), (
        "the refusal has the reason code for an unreadable lane"
    )


@clause("fleet.lane-file", promise="no-lane")
def test_no_file_is_no_bound(talon, world):
    """The file of a full lane is deleted, and nine more claims are made."""
    set_lane(world, 1)
    talon.claim(100)
    refusal_of(talon, CLAIM)
    lane_file(world).unlink()
    assert [talon.claim(issue).status for issue in range(1, 10)] == ["running"] * 9, (
        "each of the nine jobs is running"
    )


@clause("fleet.lane-file", promise="lane-reported")
@pytest.mark.parametrize("tool", ["talon_status", "talon_health"])
def test_lane_is_reported(talon, world, tool):
    """One job runs in a lane of three, and `talon_status` or `talon_health` is called."""
    set_lane(world, 3)
    job = talon.claim()
    lane = need(talon.tool(tool).data, "lane", f"the result of {tool}")
    assert (need(lane, "size", "lane"), need(lane, "in_use", "lane")) == (3, 1), (
        "the lane's `size` is three, and its `in_use` is one"
    )
    assert job.id in text_of(lane), "the reported lane gives the running job's id"
