import pytest
from hypothesis import given, settings

from talon_conformance import strategies


@pytest.mark.parametrize(
    "examples",
    [strategies.ci_states(), strategies.summaries(), strategies.settings()],
    ids=["ci", "summaries", "settings"],
)
def test_generated_inputs(talon_simulator, talon_installation, examples):
    @settings(max_examples=30, deadline=None, derandomize=True, database=None)
    @given(examples)
    def holds(example):
        with talon_simulator.world(talon_installation) as world:
            example.check(world)

    holds()
