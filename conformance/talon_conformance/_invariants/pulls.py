"""Which pull request is whose, and the state that its CI truly is in."""

from talon_conformance._invariants.ci import STATES, Arrangement
from talon_conformance._invariants.marks import RAW, CiChanged, PullChanged, PullOpened, RunStarted
from talon_simulator.events import Event
from talon_simulator.github.model import Pull

_CLOSED = Arrangement(Pull.close, "ci.closed", "of a closed pull request")
# Only an expectation can say what such checks amount to, so a green verdict is let through.
_UNJUDGED = Arrangement(lambda _: None, "", "given check by check", is_green=True)
Key = tuple[str, int]
"""A repository, and the number of a pull request."""


class Ledger:
    """What the trace says of each pull request. An issue has one for each engine that completed."""

    def __init__(self) -> None:
        self.runs: dict[str, RunStarted] = {}
        self._openers: dict[Key, int] = {}
        self._issues: dict[Key, int] = {}
        self._states: dict[Key, Arrangement] = {}
        self._closed: set[Key] = set()

    def see(self, event: Event) -> None:
        match event:
            case RunStarted():
                self.runs[event.run_id] = event
            case PullOpened():
                self._openers[event.repo, event.pull] = event.pid
            case CiChanged():
                self._issues[event.repo, event.pull] = event.issue
                self._states[event.repo, event.pull] = (
                    _UNJUDGED if event.state == RAW else STATES[event.state]
                )
            case PullChanged(action="close"):
                self._closed.add((event.repo, event.pull))
            case PullChanged(action="reopen"):
                self._closed.discard((event.repo, event.pull))
            # An agent that was added later has not seen every pull request.
            case PullChanged() if state := self._states.get((event.repo, event.pull)):
                if event.action in state.green_after:
                    self._states[event.repo, event.pull] = STATES["success"]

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
            if (pull[0], self._issues[pull]) == (run.repo, run.issue)
        ]
        return max(states, key=lambda state: state.is_green, default=None)
