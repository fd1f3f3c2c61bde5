"""Says whose fault it is that a case ended with an exception."""

import errno
from typing import Literal

from talon_simulator.errors import is_the_kits
from talon_simulator.events import HostBroke
from talon_simulator.trace import Trace

Party = Literal["target", "kit", "undecided"]
"""An undecided case could not take its next step: a key or a file was missing, say. The target
may owe that, or the case may be wrong. Running the same case on the reference tells which."""

_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def party_of(error: BaseException, trace: Trace | None) -> Party:
    # With a broken host around it, nothing that the target did or left undone counts.
    if is_the_kits(error) or is_the_machines(error) or (trace and trace.of(HostBroke)):
        return "kit"
    return "target" if isinstance(error, AssertionError) else "undecided"


def is_the_machines(error: BaseException) -> bool:
    is_exhausted = isinstance(error, OSError) and error.errno in _EXHAUSTED
    return is_exhausted or isinstance(error, MemoryError)
