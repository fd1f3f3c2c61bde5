"""The operator's operations, and those of the worker behind them."""

import json
from functools import cached_property
from typing import Any

from talon_conformance.operating import API, CLAIM, WORKER_BUDGET_S, Operator, OperatorRun
from talon_conformance.suite._shared.rounds.base import Facts, Operation, Round, finish
from talon_simulator import calls


class OperatorRound(Round):
    quiet_s = WORKER_BUDGET_S
    has_worker = True

    def __init__(self, operator: Operator, *operations: Operation) -> None:
        self.operator = operator
        super().__init__(operator.world, operator.console, *operations)

    @cached_property
    def run(self) -> OperatorRun:
        return self.operator.launch(issue=self.issue)

    @cached_property
    def paused_run(self) -> OperatorRun:
        self.run.control("pause")
        self.run.reach("paused")
        return self.run

    @cached_property
    def stubborn_run(self) -> OperatorRun:
        self.run.engine().ignore_sigterm()
        return self.run

    def post(self, path: str, body: Any, key: str) -> Any:
        headers = self.operator.headers(key=f"{key}-{self.issue}")
        return self.operator.console.start_request(
            "POST", API + path, headers, json.dumps(body).encode()
        )

    def ids(self) -> list[str]:
        return self.operator.listed("?limit=100")

    def statuses(self) -> dict[str, str]:
        listed = self.ids()
        own = [OperatorRun(self.operator, key, 0) for key in listed if key not in self._earlier]
        return dict.fromkeys(listed, "") | {run.id: run.state for run in own}

    def facts(self) -> Facts:
        stopped = sum(engine.alive and engine.stopped for engine in self.engines)
        return super().facts() | {"engines stopped": stopped}

    def artifacts(self) -> Facts:
        return {"downloads": sorted(it.status for it in self.run.artifacts().values())}

    def restart(self) -> None:
        self.operator.boot()

    def clear_up(self) -> None:
        for key, status in self.statuses().items():
            if status in ("queued", "running", "paused"):
                OperatorRun(self.operator, key, 0).control("cancel")
        super().clear_up()


def _control(action: str, subject: str = "run") -> Operation:
    return Operation(
        lambda it: it.post(f"/runs/{it.run.id}/controls/{action}", {}, action), subject
    )


def _cancel_in_workflows(it: OperatorRound) -> None:
    it.host.ask(calls.Control(it.run.id, "cancel", None, f"own-{it.issue}", it.run.login.headers()))


LAUNCH = Operation(lambda it: it.post("/runs", CLAIM | {"issue": it.issue}, "launch"))
CANCEL = _control("cancel")
CANCEL_STUBBORN = _control("cancel", "stubborn_run")
CANCEL_IN_WORKFLOWS = Operation(_cancel_in_workflows, "run")
PAUSE, RESUME = _control("pause"), _control("resume")
LIFT_A_PAUSE = _control("resume", "paused_run")
ENGINE_EXITS = Operation(lambda it: finish(it.run.engine()), "run")
LEAVE_ARTIFACTS = Operation(ENGINE_EXITS.begin, "run", OperatorRound.artifacts)
