"""Steps that call a tool of the agent."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from talon_conformance._invariants import marks
from talon_conformance._scenario.keys import IssueNumber, Text
from talon_conformance._scenario.stage import OfAgent, OfRepo, Stage
from talon_conformance.vocabulary import PIPELINE, Run
from talon_simulator.agent import Result
from talon_simulator.hosted import CALL_BUDGET_S


class Breakable(OfAgent):
    fault: Literal["crash", "disk_full"] | None = None
    at: Annotated[int, Field(ge=1)] = 1

    def idle_keys(self) -> dict[str, str]:
        return {} if self.fault else {"at": "there is no `fault`"}

    def call(self, stage: Stage, tool: str, /, **arguments: Any) -> Result:
        """With a `fault`, that hits the call's `at`-th effect. A dead agent is restarted."""
        agent = stage.talon.agent
        if not self.fault:
            return stage.tool(tool, **arguments)
        with agent.armed(self.fault, at=self.at) as fired:
            call = agent.start_tool(tool, **arguments)
            stage.world.advance(CALL_BUDGET_S, until=lambda: call.reply or not agent.running)
        if agent.running:
            if fired():
                stage.narrate(f"The disk is full for write {self.at} of {tool}.")
            else:
                stage.miss(f"The fault never fires: {tool} has no point {self.at}.")
        else:
            stage.boot()
            stage.narrate(f"{stage.who} dies at effect {self.at} of {tool}, and is restarted.")
            if not call.reply:
                return stage.heard(tool, Result("no answer", error="the agent died"))
        return stage.heard(tool, agent.result(call))


class Claim(Breakable, OfRepo):
    """Call `talon_claim`, with any further `arguments`."""

    asks_for_an_engine = True
    issue: IssueNumber
    arguments: dict[str, JsonValue] = Field(default_factory=dict)

    def play(self, stage: Stage) -> None:
        before, about = len(stage.world.engine.runs), stage.about(self.issue)
        arguments = self.arguments | {"repo": self.repo, "issue": self.issue}
        result = self.call(stage, "talon_claim", **arguments)
        engine = stage.engine_after(before)
        stage.actor.refusals.pop((self.repo, self.issue), None)
        if result.status != "ok":
            stage.actor.refusals[self.repo, self.issue] = result.error
            stage.narrate(f"Claiming {about} fails: {result.error}")
        elif engine:
            stage.add_job(str(result.data.get("job_id")), engine)
            stage.narrate(f"{stage.who} claims {about}, and the engine starts.")
        else:
            stage.narrate(f"{stage.who} claims {about}, and no engine starts.")


class Batch(Breakable):
    """Call `talon_batch` with one story. Later steps know its job as that of issue 1."""

    asks_for_an_engine = True

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        result = self.call(stage, "talon_batch", repo=stage.repo, prd=stage.talon.prd())
        _adopt(stage, result, before)
        stage.narrate(f"Launching a batch gives {result.status}.")


class CallTool(OfAgent):
    """Call any tool by its `name`. If it asks for approval, `approve` is the answer."""

    asks_for_an_engine = True
    name: Text
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    approve: bool | None = None

    def play(self, stage: Stage) -> None:
        agent, before = stage.talon.agent, len(stage.world.engine.runs)
        call = agent.start_tool(self.name, **self.arguments)
        # Twice: the host may ask about the tool, and then the tool about its work.
        for _ in range(2):
            if self.approve is not None and not call.reply:
                agent.decide(approve=self.approve)
        result = stage.heard(self.name, agent.result(call))
        _adopt(stage, result, before)
        stage.narrate(f"{self.name} gives {result.status}.")


def _adopt(stage: Stage, result: Result, launches_before: int) -> None:
    job_id, known = result.data.get("job_id"), stage.world.trace.of(marks.JobStarted)
    is_new = result.status == "ok" and job_id and all(it.job_id != job_id for it in known)
    if is_new and (engine := stage.engine_after(launches_before)):
        stage.add_job(str(job_id), engine)


class Cancel(Breakable, OfRepo):
    """Call `talon_cancel` on the issue's latest job."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        about = stage.about(self.issue)
        if job := stage.actor.jobs.get((self.repo, self.issue)):
            result = self.call(stage, "talon_cancel", job_id=job.id)
            stage.narrate(f"Cancelling the job of {about} gives {result.status}.")
            if result.status == "partial":
                stage.actor.partly_cancelled.append(job)
        else:
            why, was_made = (
                f"there is no job to cancel for {about}",
                stage.has_had_engine(self.issue),
            )
            stage.skip(why, was_made=was_made, is_fault=bool(self.fault))


class Status(Breakable):
    """Call `talon_status`, which is what most invariants read."""

    def play(self, stage: Stage) -> None:
        stage.narrate(f"talon_status gives {self.call(stage, 'talon_status').status}.")


class Pause(Breakable):
    """Call `talon_pause`."""

    def play(self, stage: Stage) -> None:
        stage.narrate(f"Pausing gives {self.call(stage, 'talon_pause').status}.")


class Resume(Breakable):
    """Call `talon_resume`."""

    def play(self, stage: Stage) -> None:
        stage.narrate(f"Resuming gives {self.call(stage, 'talon_resume').status}.")


def _follow(stage: Stage, run: Run, issue: int | None, who: str) -> None:
    stage.actor.runs.append(run)
    engine = stage.engine_after(run.launches_before)
    if issue := engine.subject if engine else issue:
        pid, repo = (engine.pid, stage.repo_of(engine)) if engine else (None, stage.repo)
        agent = stage.talon.agent.name
        stage.world.trace.record(
            marks.RunStarted(run_id=run.id, issue=issue, pid=pid, repo=repo, agent=agent)
        )
    if engine is None:
        stage.narrate(f"{who} starts no engine; its run is {run.outcome}")
        return
    if job_id := run.state["params"].get("job_id"):
        stage.add_job(str(job_id), engine)
    about = stage.about(engine.subject, stage.repo_of(engine))
    stage.narrate(f"{who} starts the engine on {about}.")


class RunPipeline(OfAgent, OfRepo):
    """Start `fleet_coding_pipeline` for an issue, with any further `params`."""

    asks_for_an_engine = True
    issue: IssueNumber
    params: dict[str, JsonValue] = Field(default_factory=dict)

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        params = self.params | {"repo": self.repo, "issue": self.issue}
        result = stage.tool("workflow_run", name=PIPELINE, params=params, version=0)
        stage.actor.refusals.pop((self.repo, self.issue), None)
        if run_id := result.data.get("run_id"):
            _follow(stage, Run(stage.talon, run_id, before), self.issue, "The pipeline")
            return
        stage.actor.refusals[self.repo, self.issue] = result.error
        stage.narrate(f"The pipeline does not start: {result.error}")
        if not stage.talon.offers("pipeline_mode"):
            stage.lack = stage.lack or "the feature offers no way to define the pipeline"


class Dispatch(OfAgent):
    """Make the host's daily `signal_dispatch` call, with nobody there to approve anything."""

    asks_for_an_engine = True

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        stage.actor.dispatch = stage.actor.result = result = stage.talon.dispatch()
        if result.data.get("dispatched"):
            run = Run(stage.talon, result.data["workflow_run_id"], before)
            _follow(stage, run, None, "The daily dispatch")
        else:
            stage.narrate("The daily dispatch starts nothing.")
