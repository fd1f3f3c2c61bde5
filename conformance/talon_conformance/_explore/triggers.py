"""The stories of `explore --extension triggers`: the usual ones, with triggers at work in them."""

from typing import Any

from hypothesis import stateful
from hypothesis import strategies as st

from talon_conformance._explore.machine import Player, Stories
from talon_conformance._scenario.steps import agents, machine, triggers

_NAMES = st.sampled_from(("answer", "merge", "release"))
_TIMEOUTS = st.sampled_from((None, "3m", "2h"))
_LINES = st.sampled_from((1, 3, 500))
_PAUSES = st.sampled_from((None, "1s", "30s"))
_FAULTS: st.SearchStrategy[dict[str, Any]] = st.one_of(
    st.just({}),
    st.fixed_dictionaries(
        {"fault": st.sampled_from(("disk_full", "crash")), "at": st.sampled_from(range(1, 17))}
    ),
)


class StoriesWithTriggers(Stories):
    def __init__(self, player: Player) -> None:
        super().__init__(player)
        self.watching: set[str] = set()
        """The names of the triggers that may be running."""

    def _make_sure_of(self, name: str) -> None:
        if name not in self.watching:
            self.create_trigger(name, None, True, {})

    def _let_pass(self, pause: str | None) -> None:
        if pause:
            self.play(machine.Advance(by=pause))

    @stateful.rule(name=_NAMES, timeout=_TIMEOUTS, persistent=st.booleans(), fault=_FAULTS)
    def create_trigger(
        self, name: str, timeout: str | None, persistent: bool, fault: dict[str, Any]
    ) -> None:
        self.play(triggers.Create(name=name, timeout=timeout, persistent=persistent, **fault))
        self.watching.add(name)

    @stateful.rule(name=_NAMES, lines=_LINES, fault=_FAULTS, pause=_PAUSES)
    def fire(self, name: str, lines: int, fault: dict[str, Any], pause: str | None) -> None:
        self._make_sure_of(name)
        self.play(triggers.Fire(name=name, lines=lines, **fault))
        self._let_pass(pause)

    @stateful.rule(name=_NAMES, lines=_LINES, times=st.sampled_from((1, 4, 100)), pause=_PAUSES)
    def fire_in_vain(self, name: str, lines: int, times: int, pause: str | None) -> None:
        self.play(triggers.FailWakes(times=times))
        self.fire(name, lines, {}, pause)

    @stateful.rule(name=_NAMES, lines=_LINES, exits=st.booleans(), pause=_PAUSES)
    def fire_with_no_agent(self, name: str, lines: int, exits: bool, pause: str | None) -> None:
        self.fire(name, lines, {}, pause)
        self.play(agents.Crash())
        self.play(triggers.Fire(name=name, lines=lines))
        if exits:
            self.play(triggers.Exit(name=name))
            self.watching.discard(name)
        self.play(agents.Boot())

    @stateful.rule(name=_NAMES, code=st.sampled_from((0, 3)), fault=_FAULTS, pause=_PAUSES)
    def end_trigger(self, name: str, code: int, fault: dict[str, Any], pause: str | None) -> None:
        self._make_sure_of(name)
        self.play(triggers.Exit(name=name, code=code, **fault))
        self.watching.discard(name)
        self._let_pass(pause)
        self.list_triggers()

    @stateful.rule(name=_NAMES)
    def resist(self, name: str) -> None:
        self._make_sure_of(name)
        self.play(triggers.Resist(name=name))

    @stateful.rule(name=_NAMES, delete=st.booleans(), fault=_FAULTS)
    def cancel_trigger(self, name: str, delete: bool, fault: dict[str, Any]) -> None:
        self._make_sure_of(name)
        self.play(triggers.Cancel(name=name, delete=delete, **fault))
        self.watching.discard(name)
        self.list_triggers()

    @stateful.rule()
    def list_triggers(self) -> None:
        self.play(triggers.List())
