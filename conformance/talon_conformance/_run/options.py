"""Everything that decides how the suite runs. It travels to xdist workers as JSON."""

from pathlib import Path

from pydantic import BaseModel, Field

from talon_conformance._extending.folder import loaded_path
from talon_conformance._report.model import Waiver
from talon_conformance._selection import Selection
from talon_conformance.catalogue import LATEST_CONTRACT
from talon_conformance.targets.resolve import Target
from talon_simulator.installation import HostKind
from talon_simulator.simulator import DEFAULT_WATCHDOG_S


class RunOptions(BaseModel):
    target: Target
    host: HostKind = "simulated"
    seed: int = 0
    contract: str = LATEST_CONTRACT
    strict: bool = False
    selection: Selection = Selection()
    only: list[str] | None = None
    """The cases to run, if not all of the selection and the shard."""
    shard: tuple[int, int] = (1, 1)
    watchdog_s: float = DEFAULT_WATCHDOG_S
    scratch: Path | None = None
    coverage: Path | None = None
    """Where hosts save what coverage.py measures."""
    records: bool = False
    """Each result comes with all that the target was seen to do."""
    baseline: Path | None = None
    """Only for the command that reruns a case."""
    echoes: bool = False
    debugs: bool = False
    kept_worlds: Path | None = None
    """Where the worlds of failed cases are kept."""
    keeps_passed_worlds: bool = False
    project: Path | None = Field(default_factory=loaded_path)
    """The project's folder, which each worker loads."""
    waivers: list[Waiver] = []
    remote: bool = False
    """Workers may be on other machines, so each readies the target for itself."""

    def share_of(self, selected: list[str]) -> list[str]:
        """Dealt in turn, so that every shard gets its part of the slow clauses."""
        index, count = self.shard
        return sorted(selected)[index - 1 :: count]
