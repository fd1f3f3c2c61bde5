"""Shows that a launch is refused for the cause that a case has staged, and not for another."""

import re
from collections.abc import Callable

from talon_conformance.suite.staging import assert_launches, refusal_of
from talon_conformance.vocabulary import Talon

Launch = Callable[[Talon], str | None]


def refusal_until(talon: Talon, launch: Launch, repair: Callable[[], object]) -> str:
    """The text of a refusal. After `repair` and a restart, the same launch must work."""
    refusal = refusal_of(talon, launch)
    repair()
    assert_launches(talon.boot(), launch)
    return refusal


def codes_in(refusal: str) -> set[str]:
    """The contract's reason codes. Each stands for one cause, and most causes have none."""
    return set(re.findall("TALON_(?:NOT_DISPATCHER|LANE_FULL|LANE_UNAVAILABLE)", refusal))


def assert_refused_until(talon: Talon, launch: Launch, repair: Callable[[], object]) -> None:
    """For a cause for which the contract has neither a code nor any words."""
    assert codes_in(refusal_until(talon, launch, repair)) == set(), (
        "the refusal has no reason code of another cause"
    )


def restore_settings(talon: Talon) -> Callable[[], object]:
    """Gives a way to put the settings file back as it is now."""
    path = talon.world.settings.path
    content = path.read_bytes()
    return lambda: path.write_bytes(content)
