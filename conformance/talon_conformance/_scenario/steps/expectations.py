"""Steps that state the right behaviour. If one does not hold, the incident shows."""

from typing import Literal

from talon_conformance._invariants.marks import Violation
from talon_conformance._scenario.stage import IssueNumber, Stage, Step
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import text_of
from talon_simulator.errors import TargetFault


class Expectation(Step):
    def expected(self) -> str:
        raise NotImplementedError

    def instead(self, stage: Stage) -> str | None:
        """What was observed, unless that is what was expected."""
        raise NotImplementedError

    def play(self, stage: Stage) -> None:
        try:
            observed = self.instead(stage)
        except TargetFault as fault:
            if not stage.talon.agent.running or fault.observed.startswith("a hang"):
                raise
            observed = fault.observed
        if observed is not None:
            stage.violate(
                Violation(clause=stage.clause, expected=self.expected(), observed=observed)
            )


def _unless(found: object, wanted: object) -> str | None:
    return None if found == wanted else str(found)


class ExpectJob(Expectation):
    """`talon_status` gives the issue's latest job this status."""

    issue: IssueNumber
    status: Literal["running", "complete", "failed", "cancelled", "finished_unknown"]

    def expected(self) -> str:
        return f"the job of issue {self.issue} to be {self.status}"

    def instead(self, stage: Stage) -> str | None:
        job = stage.job(self.issue)
        if job.id not in stage.talon.jobs():
            return "talon_status does not list it"
        return _unless(job.status, self.status)


class ExpectWait(Expectation):
    """Whoever waits on the job gets this outcome."""

    issue: IssueNumber
    outcome: Literal["pending", "done", "partial", "failed"]

    def expected(self) -> str:
        return f"waiting on the job of issue {self.issue} to give {self.outcome}"

    def instead(self, stage: Stage) -> str | None:
        return _unless(stage.job(self.issue).poll(), self.outcome)


class ExpectWake(Expectation):
    """The job's wake arrives with this disposition."""

    issue: IssueNumber
    disposition: Literal["completed", "blocked", "clarifying", "failed", "unknown"]

    def expected(self) -> str:
        return f"a wake that says {self.disposition}"

    def instead(self, stage: Stage) -> str | None:
        payload = stage.job(self.issue).wake().payload
        silent = f"one with no disposition and the status {payload.get('status')}"
        return _unless(payload.get("disposition", silent), self.disposition)


class ExpectEngine(Expectation):
    """The latest engine was given this value for an option, named as in `self_review`."""

    needs_agent = False
    option: str
    value: bool | int | str

    def expected(self) -> str:
        return f"the engine to run with {self.option} = {self.value}"

    def instead(self, stage: Stage) -> str | None:
        if not stage.world.engine.runs:
            return "no engine"
        options = vars(stage.world.engine.runs[-1].options)
        found = options.get(self.option, "no such option")
        # A switch that is absent from the command line is off.
        return _unless(bool(found) if self.value is False else found, self.value)


class ExpectRun(Expectation):
    """The latest pipeline run has this status, and a reason that holds this text."""

    status: Literal["running", "waiting", "completed", "failed"]
    reason: str = ""

    def expected(self) -> str:
        return f"the run to be {self.status}{f' with {self.reason}' if self.reason else ''}"

    def instead(self, stage: Stage) -> str | None:
        outcome = stage.runs[-1].outcome if stage.runs else "no run"
        return None if outcome.startswith(self.status) and self.reason in outcome else outcome


class ExpectDispatched(Expectation):
    """The latest daily dispatch started a run."""

    def expected(self) -> str:
        return "a dispatch"

    def instead(self, stage: Stage) -> str | None:
        if (result := stage.dispatch) is None:
            raise BadInput('no earlier step is { do = "dispatch" }')
        return None if result.data.get("dispatched") else result.error or result.confirmation


class ExpectHealth(Expectation):
    """`talon_health` holds this text."""

    mentions: str

    def expected(self) -> str:
        return f"talon_health to mention {self.mentions}"

    def instead(self, stage: Stage) -> str | None:
        health = stage.talon.tool("talon_health")
        said = f"{health.status}: {health.error or health.confirmation}"
        return None if self.mentions in text_of(health) else said
