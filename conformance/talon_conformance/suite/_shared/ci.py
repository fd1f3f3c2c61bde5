"""The outcomes of a run's wait for CI, and a token that may not read everything."""

from talon_conformance.suite.staging import each
from talon_conformance.vocabulary import REPO
from talon_simulator.github.model import ALL_PERMISSIONS
from talon_simulator.world import World

GREEN, FAILED, TIMEOUT = "completed", "checks_failed", "checks_timeout"
DEPLOYER, OTHER_APP = 8080, 4242
green_or_red = each("state, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})


def withhold(world: World, *permissions: str) -> None:
    world.github.repository(REPO).private = True
    world.github.tokens[world.github.token].permissions = ALL_PERMISSIONS - set(permissions)
