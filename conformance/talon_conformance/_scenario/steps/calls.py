"""Steps that call a tool of the agent."""

from pydantic import Field, JsonValue

from talon_conformance._scenario.keys import IssueNumber, Text
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, OfRepo, Step
from talon_conformance._scenario.steps.breakable import Breakable
from talon_conformance.vocabulary import PIPELINE, Run
from talon_simulator.agent import Result


class Claim(Breakable, OfRepo, verb="claim", weight=2):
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
            stage.narrate(f"{stage.who} claims {about}, and the engine starts.")
        else:
            stage.narrate(f"{stage.who} claims {about}, and no engine starts.")


class Batch(Breakable, verb="batch"):
    """Call `talon_batch` with one story. Later steps know its job as that of issue 1."""

    asks_for_an_engine = True

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        result = self.call(stage, "talon_batch", repo=stage.repo, prd=stage.talon.prd())
        _await_new_job(stage, result, before)
        stage.narrate(f"Launching a batch gives {result.status}.")


class CallTool(OfAgent, verb="tool"):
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
        _await_new_job(stage, result, before)
        stage.narrate(f"{self.name} gives {result.status}.")


def _await_new_job(stage: Stage, result: Result, launches_before: int) -> None:
    job = stage.checker.facts.jobs.get(str(result.data.get("job_id")))
    if job and job.engines_before >= launches_before:
        stage.engine_after(launches_before)


class Cancel(Breakable, OfRepo, verb="cancel", weight=2):
    """Call `talon_cancel` on the issue's latest job."""

    issue: IssueNumber

    def precondition(self, stage: Stage) -> Step | None:
        claim = Claim(agent=self.agent, repo=self.repo, issue=self.issue)
        return None if stage.engines(self.issue, self.repo) else claim

    def play(self, stage: Stage) -> None:
        about = stage.about(self.issue)
        if job := stage.find_job(self.issue):
            result = self.call(stage, "talon_cancel", job_id=job.id)
            stage.narrate(f"Cancelling the job of {about} gives {result.status}.")
        else:
            why = f"there is no job to cancel for {about}"
            stage.skip(why, was_made=bool(stage.engines(self.issue)), is_fault=bool(self.fault))


class Status(Breakable, verb="status", weight=1):
    """Call `talon_status`, which is what most invariants read."""

    def play(self, stage: Stage) -> None:
        stage.narrate(f"talon_status gives {self.call(stage, 'talon_status').status}.")


class Pause(Breakable, verb="pause", weight=1):
    """Call `talon_pause`."""

    followed_by = ("resume", "* resume", "* * resume", "claim resume", "run * * resume")

    def play(self, stage: Stage) -> None:
        stage.narrate(f"Pausing gives {self.call(stage, 'talon_pause').status}.")


class Resume(Breakable, verb="resume"):
    """Call `talon_resume`."""

    def play(self, stage: Stage) -> None:
        stage.narrate(f"Resuming gives {self.call(stage, 'talon_resume').status}.")


def _follow(stage: Stage, run: Run, who: str) -> None:
    stage.actor.runs.append(run)
    if engine := stage.engine_after(run.launches_before):
        stage.narrate(f"{who} starts the engine on {stage.about_engine(engine)}.")
    else:
        stage.narrate(f"{who} starts no engine; its run is {run.outcome}")


class RunPipeline(OfAgent, OfRepo, verb="run", weight=6):
    """Start `fleet_coding_pipeline` for an issue, with any further `params`."""

    asks_for_an_engine = True
    followed_by = (
        "",
        "finish advance",
        "finish advance",
        "finish advance",
        "finish advance",
        "open-pull ci pull finish advance",
    )
    issue: IssueNumber
    params: dict[str, JsonValue] = Field(default_factory=dict)

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        params = self.params | {"repo": self.repo, "issue": self.issue}
        result = stage.tool("workflow_run", name=PIPELINE, params=params, version=0)
        stage.actor.refusals.pop((self.repo, self.issue), None)
        if run_id := result.data.get("run_id"):
            _follow(stage, Run(stage.talon, run_id, before), "The pipeline")
            return
        stage.actor.refusals[self.repo, self.issue] = result.error
        stage.narrate(f"The pipeline does not start: {result.error}")
        if not stage.talon.offers("pipeline_mode"):
            stage.obstacles.append("the feature offers no way to define the pipeline")


class Dispatch(OfAgent, verb="dispatch"):
    """Make the host's daily `signal_dispatch` call, with nobody there to approve anything."""

    asks_for_an_engine = True

    def play(self, stage: Stage) -> None:
        before = len(stage.world.engine.runs)
        stage.actor.dispatch = stage.actor.result = result = stage.talon.dispatch()
        if result.data.get("dispatched"):
            run = Run(stage.talon, result.data["workflow_run_id"], before)
            _follow(stage, run, "The daily dispatch")
        else:
            stage.narrate("The daily dispatch starts nothing.")
