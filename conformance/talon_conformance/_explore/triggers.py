"""The stories of `explore --extension triggers`: the usual ones, with triggers at work in them."""

from talon_conformance._explore.moves import move
from talon_conformance._explore.stories import YES_OR_NO, Fault, Stories, faults
from talon_conformance._scenario.steps import agents, machine, triggers

_NAMES = ("answer", "merge", "release")
_TIMEOUTS = (None, "3m", "2h")
_LINES = (1, 3, 500)
_PAUSES = (None, "1s", "30s")
_FAULTS = faults(16)
# Together these moves then come about as often as all the others.
_WEIGHT = 4


class StoriesWithTriggers(Stories):
    def __init__(self) -> None:
        super().__init__()
        self._watching: set[str] = set()
        """The names of the triggers that may be running."""

    def _make_sure_of(self, name: str) -> None:
        if name not in self._watching:
            self.create_trigger(name, None, True, {})

    def _let_pass(self, pause: str | None) -> None:
        if pause:
            self.play(machine.Advance(by=pause))

    @move(_WEIGHT, name=_NAMES, timeout=_TIMEOUTS, persistent=YES_OR_NO, fault=_FAULTS)
    def create_trigger(
        self, name: str, timeout: str | None, persistent: bool, fault: Fault
    ) -> None:
        self.play(triggers.Create(name=name, timeout=timeout, persistent=persistent, **fault))
        self._watching.add(name)

    @move(_WEIGHT, name=_NAMES, lines=_LINES, fault=_FAULTS, pause=_PAUSES)
    def fire(self, name: str, lines: int, fault: Fault, pause: str | None) -> None:
        self._make_sure_of(name)
        self.play(triggers.Fire(name=name, lines=lines, **fault))
        self._let_pass(pause)

    @move(_WEIGHT, name=_NAMES, lines=_LINES, times=(1, 4, 100), pause=_PAUSES)
    def fire_in_vain(self, name: str, lines: int, times: int, pause: str | None) -> None:
        self.play(triggers.FailWakes(times=times))
        self.fire(name, lines, {}, pause)

    @move(_WEIGHT, name=_NAMES, lines=_LINES, exits=YES_OR_NO, pause=_PAUSES)
    def fire_with_no_agent(self, name: str, lines: int, exits: bool, pause: str | None) -> None:
        self.fire(name, lines, {}, pause)
        self.play(agents.Crash())
        self.play(triggers.Fire(name=name, lines=lines))
        if exits:
            self.play(triggers.Exit(name=name))
            self._watching.discard(name)
        self.play(agents.Boot())

    @move(_WEIGHT, name=_NAMES, code=(0, 3), fault=_FAULTS, pause=_PAUSES)
    def end_trigger(self, name: str, code: int, fault: Fault, pause: str | None) -> None:
        self._make_sure_of(name)
        self.play(triggers.Exit(name=name, code=code, **fault))
        self._watching.discard(name)
        self._let_pass(pause)
        self.list_triggers()

    @move(_WEIGHT, name=_NAMES)
    def resist(self, name: str) -> None:
        self._make_sure_of(name)
        self.play(triggers.Resist(name=name))

    @move(_WEIGHT, name=_NAMES, delete=YES_OR_NO, fault=_FAULTS)
    def cancel_trigger(self, name: str, delete: bool, fault: Fault) -> None:
        self._make_sure_of(name)
        self.play(triggers.Cancel(name=name, delete=delete, **fault))
        self._watching.discard(name)
        self.list_triggers()

    @move()
    def list_triggers(self) -> None:
        self.play(triggers.List())
