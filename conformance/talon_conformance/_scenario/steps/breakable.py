"""The faults that can hit a call of a tool, at any of its points."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from talon_conformance._scenario.keys import Draw
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import VERBS, OfAgent
from talon_simulator.agent import Result
from talon_simulator.events import FaultFired
from talon_simulator.hosted import CALL_BUDGET_S

_Fault = Literal["crash", "disk_full", "hold", "no_descriptors", "power_cut"]
_Meanwhile = Literal["give-up", "claim", "cancel", "status", "pause", "resume", "finish", "stop"]
_FAULTS_DRAWN = (*[None] * 6, "crash", "disk_full", "hold", "hold", "no_descriptors", "power_cut")


class Breakable(OfAgent):
    fault: Annotated[_Fault | None, Draw(*_FAULTS_DRAWN)] = None
    at: Annotated[int, Field(ge=1), Draw(*range(1, 17), *range(1, 5))] = 1
    meanwhile: Annotated[_Meanwhile, Draw()] = "give-up"

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.fault else {"at": "there is no `fault`"}
        return idle if self.fault == "hold" else idle | {"meanwhile": "the `fault` is not `hold`"}

    def call(self, stage: Stage, tool: str, /, **arguments: Any) -> Result:
        agent = stage.talon.agent
        if not self.fault:
            return stage.tool(tool, **arguments)
        call = self.under_fault(stage, tool, lambda: agent.start_tool(tool, **arguments))
        if not call.reply or "given_up" in call.reply:
            return stage.heard(tool, Result("no answer", error="the call was cut short"))
        return stage.heard(tool, agent.result(call))

    def under_fault(
        self, stage: Stage, what: str, begin: Callable[[], Any], within: float = CALL_BUDGET_S
    ) -> Any:
        """`begin` gives an open call, or None. An agent that has died is restarted."""
        agent, world = stage.talon.agent, stage.world
        assert self.fault

        def is_over() -> object:
            return (call and call.reply) or not agent.running

        with agent.armed(self.fault, at=self.at) as fired:
            call = begin()
            world.advance(within, until=lambda: is_over() or (self.fault == "hold" and fired()))
            if self.fault == "hold" and fired():
                stage.narrate(f"Held {world.trace.of(FaultFired)[-1].detail}: {what}.")
                self._overtake(stage, call)
                world.advance(within, until=is_over)
            elif self.fault == "power_cut":
                _cut_power(stage)
        self._tell(stage, what, has_fired=fired())
        if not agent.running:
            stage.boot()
        return call

    def _overtake(self, stage: Stage, call: Any) -> None:
        stage.has_diverged = True  # the target decides which of the two takes effect first
        if self.meanwhile != "give-up":
            kind, latest = VERBS["do"][self.meanwhile], stage.engines()[-1:]
            issue = getattr(self, "issue", None) or max([1, *(it.subject for it in latest)])
            subject = {"agent": self.agent, "repo": stage.repo, "issue": issue}
            keys = subject.keys() & kind.model_fields.keys()
            kind.model_validate({key: subject[key] for key in keys}).play(stage)
        elif call:
            stage.talon.agent.give_up(call)
            stage.narrate("The host gives up on the call.")

    def _tell(self, stage: Stage, what: str, *, has_fired: bool) -> None:
        if self.fault == "power_cut":
            when = f"at effect {self.at} of" if has_fired else "just after"
            stage.narrate(f"The power fails {when} {what}, and the machine is restarted.")
        elif not has_fired:
            stage.miss(f"The fault never fires: {what} has no point {self.at}.")
        elif self.fault == "crash":
            stage.narrate(f"{stage.who} dies at effect {self.at} of {what}, and is restarted.")
        elif self.fault == "disk_full":
            stage.narrate(f"The disk is full for write {self.at} of {what}.")
        elif self.fault == "no_descriptors":
            stage.narrate(f"File descriptors run out at point {self.at} of {what}.")


def _cut_power(stage: Stage) -> None:
    """The other hosts that were running start again with the machine."""
    own, has_console = stage.actor, stage.world.console.running
    others = [it for it in stage.actors.values() if it is not own and it.talon.agent.running]
    stage.world.cut_power()
    for stage.actor in others:
        stage.boot()
    stage.actor = own
    if has_console and stage.operator:
        stage.operator.boot()
