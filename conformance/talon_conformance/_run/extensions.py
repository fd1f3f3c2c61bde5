"""Finds out whether an extension profile applies to a target."""

from talon_conformance.catalogue import Extension
from talon_conformance.vocabulary import Talon
from talon_simulator import calls
from talon_simulator.errors import TargetFault
from talon_simulator.world import World


def is_offered(extension: Extension, world: World) -> bool:
    """It boots the world's agent, so give it a world of its own.

    A target that cannot say is taken to offer it, so that the cases run and show why.
    """
    world.settings.set("policy", **extension.policy)
    try:
        tools = Talon(world).boot().agent.ask(calls.Contributions())["tools"]
    except TargetFault:
        return True
    return extension.is_among(tools)
