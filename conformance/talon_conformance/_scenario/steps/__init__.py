"""Each step once: its verb, its keys, its action, and how `explore` draws it. See `base.Step`."""

from talon_conformance._scenario.steps import (  # noqa: F401  (each step registers itself)
    again,
    agents,
    calls,
    console,
    engine,
    expectations,
    github,
    machine,
    mornings,
    repository,
    settings,
    triggers,
)
from talon_conformance._scenario.steps.base import VERBS

__all__ = ["VERBS"]
