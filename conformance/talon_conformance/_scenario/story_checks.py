"""What is wrong with a scenario whose steps are each well formed."""

from collections.abc import Iterator

from talon_conformance._scenario.keys import FIRST_AGENT
from talon_conformance._scenario.steps import agents, machine, repository, settings
from talon_conformance._scenario.steps.base import Step
from talon_conformance.errors import unknown
from talon_conformance.vocabulary import REPO

_BOOTS = (
    agents.Boot,
    agents.Upgrade,
    agents.OptIn,
    machine.InheritSignals,
    machine.Recover,
    settings.VaryPaths,
)
_FOR_THE_NEXT_BOOT = (settings.Configure, settings.SetVariable, settings.Grant, settings.SetUpHost)


def numbered(steps: list[Step], place: str = "") -> Iterator[tuple[str, Step]]:
    """Each step once, those inside a `repeat` too, with the start of a message about it."""
    for number, step in enumerate(steps, start=1):
        yield f"{place}step {number}: ", step
        if isinstance(step, machine.Repeat):
            yield from numbered(step.step, f"{place}step {number}: ")


def unknown_names(steps: list[Step]) -> Iterator[str]:
    known = {"agent": [FIRST_AGENT], "repo": [REPO]}
    for place, step in numbered(steps):
        for key, names in known.items():
            if (name := getattr(step, key, None)) not in (None, *names):
                yield f"{place}{unknown(key, name, names)}, and no earlier step adds this one"
        if isinstance(step, agents.AddAgent | repository.AddRepository):
            names = known["agent" if isinstance(step, agents.AddAgent) else "repo"]
            if step.name.lower() in map(str.lower, names):
                yield f"{place}{step.name} exists already"
            names.append(step.name)


def idle_keys(steps: list[Step]) -> Iterator[str]:
    listed = list(numbered(steps))
    last_boots = {
        getattr(step, "agent", None): index
        for index, (_, step) in enumerate(listed)
        if isinstance(step, _BOOTS) or getattr(step, "fault", None) == "crash"
    }
    for index, (place, step) in enumerate(listed):
        for key, why in step.idle_keys().items():
            if key in step.model_fields_set:
                yield f"{place}`{key}` has no effect, since {why}"
        # Inside a `repeat`, an earlier boot comes round again.
        if not isinstance(step, _FOR_THE_NEXT_BOOT) or place.count(":") > 1:
            continue
        if max(last_boots.get(step.agent, -1), last_boots.get(None, -1)) < index:
            yield f"{place}it has no effect, since no later step boots {step.agent}"
