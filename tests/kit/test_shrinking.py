import contextlib

from talon_conformance._explore import shrink
from talon_conformance._explore.player import Finding
from talon_conformance._invariants.story_events import Violation
from talon_conformance._scenario.steps.calls import Status
from talon_conformance._scenario.steps.github import GitHubFails


def test_steps_that_only_use_up_a_fault_go_with_its_count(monkeypatch):
    violation = Violation(clause="checks.required", expected="red", observed="green")

    def shows_once_the_fault_has_just_ended(scenario, _):
        fault, *requests = scenario.steps
        return [violation] if len(requests) == fault.times else []

    monkeypatch.setattr(shrink, "replay", shows_once_the_fault_has_just_ended)
    story = Finding(violation, [GitHubFails(times=20), *[Status()] * 20])
    assert len(shrink.shrink(story, contextlib.nullcontext, lambda: False).steps) == 11
