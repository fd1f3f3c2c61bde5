from talon_conformance._run import story
from talon_simulator.events import StageLeft


def left(run, stage, error=None):
    return StageLeft(agent="Kite", run_id=run, stage=stage, error=error)


def test_order_counts_within_a_run_and_not_between_runs():
    begun = [left("green", "talon_run"), left("red", "talon_run")]
    green, red = left("green", "verify_ci"), left("red", "verify_ci", "checks_failed")
    told = story.tell([*begun, green, red])
    assert story.tell([*begun, red, green]) == told
    assert story.tell([green, *begun, red]) != told
