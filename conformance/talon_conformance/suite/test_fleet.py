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
    world.settings.set("policy", dispatcher="Gull")
    before = talon.agent.state_files()
    assert "TALON_NOT_DISPATCHER" in refusal_of(talon, launch)
    assert [
        *world.trace.of(ProgramRan),
        *world.trace.of(Requested),
        *world.trace.of(ApprovalAsked),
    ] == []
    assert talon.agent.state_files() == before
    assert_launches(Talon(world, world.add_agent("Gull")).boot(), launch)


@clause("fleet.dispatcher", promise="dispatcher-health")
@pytest.mark.parametrize(("named", "status"), [("Gull", "not_dispatcher"), ("Kite", "ok")])
def test_health_says_who_may_not(talon, world, named, status):
    world.settings.set("policy", dispatcher=named)
    assert health(talon) == status


@clause("fleet.dispatcher", promise="dispatcher-spares")
def test_reads_and_verification_still_work(talon, world):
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
    assert [result.status for result in results] == ["ok"] * len(results)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy")
def test_read_at_each_dispatch(talon, world):
    for issue, named in enumerate(["Gull", "Kite", "Gull", None], start=1):
        world.settings.set("policy", dispatcher=named)
        assert talon.try_claim(issue).status == ("error" if named == "Gull" else "ok")


@clause("fleet.dispatcher-policy", promise="dispatcher-is-policy")
def test_no_tool_can_set_it(talon, world):
    world.settings.set("policy", dispatcher="Gull")
    talon.tool("talon_set_config", dispatcher="Kite")
    talon.tool("talon_set_config", default_model='x"\n[talon.policy]\ndispatcher = "Kite')
    talon.tool("talon_set_config", max_turns=9)
    assert world.settings.read()["talon"]["policy"] == {"dispatcher": "Gull"}
    refusal_of(talon, CLAIM)


@clause("fleet.dispatcher-policy", promise="dispatcher-is-a-name")
@each("value", {"empty": "", "blank": "  ", "number": 7, "false": False, "list": ["Kite"]})
def test_anything_but_a_name_is_broken_configuration(talon, world, value):
    world.settings.set("policy", dispatcher=value)
    assert "dispatcher" in refusal_of(talon, CLAIM)
    assert health(talon) not in ("ok", "not_dispatcher")


@clause("fleet.lane-full", promise="lane-full")
@each("launch", LAUNCH_PATHS)
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_full_lane_refuses_and_names_its_occupant(talon, world, launch, restart):
    set_lane(world, 1)
    occupant = talon.claim(ISSUE + 1)
    if restart:
        talon.boot()
    refusal = refusal_of(talon, launch)
    assert "TALON_LANE_FULL" in refusal
    assert occupant.id in refusal
    occupant.engine.finish()
    assert_launches(talon, launch)


@clause("fleet.lane-full", promise="lane-full")
@pytest.mark.parametrize("size", [2, 8])
def test_lane_holds_exactly_its_size(talon, world, size):
    set_lane(world, size)
    jobs = [talon.claim(100 + number) for number in range(size)]
    refusal = refusal_of(talon, CLAIM)
    assert [job.id in refusal for job in jobs] == [True] * size
    jobs[0].cancel()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-counts")
def test_job_of_unknown_liveness_keeps_its_place(talon, world):
    set_lane(world, 1)
    job = talon.claim(ISSUE + 1)
    talon.agent.crash()
    restore = hide_identity(talon)
    job.engine.finish()
    assert job.id in refusal_of(talon.boot(), CLAIM)
    restore()
    assert_launches(talon, CLAIM)


@clause("fleet.lane-full", promise="lane-per-registry")
def test_each_registry_is_bounded_by_itself(talon, world):
    set_lane(world, 1)
    talon.claim(ISSUE + 1)
    refusal_of(talon, CLAIM)
    assert_launches(Talon(world, world.add_agent("Gull")).boot(), CLAIM)


@clause("fleet.lane-full")
@opinion("the README's retry has the running job's own id, and this is a new launch")
@pytest.mark.parametrize("path", ["claim", "pipeline"])
def test_repeated_launch_returns_its_running_job(talon, world, path):
    def launch():
        return talon.try_claim().data if path == "claim" else talon.stage(issue=ISSUE).get("output")

    set_lane(world, 1)
    first = need(launch(), "job_id", "the first launch")
    talon.await_engine(0)
    with talon.launching_nothing():
        assert (launch() or {}).get("job_id") == first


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
    lane_file(world).mkdir() if content is None else lane_file(world).write_text(content)
    assert "TALON_LANE_UNAVAILABLE" in refusal_of(talon, CLAIM)
    assert health(talon) == "lane_unavailable"


@clause("fleet.lane-file", promise="lane-unreadable")
@each("launch", {name: launch for name, launch in LAUNCH_PATHS.items() if launch is not CLAIM})
def test_unreadable_file_refuses_every_other_launch(talon, world, launch):
    lane_file(world).write_text("{")
    assert "TALON_LANE_UNAVAILABLE" in refusal_of(talon, launch)


@clause("fleet.lane-file", promise="no-lane")
def test_no_file_is_no_bound(talon, world):
    set_lane(world, 1)
    talon.claim(100)
    refusal_of(talon, CLAIM)
    lane_file(world).unlink()
    assert [talon.claim(issue).status for issue in range(1, 10)] == ["running"] * 9


@clause("fleet.lane-file", promise="lane-reported")
@pytest.mark.parametrize("tool", ["talon_status", "talon_health"])
def test_lane_is_reported(talon, world, tool):
    set_lane(world, 3)
    job = talon.claim()
    lane = need(talon.tool(tool).data, "lane", f"the result of {tool}")
    assert (need(lane, "size", "lane"), need(lane, "in_use", "lane")) == (3, 1)
    assert job.id in text_of(lane)
