"""Steps of the extension `triggers`. Each acts on the latest trigger of its `name`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from talon_conformance._scenario.keys import Duration, ExitStatus, seconds_of
from talon_conformance._scenario.stage import OfAgent, Stage, Step
from talon_conformance._scenario.steps.calls import Breakable
from talon_conformance._scenario.steps.expectations import Expectation
from talon_conformance._triggering import AT_ONCE_S, STUBBORN, Directed, Script
from talon_simulator import calls

Name = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
_NAME = "watch"


def _living(stage: Stage, name: str) -> Directed | None:
    trigger = stage.actor.triggers.latest.get(name)
    if trigger and trigger.script.alive:
        return trigger
    _skip(stage, name, f"no script of a trigger {name} is running")
    return None


def _skip(stage: Stage, name: str, why: str) -> None:
    triggers = stage.actor.triggers
    stage.skip(why, was_made=name in triggers.latest or name in triggers.refusals)


class Create(Breakable):
    """Allow triggers, and create one whose bash script does only what later steps tell it."""

    name: Name = _NAME
    timeout: Duration | None = None
    persistent: bool = False

    def play(self, stage: Stage) -> None:
        stage.actor.triggers.require()
        script = Script(stage.world)
        arguments: dict[str, Any] = {"name": self.name, "persistent": self.persistent}
        if self.timeout:
            arguments["timeout_seconds"] = int(seconds_of(self.timeout))
        tool = "talon_trigger_create"
        result = self.call(stage, tool, language="bash", script=script.text, **arguments)
        if result.status == "ok":
            stage.world.advance(AT_ONCE_S, until=lambda: script.starts)
            stage.actor.triggers.add(self.name, str(result.data.get("trigger_id")), script)
            stage.narrate(f"The trigger {self.name} is created.")
        else:
            stage.actor.triggers.refusals[self.name] = result.error
            stage.narrate(f"Creating the trigger {self.name} fails: {result.error}")


class OfTheScript(Breakable):
    """The script can act while its agent is down."""

    needs_agent = False
    name: Name = _NAME

    def act(self, stage: Stage, action: Callable[[], None]) -> None:
        """A `fault` hits what the agent does about the action in the next seconds."""
        agent = stage.talon.agent
        if not (self.fault and agent.running):
            action()
            return
        with agent.armed(self.fault, at=self.at) as fired:
            action()
            stage.world.advance(AT_ONCE_S, until=lambda: not agent.running)
        if not agent.running:
            stage.boot()
            stage.narrate(
                f"{stage.who} dies at effect {self.at} of its reaction, and is restarted."
            )
        elif fired():
            stage.narrate(f"The disk is full for write {self.at} of the agent's reaction.")
        else:
            stage.miss(f"The fault never fires: the agent's reaction has no point {self.at}.")


class Fire(OfTheScript):
    """Have the script print firing `lines`. A `fault` hits the agent as it reacts."""

    lines: Annotated[int, Field(ge=1, le=100_000)] = 1

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            stage.narrate(f"The trigger {self.name} prints {self.lines} firing line(s).")
            self.act(stage, lambda: stage.actor.triggers.fire(trigger, self.lines))


class Exit(OfTheScript):
    """Have the script exit with `code`. A `fault` hits the agent as it reacts."""

    code: ExitStatus = 0

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            stage.narrate(f"The script of the trigger {self.name} exits {self.code}.")
            self.act(stage, lambda: trigger.script.run(f"exit {self.code}"))


class Resist(OfAgent):
    """Have the script ignore every signal that it can, and start a child that does so too."""

    needs_agent = False
    name: Name = _NAME

    def play(self, stage: Stage) -> None:
        if trigger := _living(stage, self.name):
            trigger.script.run(f"{STUBBORN}; sleep infinity &")
            stage.narrate(f"The trigger {self.name} and a child of it ignore every signal.")


class Cancel(Breakable):
    """Call `talon_trigger_cancel`; with `delete`, call `talon_trigger_delete`."""

    name: Name = _NAME
    delete: bool = False

    def play(self, stage: Stage) -> None:
        tool = "talon_trigger_delete" if self.delete else "talon_trigger_cancel"
        if trigger := stage.actor.triggers.latest.get(self.name):
            result = self.call(stage, tool, trigger_id=trigger.id)
            stage.narrate(f"{tool} of {self.name} gives {result.status}.")
        else:
            _skip(stage, self.name, f"there is no trigger {self.name}")


class List(OfAgent):
    """Call `talon_trigger_list`, and look for each trigger's processes."""

    def play(self, stage: Stage) -> None:
        stage.actor.triggers.require()
        stage.narrate(
            f"talon_trigger_list gives {stage.actor.triggers.session.call('list').status}."
        )
        stage.actor.triggers.survey()


class FailWakes(OfAgent):
    """Make the next turns that a wake starts fail, so many `times`, or until a restart."""

    times: Annotated[int, Field(ge=1, le=1000)] = 1

    def play(self, stage: Stage) -> None:
        stage.talon.agent.ask(calls.FailWakes(self.times))
        stage.actor.triggers.has_failing_wakes = True
        stage.narrate(f"The model is unreachable for {self.times} turn(s).")


class ExpectTrigger(Expectation, OfAgent):
    """`talon_trigger_list` gives the latest trigger of this `name` this status."""

    name: Name = _NAME
    status: Literal["running", "fired", "errored", "timed_out", "cancelled", "terminated"]

    def expected(self) -> str:
        return f"the trigger {self.name} to be {self.status}"

    def instead(self, stage: Stage) -> str | None:
        if not (trigger := stage.actor.triggers.latest.get(self.name)):
            return (
                f"no trigger: {stage.actor.triggers.refusals.get(self.name, 'no step has made it')}"
            )
        status = trigger.status
        stage.actor.triggers.survey()
        return None if status == self.status else status


VERBS: dict[str, type[Step]] = {
    "fail-wakes": FailWakes,
    "trigger": Create,
    "trigger-cancel": Cancel,
    "trigger-exits": Exit,
    "trigger-fires": Fire,
    "trigger-list": List,
    "trigger-resists": Resist,
}
