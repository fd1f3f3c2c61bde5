"""Sizes are climbed as a ladder, so that a known failure at the top hides none further down."""

import pytest

from talon_conformance.suite.staging import clause, copy_job, finished_job


@clause("luck.any-size")
@pytest.mark.parametrize("count", [11, 51, 101, 257, 1025])
def test_one_more_job(talon, count):
    """One more job is launched and ends, beside that many finished ones and a running one."""
    running, first = talon.claim(9), finished_job(talon, 8)
    talon.agent.crash()
    earlier = {first.id, *copy_job(first, count - 1)}
    latest = finished_job(talon.boot())
    assert (running.poll(), latest.poll()) == ("pending", "done"), "the polls follow the two jobs"
    lost = {latest.id, *earlier} - talon.boot().finished().keys()
    assert len(lost) == 0, "after a restart, finished_runs() lacks none of the finished jobs"
