from collections.abc import Callable
from typing import Any

from talon_conformance.errors import TargetLacks
from talon_conformance.operating import CLAIM, Operator, OperatorRun
from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.vocabulary import Row
from talon_simulator.console import Response

SAIL = {"repository_id": "sail", "boundary_id": "yard", "target_id": "shed"}
MARKER = "The kite is in the tree."
ENDINGS: dict[str, Callable[[OperatorRun], object]] = {
    "succeeded": lambda run: run.engine().finish(),
    "failed": lambda run: run.engine().exit(1),
    "cancelled": lambda run: run.control("cancel"),
}


def assert_refused(operator: Operator, send: Callable[[], Response], *statuses: int) -> None:
    before = (operator.files(), operator.listed())
    with launching_nothing(operator.world):
        assert send().status in statuses, "the request is refused with a fitting HTTP status"
    assert (operator.files(), operator.listed()) == before, (
        "the refused request changes neither the state files nor the listed runs"
    )


def finished_run(operator: Operator, **changes: Any) -> OperatorRun:
    run = operator.launch(**changes)
    run.engine().print(f"{MARKER}\n")
    run.engine().finish()
    run.reach("succeeded", "failed")
    return run


def ended(
    operator: Operator, state: str = "succeeded", output: str = "", **changes: Any
) -> OperatorRun:
    run = operator.launch(**changes)
    run.engine().print(output)
    ENDINGS[state](run)
    run.reach(state)
    return run


def queued_behind_a_run(
    operator: Operator, body: Row = CLAIM, **changes: Any
) -> tuple[OperatorRun, OperatorRun]:
    first, second = operator.launch(issue=100), operator.accept(body, **changes)
    operator.world.advance(10)
    if second.state != "queued":
        raise TargetLacks("the feature queues no run")
    return first, second
