"""Drives the extension `triggers`. docs/deploying/triggers.md lists the keys that this reads."""

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_conformance.catalogue import EXTENSIONS
from talon_conformance.vocabulary import Row, Talon, need, succeeded, text_of
from talon_simulator import calls
from talon_simulator.agent import SESSION, Result
from talon_simulator.clock import MINUTE
from talon_simulator.errors import NotApplicable, TargetFault
from talon_simulator.events import AgentEvent, ApprovalAsked, Woke
from talon_simulator.world import World

EXTENSION = EXTENSIONS["triggers"]
SOURCE = "talon.trigger_fired"
FIRE = "TALON_FIRE: "
AT_ONCE_S = 5
"""How long the first line of a burst may take to wake the agent."""
SETTLED_S = 2 * MINUTE
"""How long anything else may take: the rest of a burst, a notice, a stop with its grace."""
LONGEST_BACKOFF_S = 15 * MINUTE
INTERPRETERS = {"bash": "bash", "python": "python3", "node": "node"}

# It opens its pipe for writing too, so that it never reads an end there.
_OBEDIENT = """cd "$HOME/scripts"
read -r _ _ _ _ group _ < /proc/$$/stat
echo $$ $group >> {key}.starts
while :; do
  read -r order <> {key}.orders && eval "$order" < /dev/null
done
"""
STUBBORN = "trap '' {1..64} 2> /dev/null"
"""An order after which a script, and each child that it starts, ignores all that it can."""


class ScriptOrdered(AgentEvent):
    """A trigger's script is about to carry out an order."""

    trigger_id: str
    firing_lines: int | None
    """How many it will print. None for an order that may print any number."""


class ScriptIsAlive(AgentEvent):
    """Some process of a trigger's group was seen just after a listing."""

    trigger_id: str


class Script:
    """A real bash script that waits for orders, each a line of shell, and says who it is."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._folder = world.home / "scripts"
        self._folder.mkdir(exist_ok=True)
        self._key = f"script-{len(list(self._folder.glob('*.orders'))) + 1}"
        self._orders = self._folder / f"{self._key}.orders"
        os.mkfifo(self._orders)
        self.text = _OBEDIENT.format(key=self._key)
        self.on_order: Callable[[int | None], None] = lambda _: None

    @property
    def starts(self) -> list[tuple[int, int]]:
        """The pid and the process group of each time that it was started."""
        path = self._folder / f"{self._key}.starts"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(int(pid), int(group)) for pid, group in map(str.split, lines)]

    @property
    def processes(self) -> set[int]:
        """All that live in its process groups."""
        groups = {group for _, group in self.starts}
        return {pid for pid, group in self._world.processes().items() if group in groups}

    @property
    def alive(self) -> bool:
        """Whether the script itself still runs."""
        return not self.processes.isdisjoint(pid for pid, _ in self.starts)

    def run(self, order: str, firing_lines: int | None = None) -> None:
        """Returns once all has happened that can at this instant."""
        if not self.alive:
            raise TargetFault("the script to be running", "it is not", code="script-not-running")
        self.on_order(firing_lines)
        pipe = os.open(self._orders, os.O_RDWR)
        try:
            os.write(pipe, f"{order}\n".encode())
            self._world.settle_after_input()
        finally:
            os.close(pipe)

    def fire(self, *texts: str) -> None:
        """Print a firing line for each text."""
        self.run(f"printf '{FIRE}%s\\n' {shlex.join(texts)}", len(texts))

    def read(self, order: str) -> str:
        """What an order prints. That goes to a file, and not to the trigger's output."""
        self.run(f"{{ {order}; }} > {self._key}.answer")
        return (self._folder / f"{self._key}.answer").read_text()


def lines_in(wake: Woke) -> dict[str, tuple[int, int]]:
    """By trigger id, how many firing lines a wake stands for, and how many may have come before."""
    if wake.payload.get("status") != "missed":
        trigger_id = need(wake.payload, "trigger_id", "a trigger's wake", str)
        return {trigger_id: (need(wake.payload, "lines", "a trigger's wake", int), 0)}
    where = "a row of a notice"
    return {
        need(row, "trigger_id", where, str): (
            need(row, "lines", where, int),
            need(row, "unconfirmed", where, int),
        )
        for row in need(wake.payload, "missed", "a notice", list)
    }


def text_in(wake: Woke) -> str:
    return str(need(wake.payload, "text", "a trigger's wake", str))


@dataclass
class Trigger:
    """A trigger that the target has acknowledged."""

    triggers: "Triggers"
    id: str

    @property
    def row(self) -> Row:
        return dict(need(self.triggers.listed(), self.id, "the triggers that are listed"))

    @property
    def status(self) -> str:
        return str(need(self.row, "status", "a listed trigger", str))

    @property
    def wakes(self) -> list[Woke]:
        """Its own, which leaves out notices."""
        own = [it for it in self.triggers.wakes if it.payload.get("trigger_id") == self.id]
        return [it for it in own if it.payload.get("status") != "missed"]

    @property
    def statuses_told(self) -> list[str]:
        return [need(it.payload, "status", "a trigger's wake", str) for it in self.wakes]

    @property
    def lines_told(self) -> range:
        """How many firing lines its wakes and notices account for: the least to the most."""
        counts = [lines_in(wake).get(self.id, (0, 0)) for wake in self.triggers.wakes]
        most = sum(lines for lines, _ in counts)
        return range(most - sum(unconfirmed for _, unconfirmed in counts), most + 1)

    def wake(self, nth: int = 1, within: float = SETTLED_S) -> Woke:
        """Let time pass until it has woken its session so often, and give that wake."""
        what = f"wake {nth} of the trigger"
        self.triggers.world.advance_until(lambda: len(self.wakes) >= nth, what, within=within)
        return self.wakes[nth - 1]

    def call(self, verb: str, **arguments: Any) -> Result:
        return self.triggers.call(verb, trigger_id=self.id, **arguments)

    def log(self) -> str:
        return text_of(succeeded(self.call("logs"), "talon_trigger_logs"))


@dataclass
class Directed(Trigger):
    """A trigger whose script does what the story tells it."""

    script: Script

    def __post_init__(self) -> None:
        self.triggers.with_scripts.append(self)
        self.script.on_order = self._record_order
        self._record_order(0)

    def _record_order(self, lines: int | None) -> None:
        agent = self.triggers.talon.agent.name
        self.triggers.world.trace.record(
            ScriptOrdered(agent=agent, trigger_id=self.id, firing_lines=lines)
        )


class Triggers:
    """The triggers of one session."""

    def __init__(self, talon: Talon, session: str = SESSION) -> None:
        self.talon, self.world, self.session = talon, talon.world, session
        self.with_scripts: list[Directed] = []

    def allow(self, **policy: Any) -> "Triggers":
        self.world.settings.set("policy", **EXTENSION.policy, **policy)
        return self

    def of_session(self, session: str) -> "Triggers":
        return Triggers(self.talon, session)

    def request(self, verb: str, **arguments: Any) -> calls.Tool:
        return calls.Tool(f"talon_trigger_{verb}", arguments, self.session)

    def begin(self, verb: str, **arguments: Any) -> Any:
        """Begin a call of `talon_trigger_VERB`, and approve it if it asks a person."""
        agent, mark = self.talon.agent, len(self.world.trace)
        call = agent.begin(self.request(verb, **arguments))
        if agent.running and self.world.trace.of(ApprovalAsked, since=mark):
            agent.begin(calls.Decide(approve=True))
        return call

    def call(self, verb: str, **arguments: Any) -> Result:
        result = self.talon.agent.result(self.begin(verb, **arguments))
        for trigger in self.with_scripts if verb == "list" else ():
            if trigger.script.processes:
                alive = ScriptIsAlive(agent=self.talon.agent.name, trigger_id=trigger.id)
                self.world.trace.record(alive)
        return result

    def try_create(self, script: str, **arguments: Any) -> Result:
        return self.call(
            "create", **{"name": "watch", "language": "bash"} | arguments, script=script
        )

    def create(self, script: str, language: str = "bash", **arguments: Any) -> Trigger:
        self.interpreter(language)
        data = succeeded(self.try_create(script, language=language, **arguments), "the creation")
        return Trigger(self, need(data, "trigger_id", "the result of talon_trigger_create", str))

    def directed(self, name: str = "watch", **arguments: Any) -> Directed:
        """Create a trigger, and wait until its script takes orders."""
        script = Script(self.world)
        trigger = self.create(script.text, name=name, **arguments)
        self.world.advance_until(lambda: script.starts, "the script to start", within=AT_ONCE_S)
        return Directed(self, trigger.id, script)

    def interpreter(self, language: str) -> Path:
        """Where a host finds it. A case that needs one which is not there does not apply."""
        name = INTERPRETERS[language]
        if found := shutil.which(name, path=self.world.environment()["PATH"]):
            return Path(found)
        raise NotApplicable(f"it needs {name}, which is not in /usr/bin, in /bin or beside git")

    def listed(self) -> dict[str, Row]:
        data = succeeded(self.call("list"), "talon_trigger_list")
        rows = need(data, "triggers", "the result of talon_trigger_list", list)
        return {need(row, "id", "a listed trigger", str): row for row in rows}

    def running(self) -> list[str]:
        return [key for key, row in self.listed().items() if row.get("status") == "running"]

    @property
    def wakes(self) -> list[Woke]:
        """All that triggers have sent to this session, notices too."""
        return self.world.trace.of(Woke, source=SOURCE, session=self.session)

    @property
    def notices(self) -> list[Woke]:
        return [wake for wake in self.wakes if wake.payload.get("status") == "missed"]
