"""What the runner, the plug-in and the suite's fixtures hand each other through pytest."""

import pytest

from talon_conformance._run.options import RunOptions
from talon_conformance._run.verdict import Comparison
from talon_simulator.simulator import Simulator
from talon_simulator.world import World

OPTIONS = pytest.StashKey[RunOptions]()
CASE_ID = pytest.StashKey[str]()
SIMULATOR = pytest.StashKey[Simulator]()
WORLD = pytest.StashKey[World]()
COMPARISON = pytest.StashKey[Comparison | None]()
"""The latest that failed in this case."""
