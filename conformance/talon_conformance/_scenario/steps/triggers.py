"""Steps of the extension `triggers`. Each acts on the latest trigger of its `name`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from talon_conformance._scenario.keys import Draw, Duration, ExitStatus, seconds_of
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, Step
from talon_conformance._scenario.steps.breakable import Breakable
from talon_conformance._scenario.steps.expectations import Expectation
from talon_conformance._triggering import (
    AT_ONCE_S,
    EXTENSION,
    FIRE,
    STUBBORN,
    Directed,
    Script,
    ScriptOrdered,
)
from talon_simulator import calls
from talon_simulator.errors import NotApplicable


class OfTriggers(OfAgent):
    extension = "triggers"


class OfTrigger(OfTriggers):
    name: Annotated[str, Field(pattern=r"^[\w-]{1,40}$"), Draw("answer", "merge", "tag")] = "watch"

    def precondition(self, stage: Stage) -> Step | None:
        trigger = stage.actors[self.agent].named_triggers.get(self.name)
        if isinstance(self, Create) or (trigger and trigger.script.alive):
            return None
        return Create(agent=self.agent, name=self.name, persistent=True)


def _living(stage: Stage, name: str) -> Directed | None:
    trigger = stage.actor.named_triggers.get(name)
    if trigger and trigger.script.alive:
        return trigger
    _skip(stage, name, f"no script of a trigger {name} is running")
    return None


def _skip(stage: Stage, name: str, why: str) -> None:
    stage.skip(why, was_made=name in stage.actor.named_triggers or name in stage.actor.refusals)


def _allow_triggers(stage: Stage) -> None:
    """A story about triggers says nothing of a target that has none."""
    stage.actor.triggers.allow()
    if not EXTENSION.is_among(stage.talon.agent.ask(calls.Contributions())["tools"]):
        raise NotApplicable(EXTENSION.why_not_applicable)


class Create(OfTrigger, Breakable, verb="trigger", weight=4):
    """Allow triggers, and create one whose bash script does only what later steps tell it."""

    timeout: Annotated[Duration | None, Draw(None, "3m", "2h")] = None
    persistent: Annotated[bool, Draw()] = False

    def play(self, stage: Stage) -> None:
        _allow_triggers(stage)
        script = Script(stage.world)
        arguments: dict[str, Any] = {"name": self.name, "persistent": self.persistent}
        if self.timeout:
            arguments["timeout_seconds"] = int(seconds_of(self.timeout))
        tool = "talon_trigger_create"
        result = self.call(stage, tool, language="bash", script=script.text, **arguments)
        if result.status == "ok":
            stage.world.advance(AT_ONCE_S, until=lambda: script.starts)
            trigger = Directed(stage.actor.triggers, str(result.data.get("trigger_id")), script)
            stage.actor.named_triggers[self.name] = trigger
            stage.narrate(f"The trigger {self.name} is created.")
        else:
            stage.actor.refusals[self.name] = result.error
            stage.narrate(f"Creating the trigger {self.name} fails: {result.error}")


class OfTheScript(OfTrigger, Breakable):
    """The script can act while its agent is down."""

    needs_agent = False

    def act(self, stage: Stage, action: Callable[[], None]) -> None:
        """A `fault` hits what the agent does about the action in the next seconds."""
        if self.fault and stage.talon.agent.running:
            self.under_fault(stage, "the agent's reaction", action, AT_ONCE_S)
        else:
            action()


class Fire(OfTheScript, verb="trigger-fires", weight=10):
    """Have the script print firing `lines`. A `fault` hits the agent as it reacts."""

    followed_by = (
        "",
        "advance",
        "trigger-fires",
        "crash trigger-fires boot",
        "crash trigger-fires trigger-exits boot",
    )
    lines: Annotated[int, Field(ge=1, le=100_000), Draw(1, 3, 500)] = 1

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            stage.narrate(f"The trigger {self.name} prints {self.lines} firing line(s).")
            last = self.lines + sum(
                it.firing_lines or 0 for it in stage.world.trace.of(ScriptOrdered)
            )
            order = f"printf '{FIRE}line-%d\\n' {{{last - self.lines + 1}..{last}}}"
            self.act(stage, lambda: trigger.script.run(order, self.lines))


class Exit(OfTheScript, verb="trigger-exits", weight=4):
    """Have the script exit with `code`. A `fault` hits the agent as it reacts."""

    followed_by = ("trigger-list", "advance trigger-list")
    code: Annotated[ExitStatus, Draw(0, 3)] = 0

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            stage.narrate(f"The script of the trigger {self.name} exits {self.code}.")
            self.act(stage, lambda: trigger.script.run(f"exit {self.code}", firing_lines=0))


class Resist(OfTrigger, verb="trigger-resists", weight=4):
    """Have the script ignore every signal that it can, and start a child that does so too."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            trigger.script.run(f"{STUBBORN}; sleep infinity &", firing_lines=0)
            stage.narrate(f"The trigger {self.name} and a child of it ignore every signal.")


class Cancel(OfTrigger, Breakable, verb="trigger-cancel", weight=4):
    """Call `talon_trigger_cancel`; with `delete`, call `talon_trigger_delete`."""

    followed_by = ("trigger-list",)
    delete: Annotated[bool, Draw()] = False

    def play(self, stage: Stage) -> None:
        tool = "talon_trigger_delete" if self.delete else "talon_trigger_cancel"
        if trigger := stage.actor.named_triggers.get(self.name):
            result = self.call(stage, tool, trigger_id=trigger.id)
            stage.narrate(f"{tool} of {self.name} gives {result.status}.")
        else:
            _skip(stage, self.name, f"there is no trigger {self.name}")


class List(OfTriggers, verb="trigger-list", weight=1):
    """Call `talon_trigger_list`, and look for each trigger's processes."""

    def play(self, stage: Stage) -> None:
        _allow_triggers(stage)
        stage.narrate(f"talon_trigger_list gives {stage.actor.triggers.call('list').status}.")


class FailWakes(OfTriggers, verb="fail-wakes", weight=4):
    """Make the next turns that a wake starts fail, so many `times`, or until a restart."""

    followed_by = ("trigger-fires", "trigger-fires advance")
    times: Annotated[int, Field(ge=1, le=1000), Draw(1, 4, 100)] = 1

    def play(self, stage: Stage) -> None:
        stage.talon.agent.ask(calls.FailWakes(self.times))
        stage.narrate(f"The model is unreachable for {self.times} turn(s).")


class ExpectTrigger(Expectation, OfTrigger, verb="trigger"):
    """`talon_trigger_list` gives the latest trigger of this `name` this status."""

    status: Literal["running", "fired", "errored", "timed_out", "cancelled", "terminated"]

    def expected(self) -> str:
        return f"the trigger {self.name} to be {self.status}"

    def instead(self, stage: Stage) -> str | None:
        if not (trigger := stage.actor.named_triggers.get(self.name)):
            return f"no trigger: {stage.actor.refusals.get(self.name, 'no step has made it')}"
        status = trigger.status
        return None if status == self.status else status
