"""Steps of a person at the operator API."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from talon_conformance._scenario.keys import Draw, IssueNumber
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import Step
from talon_conformance.errors import BadInput, NotStaged
from talon_conformance.operating import CLAIM, WORKER_BUDGET_S, Operator, OperatorRun
from talon_simulator.errors import TargetFault


def operator_of(stage: Stage) -> Operator:
    if stage.operator is None:
        raise BadInput('it needs the operator API; add { do = "boot-console" } before it')
    return stage.operator


class BootConsole(Step, verb="boot-console"):
    """Start or restart the host feature, with this many `workers`."""

    needs_agent = False
    workers: Annotated[int, Field(ge=1, le=8)] | None = None

    def play(self, stage: Stage) -> None:
        is_first, stage.operator = stage.operator is None, stage.operator or Operator(stage.world)
        try:
            stage.operator.boot(**({"worker_concurrency": self.workers} if self.workers else {}))
        except TargetFault as fault:
            if is_first:
                raise NotStaged(f"the host feature does not start: {fault.observed}") from None
            raise
        stage.narrate("The console starts.")


class Launch(Step, verb="launch", weight=1):
    """Launch a claim through the operator API, and give its engine time to start."""

    needs_agent = False
    asks_for_an_engine = True
    followed_by = ("", "control", "control control")
    issue: Annotated[IssueNumber, Draw(4, 5)]
    preset: Literal["standard", "thorough", "codex"] = "standard"

    def precondition(self, stage: Stage) -> Step | None:
        return None if stage.operator else BootConsole(workers=8)

    def play(self, stage: Stage) -> None:
        operator, runs = operator_of(stage), stage.world.engine.runs
        before = len(runs)
        body = CLAIM | {"issue": self.issue, "preset_id": self.preset}
        stage.response = response = operator.post("/runs", body)
        stage.narrate(f"An operator launches issue {self.issue}, and gets {response.status}.")
        if response.status == 202 and isinstance(response.json, dict):
            run_id = str(response.json.get("run_id"))
            stage.operator_runs.append(OperatorRun(operator, run_id, before))
            stage.world.advance(WORKER_BUDGET_S, until=lambda: len(runs) > before)


class Control(Step, verb="control"):
    """Send an `action` to the operator's latest run."""

    needs_agent = False
    action: Annotated[Literal["pause", "resume", "cancel"], Draw()]

    def play(self, stage: Stage) -> None:
        operator_of(stage)
        if stage.operator_runs:
            stage.response = response = stage.operator_runs[-1].control(self.action)
            stage.narrate(f"An operator sends {self.action}, and gets {response.status}.")
        else:
            stage.skip("no operator has launched a run")


class Request(Step, verb="request"):
    """GET a `path` below `/api/talon`, or POST a `body` to it. `{run}` in the path stands for the
    id of the operator's latest run."""

    needs_agent = False
    asks_for_an_engine = True
    path: Annotated[str, Field(pattern=r"^/[!-~]*$")]
    body: dict[str, JsonValue] | None = None

    def play(self, stage: Stage) -> None:
        operator, runs = operator_of(stage), stage.operator_runs
        path = self.path.replace("{run}", runs[-1].id if runs else "none")
        response = operator.get(path) if self.body is None else operator.post(path, self.body)
        stage.response = response
        stage.narrate(f"An operator requests {self.path}, and gets {response.status}.")
