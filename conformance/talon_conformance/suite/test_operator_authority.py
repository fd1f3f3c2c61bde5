"""What the console vouches for: that a run succeeded, and that its person may still launch it."""

import pytest

from talon_conformance.operating import OPERATOR, WORKER_BUDGET_S
from talon_conformance.suite.staging import clause, each
from talon_simulator.clock import MINUTE


@clause("host.honest-state")
@each(
    "end, state",
    {
        "completed": (lambda engine: engine.finish(), "succeeded"),
        "blocked": (lambda engine: engine.finish("blocked", "Metres or feet?"), "failed"),
        "clarifying": (lambda engine: engine.finish("clarifying"), "failed"),
        "failed": (lambda engine: engine.finish("failed", "lint is red"), "failed"),
        "no-summary": (lambda engine: engine.exit(), "failed"),
    },
)
def test_engine_exits_with_zero(operator, end, state):
    """The engine of an operator's run exits 0, after one of several summaries or none."""
    run = operator.launch()
    end(run.engine())
    run.reach("succeeded", "failed")
    assert run.state == state, "the run has succeeded only if the engine completed"


@clause("host.revoked-launch")
@pytest.mark.parametrize("revoked", [True, False], ids=["revoked", "still-allowed"])
@pytest.mark.parametrize("restart", [False, True], ids=["one-host", "restarted"])
def test_permission_of_a_queued_run(operator, world, restart, revoked):
    """A run waits five minutes for its turn, and its person then looks at it."""
    first, second = operator.launch(), operator.accept(issue=8)
    if revoked:
        world.console.revoke(OPERATOR.name)
    world.advance(5 * MINUTE)
    if restart:
        operator.boot()
    second.get()
    first.engine().finish()
    world.advance(WORKER_BUDGET_S)
    assert len(world.engine.runs) == (1 if revoked else 2), (
        "the second engine starts only if its person may still launch"
    )
