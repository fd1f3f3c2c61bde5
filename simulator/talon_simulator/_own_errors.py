"""Marks each exception that leaves the simulator by accident, so that no target is blamed for it.

The simulator checks what a target gives it, and raises `TargetFault` for that. Whatever else
comes out of one of its methods is a bug of its own, even an `AssertionError`.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from talon_simulator.errors import OWN_ERROR_NOTE, NotApplicable, SimulatorError, TargetFault

Class = TypeVar("Class", bound=type)


def owns_its_errors(kind: Class) -> Class:
    """Decorates a class whose methods and properties tests call."""
    for name, member in list(vars(kind).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if inspect.isfunction(member):
            setattr(kind, name, _marking(member))
        elif isinstance(member, property) and member.fget:
            setattr(kind, name, member.getter(_marking(member.fget)))
    return kind


def _marking(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def marked(*positional: Any, **named: Any) -> Any:
        __tracebackhide__ = True  # pytest leaves this frame out of what it prints
        try:
            return function(*positional, **named)
        except (TargetFault, NotApplicable, SimulatorError):
            raise
        except Exception as error:
            # A note, not another type, so that a test can still catch what it could before.
            if OWN_ERROR_NOTE not in getattr(error, "__notes__", ()):
                error.add_note(OWN_ERROR_NOTE)
            raise

    return marked
