"""The verbs of a scenario. Each is one model, which acts through the world's own methods."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import REPO, Job, Run, Talon, need
from talon_simulator.agent import Result
from talon_simulator.clock import DAY, HOUR, MINUTE
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
_LONGEST_S = 400 * DAY


def _seconds(text: Any) -> float:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhd])\s*", str(text).lower())
    if not found:
        raise ValueError(f'{text!r} is no duration; write it like "90s", "15m", "2h" or "1d"')
    if (seconds := float(found[1]) * _UNITS[found[2]]) > _LONGEST_S:
        raise ValueError(f"{text!r} is past the limit of 400 days")
    return seconds


Duration = Annotated[float, BeforeValidator(_seconds)]
IssueNumber = Annotated[int, Field(ge=1)]


@dataclass
class Stage:
    """What the steps of one replay share."""

    talon: Talon
    narrate: Callable[[str], None]
    failures: list[TargetFault] = field(default_factory=list)
    jobs: dict[int, Job] = field(default_factory=dict)
    run: Run | None = None
    dispatch: Result | None = None

    def engines(self, issue: int | None) -> list[EngineRun]:
        runs = self.talon.world.engine.runs
        return [run for run in runs if run.alive and issue in (None, run.subject)]

    def job(self, issue: int) -> Job:
        if issue not in self.jobs:
            raise BadInput(f"no earlier step claims issue {issue} or runs the pipeline for it")
        return self.jobs[issue]


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    needs_agent: ClassVar[bool] = True

    def play(self, stage: Stage) -> None:
        raise NotImplementedError

    def perform(self, stage: Stage) -> None:
        if self.needs_agent and not stage.talon.agent.running:
            raise BadInput(f'{type(self).__name__} needs a running agent; add {{ do = "boot" }}')
        self.play(stage)


class Boot(Step):
    """Start the agent, or restart it."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        stage.talon.boot()
        stage.narrate("The agent boots.")


class Crash(Step):
    """Kill the agent with SIGKILL."""

    def play(self, stage: Stage) -> None:
        stage.talon.agent.crash()
        stage.narrate("The agent is killed.")


class OptIn(Step):
    """Set `pipeline_mode` and restart, if the feature's configuration has that key."""

    mode: Literal["autonomous", "consent"] = "autonomous"

    def play(self, stage: Stage) -> None:
        if stage.talon.offers("pipeline_mode"):
            stage.talon.boot(self.mode)
            stage.narrate(f"The operator sets pipeline_mode = {self.mode} and restarts the agent.")
        else:
            stage.narrate("The feature's configuration has no pipeline_mode; there is none to set.")


class Advance(Step):
    """Let time pass. With a `stride`, timers fire late and together."""

    needs_agent = False
    by: Duration
    stride: Duration = 0

    def play(self, stage: Stage) -> None:
        stage.talon.world.advance(self.by, stride=self.stride or self.by // 100)


class OpenIssue(Step):
    """Open an issue labelled `agent-ready`, unless one is still open."""

    needs_agent = False
    title: str = "Mend the kite"

    def play(self, stage: Stage) -> None:
        repository = stage.talon.world.github.repository(REPO)
        if all(issue.state != "open" for issue in repository.issues.values()):
            repository.open_issue(self.title, labels=["agent-ready"])


class Claim(Step):
    """Call `talon_claim`."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        stage.jobs[self.issue] = stage.talon.claim(self.issue)
        stage.narrate(f"Issue {self.issue} is claimed, and the engine starts.")


class RunPipeline(Step):
    """Start `fleet_coding_pipeline` for an issue."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        stage.run = stage.talon.run(issue=self.issue)
        stage.jobs[self.issue] = stage.run.job()
        stage.narrate(f"The pipeline starts the engine on issue {self.issue}.")


class Dispatch(Step):
    """Make the host's daily `signal_dispatch` call."""

    def play(self, stage: Stage) -> None:
        before = len(stage.talon.world.engine.runs)
        stage.dispatch = result = stage.talon.tool("signal_dispatch")
        if result.data.get("dispatched"):
            stage.run = Run(stage.talon, result.data["workflow_run_id"], before)
            issue = stage.talon.await_engine(before).subject
            stage.narrate(f"The daily dispatch starts the engine on issue {issue}.")


class Finish(Step):
    """End the running engines, or that of one issue. A completed one opens a pull request."""

    needs_agent = False
    issue: IssueNumber | None = None
    status: Literal["completed", "blocked", "clarifying", "failed"] = "completed"
    detail: str = ""
    ci: Literal["success", "failure", "in_progress", "none"] = "success"

    def play(self, stage: Stage) -> None:
        for engine in stage.engines(self.issue):
            if self.status != "completed":
                engine.finish(self.status, self.detail)
                stage.narrate(f"The engine ends {self.status} on issue {engine.subject}.")
                continue
            pull = engine.open_pull()
            if self.ci != "none":
                pull.head.check("test", self.ci)
            if issue := pull.repository.issues.get(engine.subject):
                issue.state = "closed"
            engine.finish(pull=pull)


class Cancel(Step):
    """Call `talon_cancel`."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        result = stage.job(self.issue).cancel()
        stage.narrate(f"Cancelling the job of issue {self.issue} gives {result.status}.")


class Repeat(Step):
    """Play the inner steps several times."""

    needs_agent = False
    times: Annotated[int, Field(ge=1, le=1000)]
    step: list[Step]

    def play(self, stage: Stage) -> None:
        for _ in range(self.times):
            for step in self.step:
                step.perform(stage)


class Expectation(Step):
    """States the right behaviour. If it does not hold, the incident shows; the replay goes on."""

    def compare(self, stage: Stage) -> tuple[str, str | None]:
        """What is expected, and what was observed instead, if anything."""
        raise NotImplementedError

    def play(self, stage: Stage) -> None:
        expected, instead = self.compare(stage)
        if instead is not None:
            stage.failures.append(TargetFault(expected, instead))
            stage.narrate(f"WRONG: expected {expected}; observed {instead}")


class ExpectJob(Expectation):
    """`talon_status` gives the job this status."""

    issue: IssueNumber
    status: str

    def compare(self, stage: Stage) -> tuple[str, str | None]:
        status = stage.job(self.issue).status
        expected = f"the job of issue {self.issue} to be {self.status}"
        return expected, None if status == self.status else status


class ExpectWake(Expectation):
    """The job's wake arrives with this disposition."""

    issue: IssueNumber
    disposition: Literal["completed", "blocked", "clarifying", "failed", "unknown"]

    def compare(self, stage: Stage) -> tuple[str, str | None]:
        found = stage.job(self.issue).disposition()
        return f"a wake that says {self.disposition}", None if found == self.disposition else found


class ExpectRun(Expectation):
    """The latest pipeline run has this status, and a reason that holds this text."""

    status: str
    reason: str = ""

    def compare(self, stage: Stage) -> tuple[str, str | None]:
        outcome = stage.run.outcome if stage.run else "no run"
        holds = outcome.startswith(self.status) and self.reason in outcome
        return f"the run to be {self.status} {self.reason}".strip(), None if holds else outcome


class ExpectDispatched(Expectation):
    """The latest daily dispatch started a run."""

    def compare(self, stage: Stage) -> tuple[str, str | None]:
        if stage.dispatch is None:
            raise BadInput('no earlier step is { do = "dispatch" }')
        result = stage.dispatch
        started = need(result.data, "dispatched", "the result of signal_dispatch")
        return "a dispatch", None if started else result.error or result.confirmation


VERBS: dict[str, dict[str, type[Step]]] = {
    "do": {
        "advance": Advance,
        "boot": Boot,
        "cancel": Cancel,
        "claim": Claim,
        "crash": Crash,
        "dispatch": Dispatch,
        "finish": Finish,
        "open-issue": OpenIssue,
        "opt-in": OptIn,
        "repeat": Repeat,
        "run": RunPipeline,
    },
    "expect": {
        "dispatched": ExpectDispatched,
        "job": ExpectJob,
        "run": ExpectRun,
        "wake": ExpectWake,
    },
}
