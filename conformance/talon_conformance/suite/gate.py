"""A pipeline run at its CI gate."""

from talon_conformance.vocabulary import Run, Talon
from talon_simulator.clock import MINUTE
from talon_simulator.github.model import Commit, Pull
from talon_simulator.world import World

__all__ = ["MARGIN", "WINDOW", "Gate"]

WINDOW = 30 * MINUTE
"""How long the pipeline waits for CI, in seconds."""
MARGIN = MINUTE
"""Room for one poll on either side of the window's end."""


class Gate:
    """A run about to read CI, and the commit that it should judge."""

    def __init__(self, talon: Talon) -> None:
        """Starts a run, and completes its job with a pull request. Boot with `autonomous` first."""
        self.world: World = talon.world
        """The world that it is in."""
        run, pull = talon.run_to_pull()
        self.run: Run = run
        """The run of the pipeline."""
        self.pull: Pull = pull
        """The pull request that its job opened."""
        self.head: Commit = self.pull.head
        """The pull request's head. Add checks here."""

    def go_to(self, seconds: float) -> None:
        """Let time pass until that many seconds into the window."""
        self.world.advance_to(self.run.reach("verify_ci") + seconds)

    def at(self, seconds: float) -> None:
        """`go_to`, where the run must still be undecided."""
        self.go_to(seconds)
        assert self.run.outcome == "running", (
            f"the pipeline run is still undecided {seconds:g} s into its wait for CI"
        )

    def verdict(self, by: float = WINDOW + MARGIN) -> str:
        """The run's `outcome`, once it is over or `by` seconds of the window have passed."""
        began = self.run.reach("verify_ci")
        return self.run.end(within=began + by - self.world.clock.seconds)
