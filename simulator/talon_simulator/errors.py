"""Whose fault it was. A verdict depends on telling these apart."""

__all__ = ["MachineUnfit", "NotApplicable", "SimulatorError", "TargetFault", "TargetUnusable"]


class SimulatorError(Exception):
    """The kit broke, or was used wrongly. Never a verdict on the target."""


class TargetUnusable(SimulatorError):
    """The target cannot be installed or imported, so no case can run."""


class MachineUnfit(SimulatorError):
    """This machine cannot run a world, as when its disk is full. The message gives the remedy."""


class TargetFault(AssertionError):
    """The target did something that fails whichever case was running."""

    def __init__(self, expected: str, observed: str) -> None:
        """Raise it from a helper of your own, with a phrase for each side."""
        super().__init__(f"expected {expected}; observed {observed}")
        self.expected = expected
        """What the target owed."""
        self.observed = observed
        """What it did instead."""


class NotApplicable(Exception):
    """This host or platform cannot stage what was asked for."""
