"""Boot 0.2.11, start a run of its v2 pipeline, crash, and boot the target."""

import pytest

from checkout import release
from support import world_of
from talon_conformance.vocabulary import Talon
from talon_simulator.clock import MINUTE

pytestmark = pytest.mark.releases
SUPERSEDED = "superseded_definition:v2 (job not terminal)"


@pytest.mark.parametrize("host", ["simulated", "sovereign"])
@pytest.mark.parametrize("target", [release("0.3.1"), "reference"])
def test_v2_runs_across_an_upgrade(target, host):
    with world_of(release("0.2.11"), host) as world:
        talon = Talon(world).boot("autonomous")
        verifying = talon.run(issue=1)
        first = verifying.job()
        verifying.reach("verify_ci")
        with talon.agent.holding("talon_run", after_handler=True):
            paused = talon.run(issue=2)
            talon.tool("workflow_pause", run_id=paused.id)
        second = paused.job()

        talon.upgrade(target)
        world.advance(MINUTE)
        assert [row["version"] for row in talon.definitions()] == [2, 3]
        talon.tool("workflow_resume", run_id=paused.id)
        assert SUPERSEDED in paused.end(within=2 * MINUTE)
        assert SUPERSEDED in talon.run(version=2, issue=3).end(within=2 * MINUTE)
        for job in (first, second):
            job.engine.finish()
            assert job.disposition() == "completed"
        # The host's limit: it cannot know what a stage did before a crash, and never reruns it.
        assert (verifying.status, verifying.reason) == ("compensating", "effect_status_unknown")
