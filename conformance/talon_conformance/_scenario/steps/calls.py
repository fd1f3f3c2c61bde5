"""Steps that call a tool of the agent."""

from typing import Annotated, Any, Literal

from pydantic import Field

from talon_conformance._invariants import marks
from talon_conformance._scenario.stage import IssueNumber, Stage, Step
from talon_conformance.vocabulary import REPO, Run
from talon_simulator.agent import Result
from talon_simulator.hosted import CALL_BUDGET_S


class Breakable(Step):
    fault: Literal["crash", "disk_full"] | None = None
    at: Annotated[int, Field(ge=1)] = 1

    def call(self, stage: Stage, tool: str, **arguments: Any) -> Result:
        """With a `fault`, that hits the call's `at`-th effect. A dead agent is restarted."""
        agent = stage.talon.agent
        if not self.fault:
            return agent.tool(tool, **arguments)
        with agent.armed(self.fault, at=self.at) as fired:
            call = agent.start_tool(tool, **arguments)
            stage.world.advance(CALL_BUDGET_S, until=lambda: call.reply or not agent.running)
        if agent.running:
            if fired():
                stage.narrate(f"The disk is full for write {self.at} of {tool}.")
            else:
                stage.narrate(f"The fault never fires: {tool} has no point {self.at}.")
        else:
            stage.talon.boot()
            stage.narrate(f"The agent dies at effect {self.at} of {tool}, and is restarted.")
            if not call.reply:
                return Result("no answer", error="the agent died")
        return agent.result(call)


class Claim(Breakable):
    """Call `talon_claim`."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        result = self.call(stage, "talon_claim", repo=REPO, issue=self.issue)
        engine = stage.engine_after(before)
        if result.status != "ok":
            stage.refusals[self.issue] = result.error
            stage.narrate(f"Claiming issue {self.issue} fails: {result.error}")
        elif engine:
            stage.add_job(str(result.data.get("job_id")), engine)
            stage.narrate(f"Issue {self.issue} is claimed, and the engine starts.")
        else:
            stage.narrate(f"Issue {self.issue} is claimed, and no engine starts.")


class Cancel(Breakable):
    """Call `talon_cancel` on the issue's latest job."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        if job := stage.jobs.get(self.issue):
            result = self.call(stage, "talon_cancel", job_id=job.id)
            stage.narrate(f"Cancelling the job of issue {self.issue} gives {result.status}.")
            if result.status == "partial":
                stage.partly_cancelled.append(job)
        else:
            stage.narrate(f"Issue {self.issue} has no job to cancel, so a step does nothing.")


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
    stage.runs.append(run)
    engine = stage.engine_after(run.launches_before)
    if issue := engine.subject if engine else issue:
        pid = engine.pid if engine else None
        stage.world.trace.record(marks.RunStarted(run_id=run.id, issue=issue, pid=pid))
    if engine is None:
        stage.narrate(f"{who} starts no engine; its run is {run.outcome}")
        return
    if job_id := run.state["params"].get("job_id"):
        stage.add_job(str(job_id), engine)
    stage.narrate(f"{who} starts the engine on issue {issue}.")


class RunPipeline(Step):
    """Start `fleet_coding_pipeline` for an issue."""

    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        result = stage.talon.try_run(issue=self.issue)
        if run_id := result.data.get("run_id"):
            _follow(stage, Run(stage.talon, run_id, before), self.issue, "The pipeline")
        else:
            stage.refusals[self.issue] = result.error
            stage.narrate(f"The pipeline does not start: {result.error}")


class Dispatch(Step):
    """Make the host's daily `signal_dispatch` call."""

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        stage.dispatch = result = stage.talon.tool("signal_dispatch")
        if result.data.get("dispatched"):
            run = Run(stage.talon, result.data["workflow_run_id"], before)
            _follow(stage, run, None, "The daily dispatch")
        else:
            stage.narrate("The daily dispatch starts nothing.")
