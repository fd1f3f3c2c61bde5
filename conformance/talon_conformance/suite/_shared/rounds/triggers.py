"""The operations on a trigger."""

from functools import cached_property

from talon_conformance._triggering import Directed, Script, Triggers
from talon_conformance.suite._shared.rounds.base import Operation, Round


class TriggerRound(Round):
    def __init__(self, triggers: Triggers, *operations: Operation) -> None:
        self.triggers, self.script = triggers, Script(triggers.world)
        super().__init__(triggers.world, triggers.talon.agent, *operations)

    @cached_property
    def trigger(self) -> Directed:
        directed = self.triggers.directed(persistent=True)
        self.script = directed.script
        return directed

    def statuses(self) -> dict[str, str]:
        return {key: str(row.get("status")) for key, row in self.triggers.listed().items()}

    def live_processes(self) -> int:
        return int(self.script.alive)

    def restart(self) -> None:
        self.triggers.talon.boot()

    def clear_up(self) -> None:
        for key in self.triggers.running():
            self.triggers.call("cancel", trigger_id=key)


def _end_script(it: TriggerRound) -> None:
    if it.script.alive:
        it.script.run("exit 0")


CANCEL = Operation(lambda it: it.triggers.begin("cancel", trigger_id=it.trigger.id), "trigger")
SCRIPT_EXITS = Operation(_end_script, "trigger")
