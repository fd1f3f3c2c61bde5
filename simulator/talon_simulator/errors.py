"""Whose fault it was. A verdict depends on telling these apart."""


class SimulatorError(Exception):
    """The kit broke, or was used wrongly. Never a verdict on the target."""


class TargetUnusable(SimulatorError):
    """The target cannot be installed or imported, so no case can run."""


class TargetFault(AssertionError):
    """The target did something that fails whichever case was running."""

    def __init__(self, expected: str, observed: str) -> None:
        super().__init__(f"expected {expected}; observed {observed}")
        self.expected = expected
        self.observed = observed


class NotApplicable(Exception):
    """This host or platform cannot stage what was asked for."""
