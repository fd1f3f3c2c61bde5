"""Steps that direct the engines at work: those of one `issue`, or else all."""

from typing import Literal

from talon_conformance._invariants import marks
from talon_conformance._invariants.ci import STATES, CiState
from talon_conformance._scenario.stage import IssueNumber, Stage, Step
from talon_simulator.engine.run import EngineRun


class Direction(Step):
    needs_agent = False
    issue: IssueNumber | None = None

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        raise NotImplementedError

    def play(self, stage: Stage) -> None:
        engines = stage.engines(self.issue)
        if self.issue and not engines:
            stage.narrate(f"No engine is at work on issue {self.issue}, so a step does nothing.")
        for engine in engines:
            self.direct(stage, engine)


class Finish(Direction):
    """The engine prints its summary and exits. A completed one opens a pull request with this `ci`;
    any other gives the `detail`, followed by the agent's token if it `quotes_token`."""

    status: Literal["completed", "blocked", "clarifying", "failed"] = "completed"
    detail: str = ""
    quotes_token: bool = False
    ci: CiState = "success"

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        issue, pull, also = engine.subject, None, ""
        if self.status == "completed":
            pull, also = engine.open_pull(), f"; CI is {STATES[self.ci].account}"
            stage.pulls[issue].append(pull)
            stage.world.trace.record(marks.PullOpened(pull=pull.number, pid=engine.pid))
            stage.set_ci(issue, self.ci, only=[pull])
            if filed := pull.repository.issues.get(issue):
                filed.state = "closed"
        token = f" {stage.world.github.token}" if self.quotes_token else ""
        detail = "" if pull else f"{self.detail}{token}".strip()
        stage.narrate(f"The engine ends {self.status} on issue {issue}{also}.")
        printed = marks.SummaryPrinted(pid=engine.pid, status=self.status, exits=True)
        stage.world.trace.record(printed)
        engine.finish(self.status, detail, pull=pull)


class Wedge(Direction):
    """The engine prints its summary and never exits."""

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.wedged.add(engine.pid)
        stage.narrate(f"The engine of issue {engine.subject} prints its summary and never exits.")
        printed = marks.SummaryPrinted(pid=engine.pid, status="completed", exits=False)
        stage.world.trace.record(printed)
        engine.wedge()


class Kill(Direction):
    """SIGKILL the job's whole group from outside."""

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.narrate(f"The job of issue {engine.subject} is killed from outside.")
        engine.kill_group()
