"""Finds the profiles of which a target declares no part."""

from talon_conformance.vocabulary import DISPATCH_SOURCE, Talon
from talon_simulator import calls
from talon_simulator.errors import TargetFault
from talon_simulator.world import World


def lacked_profiles(world: World) -> frozenset[str]:
    """A target that cannot say lacks none, so that its cases run and show why."""
    try:
        talon = Talon(world).boot()
        contributed = talon.agent.ask(calls.Contributions())
        groups = talon.agent.ask(calls.Distribution())["entry_points"]
        has_source = any(DISPATCH_SOURCE in it for it in contributed["workflows"].values())
        has = {
            "progress": "talon_progress" in contributed["tools"],
            "pipeline": has_source or talon.offers("pipeline_mode"),
            "operator": "kestrel_sovereign.host_features" in groups,
        }
    except TargetFault:
        return frozenset()
    return frozenset(profile for profile, is_there in has.items() if not is_there)
