"""A deterministic world for a Talon feature: virtual time, real processes.

Start from `talon_simulator.simulator.Simulator`. This file imports none of the world, because a
host process loads the package in an environment that lacks the kit's dependencies.
"""

__all__: list[str] = []
