"""Whose fault it was. A verdict depends on telling these apart."""

__all__ = [
    "MachineUnfit",
    "NotApplicable",
    "SimulatorError",
    "TargetFault",
    "TargetUnusable",
    "UnexpectedState",
]


OWN_ERROR_NOTE = "The simulator raised this by accident. It is no verdict on the target."


class SimulatorError(Exception):
    """The kit broke, or was used wrongly. Never a verdict on the target."""


class TargetUnusable(SimulatorError):
    """The target cannot be installed or imported, so no case can run."""


class MachineUnfit(SimulatorError):
    """This machine cannot run a world, as when its disk is full. The message gives the remedy."""


class UnexpectedState(SimulatorError):
    """A step cannot be taken in the world as it is: git refuses, say, or the agent is down.

    Either the test is wrong, or the target has left the world so.
    """


class TargetFault(AssertionError):
    """The target did something that fails whichever case was running."""

    def __init__(
        self, expected: str, observed: str, details: str = "", *, code: str = "unmet"
    ) -> None:
        """Raise it from a helper of your own, with a phrase for each side."""
        super().__init__(f"expected {expected}; observed {observed}")
        self.expected = expected
        """What the target owed."""
        self.observed = observed
        """What it did instead."""
        self.details = details
        """For a hang, the stack of each thread and the processes that were there."""
        self.code = code
        """The kind of fault, then any particulars, a word each. Baselines store it: keep it."""


class NotApplicable(Exception):
    """This host or platform cannot stage what was asked for."""


def is_the_kits(error: BaseException) -> bool:
    """Whether the simulator has owned up to this exception."""
    if isinstance(error, SimulatorError):
        return not isinstance(error, UnexpectedState)
    return OWN_ERROR_NOTE in getattr(error, "__notes__", ())
