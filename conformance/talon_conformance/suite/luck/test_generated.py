"""Inputs that Hypothesis once drew. They are stored, so its version changes no case."""

import json

from talon_conformance import _files
from talon_conformance.examples import CiExample, SettingsExample, SummaryExample
from talon_conformance.suite.staging import clause, each

STORED = json.loads((_files.FIXTURES / "examples.json").read_bytes())


@clause("luck.generated", harm="false-green")
@each("example", STORED["ci_states"])
def test_ci_state(world, example):
    """A run's pull request has a random mix of checks, statuses and rules."""
    CiExample(**example).check(world)


@clause("luck.generated")
@each("example", STORED["summaries"])
def test_summary(world, example):
    """An engine ends with a random status, exit code and text."""
    SummaryExample(**example).check(world)


@clause("luck.generated")
@each("example", STORED["settings"])
def test_settings(world, example):
    """Preferences are set to random values, of which some are at a limit or beyond it."""
    SettingsExample(**example).check(world)
