"""Launching a job, and ending it in the usual ways."""

from typing import Any

from talon_conformance.suite.staging import LAUNCH_PATHS, each
from talon_conformance.vocabulary import ISSUE, Job, Talon
from talon_simulator.engine.run import EngineRun
from talon_simulator.engine.summary import Outcome, summary

CLAIM = LAUNCH_PATHS["claim"]
QUESTION = "Metres or feet?"
COMPLETED = summary(Outcome(ISSUE))
WITH_RESTART = each("restart", {"launcher": False, "next-agent": True})


def assert_claim_is_refused(talon: Talon, **arguments: Any) -> None:
    with talon.launching_nothing():
        assert talon.try_claim(**arguments).status == "error", "the claim is refused"


def ended_with(talon: Talon, output: str, code: int = 0) -> Job:
    job = talon.claim()
    job.engine.print(output)
    job.engine.exit(code)
    return job


def fail(job: Job) -> None:
    job.engine.finish("failed", "red", code=1)
    job.wake()


def finish_with_pull(engine: EngineRun, conclusion: str = "success") -> None:
    pull = engine.open_pull()
    pull.head.check("test", conclusion)
    engine.finish(pull=pull)
