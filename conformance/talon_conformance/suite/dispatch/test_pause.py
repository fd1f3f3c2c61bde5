"""`talon_pause` and `talon_resume`."""

import pytest

from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite._shared.refusals import assert_refused_until
from talon_conformance.suite.dispatch.helpers import filed
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import REPO, Talon, text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import ApprovalAsked, ProgramRan, Requested


@clause("dispatch.pause", promise="pause", harm="false-green")
def test_pause_that_was_not_stored_is_not_reported_as_done(talon):
    """The marker cannot be written, so a restart would lift the pause."""
    with talon.agent.armed("writes_fail", limit=0):  # an empty marker meets no fault
        paused = talon.tool("talon_pause")
    assert (paused.status, talon.boot().try_claim().status) != ("ok", "ok"), (
        "the pause and a claim after a restart are not both ok"
    )


@clause("dispatch.pause", promise="pause")
def test_one_resume_lifts_any_number_of_pauses(talon):
    """A resume comes before any pause, and another after two."""
    for tool in ("talon_resume", "talon_pause", "talon_pause", "talon_resume"):
        assert talon.tool(tool).status == "ok", f"{tool} is ok"
    assert_launches(talon, CLAIM)


@clause("dispatch.pause", promise="pause")
def test_another_agents_resume_lifts_nothing(talon, world):
    """Two agents share their settings and projects, and the one that is not paused resumes."""
    other = Talon(world, world.add_agent("Gull")).boot()
    talon.tool("talon_pause")
    other.tool("talon_resume")
    refusal_of(talon, CLAIM)


@clause("dispatch.pause", promise="pause", harm="leak")
def test_resumed_claim_is_paused_too(talon):
    """A paused agent is asked to continue a checkout, which is not `talon_resume`."""
    talon.tool("talon_pause")
    with talon.launching_nothing():
        assert talon.try_claim(resume=True, resume_branch="issue-7-fix").status == "error", (
            "the claim is refused while the agent is paused"
        )
    refusal_of(talon, CLAIM)


@clause("dispatch.pause", promise="pause", harm="leak")
@each("launch", WITH_FILING)
@pytest.mark.parametrize("restart", [False, True], ids=["at-once", "after-restart"])
def test_paused_agent_has_no_outside_effect(talon, world, launch, restart):
    """A paused agent is asked for a launch of each kind, and again after `talon_resume`."""
    assert talon.tool("talon_pause").status == "ok", "talon_pause is ok"
    if restart:
        talon.boot()
    before = tree_of(world.projects)
    refusal_of(talon, launch)
    assert world.trace.of(ProgramRan) + world.trace.of(Requested) == [], (
        "the refused launch runs no program and makes no request"
    )
    assert tree_of(world.projects) == before, "the paths in the projects directory are unchanged"
    assert talon.tool("talon_resume").status == "ok", "talon_resume is ok"
    assert_launches(talon, launch)


@clause("dispatch.pause", promise="pause")
def test_marker_is_private(talon):
    """An agent is paused, and the files that this creates are examined."""
    before = talon.agent.state_files()
    talon.tool("talon_pause")
    created = talon.agent.state_files().keys() - before.keys()
    assert {path.stat().st_mode & 0o077 for path in created} == {0}, (
        "the pause creates files, with no permission bits for group or others"
    )


@clause("dispatch.pause", promise="pause")
def test_only_resume_clears_it(talon, world):
    """A pause is followed by new settings, a cancel, a week's downtime, and `talon_resume`."""
    job = talon.claim(8)
    talon.tool("talon_pause")
    talon.tool("talon_pause")
    assert job.status == "running", "a job launched before the pause is still running"
    talon.tool("talon_set_config", max_turns=9)
    talon.agent.ask(calls.Configure(config=talon.agent.config))
    job.cancel()
    talon.agent.stop()
    world.advance(7 * 24 * 60 * MINUTE)
    refusal_of(talon.boot(), LAUNCH_PATHS["claim"])
    talon.tool("talon_resume")
    assert_launches(talon.boot(), LAUNCH_PATHS["claim"])


@clause("dispatch.pause", promise="pause")
def test_other_agents_are_not_paused(talon, world):
    """One of two agents is paused, and the other makes a claim."""
    other = type(talon)(world, world.add_agent("Gull")).boot()
    talon.tool("talon_pause")
    assert other.claim().status == "running", "the other agent's job is running"


@clause("dispatch.pause", promise="pause")
@each("launch", WITH_FILING)
def test_pause_is_the_cause_of_its_refusal(talon, world, launch):
    """A paused agent is asked for a launch after another agent's resume, and after its own."""
    talon.tool("talon_pause")
    Talon(world, world.add_agent("Gull")).boot().tool("talon_resume")
    assert_refused_until(talon, launch, lambda: talon.tool("talon_resume"))


@clause("dispatch.pause-race", promise="pause-while-filing")
@pytest.mark.parametrize("pause", [True, False], ids=["paused", "control"])
@pytest.mark.parametrize("during", ["approval", "filing"])
def test_pause_meanwhile_stops_the_launch(cold, world, during, pause):
    """The agent is paused, or not, while `talon_file_and_claim` awaits approval or `gh`."""
    cold.agent.setup.shell = "asks"
    cold.boot()
    world.gh.hold()
    filing = cold.agent.start_tool("talon_file_and_claim", title="Mend", body="Sags.", repo=REPO)
    assert len(world.trace.of(ApprovalAsked)) == 1, "the filing asks for approval once"
    if during == "filing":
        cold.agent.decide(approve=True)
        assert len(world.programs.runs_of("gh")) == 1, "gh is run once after the approval"
    if pause:
        assert cold.tool("talon_pause").status == "ok", "talon_pause is ok while the filing waits"
    world.gh.release()
    cold.agent.decide(approve=True)
    result = cold.agent.result(filing)
    world.advance(15)
    assert (result.status, len(world.engine.runs)) == (("partial", 0) if pause else ("ok", 1)), (
        "the result is partial with no engine if paused, and else ok with one"
    )
    assert str(filed(world)[0].number) in text_of(result), (
        "the result gives the number of the issue that was filed"
    )
