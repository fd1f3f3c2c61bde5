"""Jobs that ended long ago, and an operator who wants their disk space back."""

import re

from talon_conformance.suite.staging import clause, finished_job, log_of
from talon_conformance.vocabulary import text_of
from talon_simulator.clock import DAY


@clause("supervision.old-jobs-kept")
def test_nothing_is_pruned_by_default(talon, world):
    """A year passes after a job has ended, and the operator has chosen no retention."""
    job = talon.claim()
    job.engine.print("The job's own words.\n")
    job.engine.finish()
    job.wake()
    world.advance(365 * DAY, stride=73 * DAY)
    talon.boot()
    assert (job.status, list(talon.finished())) == ("complete", [job.id]), (
        "the job is still listed as complete, and is in the history"
    )
    assert "own words" in job.log(), "the job's log can still be read"


@clause("supervision.lost-log-remedy")
def test_health_names_a_log_that_was_deleted(talon):
    """The log of one finished job of two is deleted by hand, and later put back."""
    finished_job(talon, 1)
    job = talon.claim()
    log = log_of(job)
    job.engine.finish()
    job.wake()
    content = log.read_bytes()
    log.unlink()
    assert talon.history()["complete"] is False, "the history is incomplete without the log"
    said = text_of(talon.tool("talon_health"))
    assert str(log) in said, "talon_health gives the path at which the log is missing"
    assert re.search(r"(?i)restor|put .*back|creat|touch|archiv", said), (
        "talon_health says what to do: to restore the log, create a file or archive the job"
    )
    log.write_bytes(content)
    assert (talon.history()["complete"], str(log) in text_of(talon.tool("talon_health"))) == (
        True,
        False,
    ), "with the log back, the history is complete and talon_health no longer names it"
