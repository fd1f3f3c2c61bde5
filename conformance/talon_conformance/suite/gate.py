"""A pipeline run at its CI gate."""

from talon_conformance.vocabulary import Talon
from talon_simulator.clock import MINUTE

WINDOW = 30 * MINUTE
# Room for one poll on either side of the window's end.
MARGIN = MINUTE


class Gate:
    """A run about to read CI, and the commit that it should judge."""

    def __init__(self, talon: Talon) -> None:
        self.world = talon.world
        self.run, self.pull = talon.run_to_pull()
        self.head = self.pull.head

    def go_to(self, seconds: float) -> None:
        """That many seconds into the window."""
        self.world.advance_to(self.run.reach("verify_ci") + seconds)

    def at(self, seconds: float) -> None:
        """`go_to`, where the run must still be undecided."""
        self.go_to(seconds)
        assert self.run.outcome == "running"

    def verdict(self, by: float = WINDOW + MARGIN) -> str:
        began = self.run.reach("verify_ci")
        return self.run.end(within=began + by - self.world.clock.seconds)
