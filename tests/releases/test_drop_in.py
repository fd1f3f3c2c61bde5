"""The reference takes over a published release's state, and hands it back."""

import pytest

from checkout import release
from support import world_of
from talon_conformance.suite.staging import finished_job
from talon_conformance.vocabulary import Talon

pytestmark = pytest.mark.releases


@pytest.mark.parametrize("version", ["0.2.13", "0.3.1"])
def test_reference_takes_over(version, talon_installation):
    with world_of(release(version)) as world:
        talon = Talon(world).boot()
        talon.tool("talon_set_config", max_turns=61)
        done, blocked = finished_job(talon, 1), finished_job(talon, 2, "blocked")
        ending, doomed = talon.claim(3), talon.claim(4)
        talon.tool("talon_pause")
        talon.agent.config = None
        talon.boot(installation=talon_installation)

        history = {key: run["disposition"] for key, run in talon.finished().items()}
        assert history == {done.id: "completed", blocked.id: "blocked"}
        assert (ending.status, doomed.status) == ("running", "running")
        assert (doomed.cancel().status, doomed.engine.alive) == ("ok", False)
        ending.engine.finish()
        assert (ending.disposition(), doomed.status) == ("completed", "cancelled")
        assert "paused" in talon.try_claim().error
        talon.tool("talon_resume")
        assert talon.claim().engine.options.max_turns == 61


def test_rollback_finds_the_references_jobs():
    with world_of("reference") as world:
        talon = Talon(world).boot()
        done, ending, doomed = finished_job(talon, 1), talon.claim(2), talon.claim(3)
        talon.tool("talon_pause")
        talon.agent.config = None
        talon.upgrade(release("0.3.1"))

        assert (done.status, ending.status, doomed.status) == ("complete", "running", "running")
        assert (doomed.cancel().status, doomed.engine.alive) == ("ok", False)
        ending.engine.finish()
        assert ending.disposition() == "completed"
        assert talon.try_claim().status == "error"
