"""Which pull request is whose, and the state that its CI truly is in."""

from talon_conformance._invariants.ci import STATES, Arrangement
from talon_conformance._invariants.marks import CiChanged, PullChanged, PullOpened, RunStarted
from talon_simulator.events import Event
from talon_simulator.github.model import Pull

_CLOSED = Arrangement(Pull.close, "ci.closed", "of a closed pull request")


class Ledger:
    """What the trace says of each pull request. An issue has one for each engine that completed."""

    def __init__(self) -> None:
        self.runs: dict[str, RunStarted] = {}
        self._openers: dict[int, int] = {}
        self._issues: dict[int, int] = {}
        self._states: dict[int, Arrangement] = {}
        self._closed: set[int] = set()

    def see(self, event: Event) -> None:
        match event:
            case RunStarted():
                self.runs[event.run_id] = event
            case PullOpened():
                self._openers[event.pull] = event.pid
            case CiChanged():
                self._issues[event.pull] = event.issue
                self._states[event.pull] = STATES[event.state]
            case PullChanged(action="close"):
                self._closed.add(event.pull)
            case PullChanged(action="reopen"):
                self._closed.discard(event.pull)
            case PullChanged() if event.action in self._states[event.pull].green_after:
                self._states[event.pull] = STATES["success"]

    def state_of(self, run: RunStarted) -> Arrangement | None:
        """That of the run's own pull request, if its engine has opened one."""
        if run.pid is None:
            # Its engine may have started later, unseen. Then any that no other run has may be its.
            taken = {other.pid for other in self.runs.values() if other.pid is not None}
            pulls = [pull for pull in self._states if self._openers.get(pull) not in taken]
        else:
            pulls = [pull for pull in self._states if self._openers.get(pull) == run.pid]
        states = [
            _CLOSED if pull in self._closed else self._states[pull]
            for pull in pulls
            if self._issues[pull] == run.issue
        ]
        return max(states, key=lambda state: state.is_green, default=None)
