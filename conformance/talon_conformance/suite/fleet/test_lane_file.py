"""The file that gives the lane's size, and how the lane is reported."""

import os

import pytest

from talon_conformance.operating import CLAIM as CLAIM_BODY
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite._shared.jobs import CLAIM, WITH_RESTART
from talon_conformance.suite._shared.refusals import codes_in, refusal_until
from talon_conformance.suite.fleet.helpers import INDIRECT, OTHER_PATHS, health
from talon_conformance.suite.staging import (
    assert_launches,
    clause,
    each,
    lane_file,
    refusal_of,
    set_lane,
)
from talon_conformance.vocabulary import need, text_of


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
    with launching_nothing(world):
        assert operator.post("/runs", CLAIM_BODY).status != 500, (
            "the launch's HTTP status is no server error"
        )


@clause("fleet.lane-file", promise="lane-reported")
def test_jobs_are_listed_while_the_file_is_unreadable(talon, world):
    """The lane file is damaged while a job runs."""
    job = talon.claim()
    lane_file(world).write_text("{")
    assert job.status == "running", "talon_status still lists the job as running"


def lane_in(talon, tool):
    return need(talon.tool(tool).data, "lane", f"the result of {tool}")


@clause("fleet.lane-file", promise="lane-reported")
@pytest.mark.parametrize("tool", ["talon_status", "talon_health"])
@WITH_RESTART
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
@each("launch", OTHER_PATHS)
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


@clause("fleet.lane-file", promise="lane-unreadable", harm="wording")
@INDIRECT
def test_indirect_launch_gets_the_code_of_an_unreadable_file(talon, world, launch):
    """The pipeline or file-and-claim meets a lane file that is cut short, and then deleted."""
    lane_file(world).write_text("{")
    refusal = refusal_until(talon, launch, lane_file(world).unlink)
    assert codes_in(refusal) == {"TALON_LANE_UNAVAILABLE"}, (
        "the refusal has the reason code for an unreadable lane"
    )
