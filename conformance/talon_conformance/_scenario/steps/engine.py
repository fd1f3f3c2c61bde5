"""Steps that direct the engines at work: those of one `agent`, `repo` or `issue`, or else all."""

from typing import ClassVar, Literal

from talon_conformance._invariants import marks
from talon_conformance._invariants.ci import STATES, CiState
from talon_conformance._scenario.keys import AgentName, ExitStatus, IssueNumber, RepoName, Text
from talon_conformance._scenario.stage import Stage, Step
from talon_conformance.errors import BadInput
from talon_simulator.engine.run import EngineRun
from talon_simulator.engine.summary import Outcome, summary


class Direction(Step):
    needs_agent = False
    is_fault: ClassVar[bool] = False
    agent: AgentName | None = None
    repo: RepoName | None = None
    issue: IssueNumber | None = None

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        raise NotImplementedError

    def play(self, stage: Stage) -> None:
        if self.repo not in (None, *stage.repos):
            raise BadInput("it names a repository that no earlier step has added")
        engines = stage.engines(self.issue, self.repo)
        if self.agent:
            own = {it.pid for it in stage.world.trace.of(marks.JobStarted, agent=self.agent)}
            engines = [engine for engine in engines if engine.pid in own]
        if not engines:
            where = f" on issue {self.issue}" if self.issue else ""
            was_made = stage.has_had_engine(self.issue)
            stage.skip(f"no engine is at work{where}", was_made=was_made, is_fault=self.is_fault)
        for engine in engines:
            self.direct(stage, engine)


def about(stage: Stage, engine: EngineRun) -> str:
    return stage.about(engine.subject, stage.repo_of(engine))


def _mark_output(stage: Stage, engine: EngineRun, status: str, *, exits: bool) -> None:
    stage.world.trace.record(marks.SummaryPrinted(pid=engine.pid, status=status, exits=exits))


class Finish(Direction):
    """The engine prints its summary, `then_prints` any more, and exits with `code`. A completed one
    opens a pull request with this `ci`; any other gives the `detail`, followed by the agent's token
    if it `quotes_token`."""

    status: Literal["completed", "blocked", "clarifying", "failed"] = "completed"
    detail: str = ""
    quotes_token: bool = False
    ci: CiState = "success"
    then_prints: str = ""
    code: ExitStatus = 0

    def idle_keys(self) -> dict[str, str]:
        if self.status == "completed":
            return dict.fromkeys(("detail", "quotes_token"), "a completed run gives no detail")
        return {"ci": "only a completed run opens a pull request"}

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        pull, also = None, ""
        if self.status == "completed" and engine.options.repo:
            pull, also = stage.open_pull(engine, self.ci), f"; CI is {STATES[self.ci].account}"
            if filed := pull.repository.issues.get(engine.subject):
                filed.state = "closed"
        token = f" {stage.world.github.token}" if self.quotes_token else ""
        detail = "" if self.status == "completed" else f"{self.detail}{token}".strip()
        stage.narrate(f"The engine ends {self.status} on {about(stage, engine)}{also}.")
        _mark_output(stage, engine, self.status, exits=True)
        if self.then_prints:
            outcome = Outcome(engine.subject, self.status, detail, pull.url if pull else "")
            stage.narrate(f"After its summary it prints {self.then_prints[:200]!r}.")
            engine.print(summary(outcome) + self.then_prints)
            if engine.alive:
                engine.exit(self.code)
        else:
            engine.finish(self.status, detail, pull=pull, code=self.code)


class Print(Direction):
    """The engine prints this `text` as it is. `{pull}` stands for the address of the latest pull
    request of its issue."""

    text: Text
    stderr: bool = False

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        pulls = stage.pulls[stage.repo_of(engine), engine.subject]
        stage.narrate(f"The engine of {about(stage, engine)} prints {self.text[:200]!r}.")
        _mark_output(stage, engine, marks.RAW, exits=False)
        engine.print(
            self.text.replace("{pull}", pulls[-1].url if pulls else ""), stderr=self.stderr
        )


class Exit(Direction):
    """The engine exits with `code`, and prints nothing more."""

    code: ExitStatus = 0

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.narrate(f"The engine of {about(stage, engine)} exits with {self.code}.")
        engine.exit(self.code)


class OpenPull(Direction):
    """The engine opens a pull request with this `ci`, and goes on."""

    ci: CiState = "success"

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        if engine.options.repo:
            pull = stage.open_pull(engine, self.ci)
            stage.narrate(
                f"The engine opens pull request {pull.number} for {about(stage, engine)}."
            )


class Wedge(Direction):
    """The engine prints its summary and never exits."""

    is_fault = True

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.wedged.add(engine.pid)
        stage.narrate(f"The engine of {about(stage, engine)} prints its summary and never exits.")
        _mark_output(stage, engine, "completed", exits=False)
        engine.wedge()


class Kill(Direction):
    """SIGKILL the job's whole group from outside."""

    is_fault = True

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        stage.narrate(f"The job of {about(stage, engine)} is killed from outside.")
        engine.kill_group()
