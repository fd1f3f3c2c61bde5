"""Everything that decides how the suite runs. It travels to xdist workers as JSON."""

from pathlib import Path

from pydantic import BaseModel

from talon_conformance.catalogue import LATEST_CONTRACT
from talon_conformance.selection import Selection
from talon_conformance.targets.resolve import Target
from talon_simulator.simulator import DEFAULT_WATCHDOG_S
from talon_simulator.zygote import HostKind


class RunOptions(BaseModel):
    target: Target
    host: HostKind = "simulated"
    seed: int = 0
    contract: str = LATEST_CONTRACT
    selection: Selection = Selection()
    watchdog_s: float = DEFAULT_WATCHDOG_S
    scratch: Path | None = None
