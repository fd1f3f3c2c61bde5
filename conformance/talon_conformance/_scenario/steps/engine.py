"""Steps that direct the engines at work: those of one `agent`, `repo` or `issue`, or else all."""

from typing import Annotated, ClassVar, Literal

from talon_conformance._invariants.ci import STATES
from talon_conformance._scenario.keys import (
    AgentName,
    Draw,
    ExitStatus,
    IssueNumber,
    RepoName,
    Text,
)
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps import calls, ci_states
from talon_conformance._scenario.steps.base import Step
from talon_conformance._scenario.steps.ci_states import CiState
from talon_conformance.errors import BadInput
from talon_conformance.vocabulary import REPO
from talon_simulator.engine.run import EngineRun
from talon_simulator.github.model import Pull

_LAST_WORDS = ("Event loop is closed\n", "=" * 50 + "\nPROCESSING SUMMARY\n")


class Direction(Step):
    needs_agent = False
    is_fault: ClassVar[bool] = False
    agent: AgentName | None = None
    repo: RepoName | None = None
    issue: Annotated[IssueNumber | None, Draw(1, 2, 3)] = None

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        raise NotImplementedError

    def precondition(self, stage: Stage) -> Step | None:
        if any(map(stage.is_at_work, stage.engines(self.issue, self.repo))):
            return None
        launch = calls.Claim if len(stage.engines()) % 2 else calls.RunPipeline
        return launch(repo=self.repo or REPO, issue=self.issue or 1)

    def play(self, stage: Stage) -> None:
        if self.repo not in (None, *stage.repos):
            raise BadInput("it names a repository that no earlier step has added")
        engines = list(filter(stage.is_at_work, stage.engines(self.issue, self.repo)))
        if self.agent:
            own = {it.start.pid for it in stage.checker.facts.live_engines_of(self.agent)}
            engines = [engine for engine in engines if engine.pid in own]
        if not engines:
            where = f" on issue {self.issue}" if self.issue else ""
            was_made = bool(stage.engines(self.issue))
            stage.skip(f"no engine is at work{where}", was_made=was_made, is_fault=self.is_fault)
        for engine in engines:
            self.direct(stage, engine)


def _open_pull(stage: Stage, engine: EngineRun, ci: CiState) -> Pull:
    ci_states.arrange(pull := engine.open_pull(), ci)
    if ci not in (*ci_states.GREEN, *ci_states.RED):
        stage.undecided_ci.add((stage.repo_of(engine), engine.subject))
    return pull


class Finish(Direction, verb="finish", weight=2):
    """The engine prints its summary, `then_prints` any more, and exits with `code`. A completed one
    opens a pull request with this `ci`; any other gives the `detail`, followed by the agent's token
    if it `quotes_token`."""

    status: Annotated[
        Literal["completed", "blocked", "clarifying", "failed"],
        Draw(*["completed"] * 9, "blocked", "clarifying", "failed"),
    ] = "completed"
    detail: Annotated[str, Draw("Why?")] = ""
    quotes_token: Annotated[bool, Draw()] = False
    ci: Annotated[CiState, Draw()] = "success"
    then_prints: Annotated[str, Draw(*[""] * 14, *_LAST_WORDS)] = ""
    code: Annotated[ExitStatus, Draw(*[0] * 14, 1, 137)] = 0

    def idle_keys(self) -> dict[str, str]:
        if self.status == "completed":
            return dict.fromkeys(("detail", "quotes_token"), "a completed run gives no detail")
        return {"ci": "only a completed run opens a pull request"}

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        pull, also = None, ""
        if self.status == "completed" and engine.options.repo:
            pull, also = (
                _open_pull(stage, engine, self.ci),
                f"; CI is {STATES[self.ci].description}",
            )
            if filed := pull.repository.issues.get(engine.subject):
                filed.state = "closed"
        token = f" {stage.world.github.token}" if self.quotes_token else ""
        detail = "" if self.status == "completed" else f"{self.detail}{token}".strip()
        stage.narrate(f"The engine ends {self.status} on {stage.about_engine(engine)}{also}.")
        if self.then_prints:
            stage.narrate(f"After its summary it prints {self.then_prints[:200]!r}.")
        engine.finish(self.status, detail, pull=pull, code=self.code, then=self.then_prints)


class Print(Direction, verb="print", weight=1):
    """The engine prints this `text` as it is. `{pull}` stands for the address of the latest pull
    request of its issue."""

    followed_by = ("exit",)
    text: Annotated[Text, Draw(*_LAST_WORDS)]
    stderr: bool = False

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        pulls = stage.pulls(stage.repo_of(engine), engine.subject)
        stage.narrate(f"The engine of {stage.about_engine(engine)} prints {self.text[:200]!r}.")
        engine.print(
            self.text.replace("{pull}", pulls[-1].url if pulls else ""), stderr=self.stderr
        )


class Exit(Direction, verb="exit"):
    """The engine exits with `code`, and prints nothing more."""

    code: Annotated[ExitStatus, Draw(0, 1)] = 0

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.narrate(f"The engine of {stage.about_engine(engine)} exits with {self.code}.")
        engine.exit(self.code)


class OpenPull(Direction, verb="open-pull"):
    """The engine opens a pull request with this `ci`, and goes on."""

    ci: Annotated[CiState, Draw()] = "success"

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        if engine.options.repo:
            pull = _open_pull(stage, engine, self.ci)
            stage.narrate(
                f"The engine opens pull request {pull.number} for {stage.about_engine(engine)}."
            )


class Wedge(Direction, verb="wedge", weight=1):
    """The engine prints its summary and never exits."""

    is_fault = True

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        about = stage.about_engine(engine)
        stage.narrate(f"The engine of {about} prints its summary and never exits.")
        engine.wedge()


class Kill(Direction, verb="kill", weight=1):
    """SIGKILL the job's whole group from outside, or `only_leader` of that group."""

    is_fault = True
    only_leader: bool = False

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        what = "wrapper" if self.only_leader else "job"
        stage.narrate(f"The {what} of {stage.about_engine(engine)} is killed from outside.")
        (engine.kill_wrapper if self.only_leader else engine.kill_group)()
