"""What a host gives the feature, and what the feature has stored with it."""

import contextlib
from typing import Any

from talon_conformance.operating import WORKER_BUDGET_S
from talon_conformance.vocabulary import Talon
from talon_simulator.events import HostToolCalled
from talon_simulator.world import World


def give_context(talon: Talon, as_object: bool = False, **context: Any) -> None:
    """With a storage path, since a feature without one may keep jobs outside the world."""
    talon.agent.setup.context = {"storage_path": str(talon.agent.directory / "db"), **context}
    talon.agent.setup.context_as_object = as_object


def defined_spec(world: World) -> Any:
    return world.trace.of(HostToolCalled, tool="workflow_define")[-1].arguments["spec"]


def launching_nothing(world: World) -> contextlib.AbstractContextManager[None]:
    """`Talon.launching_nothing`, for as long as an operator's worker may take."""
    return Talon(world).launching_nothing(WORKER_BUDGET_S)
