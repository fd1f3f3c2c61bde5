"""A program that follows the docs of a release keeps working."""

import inspect

import pytest

from compatibility import interfaces, python_api
from compatibility.record import RECORDS
from talon_conformance._invariants.checker import RULES
from talon_conformance._run import runner
from talon_conformance._selection import released_editions


@pytest.fixture(params=[it.parent for it in RECORDS.glob("*/api.md")], ids=lambda it: it.name)
def record(request):
    """Of the releases, those whose docs still hold. Of the others, only the stored files do."""
    return request.param


def test_names_on_the_api_page_work_as_shown(record):
    names = list(python_api.names_on((record / "api.md").read_text(encoding="utf-8")))
    problems = {name: python_api.problems_with(name, shown) for name, shown in names}
    assert "talon_simulator.world:World.advance" in problems
    assert {name: found for name, found in problems.items() if found} == {}


def test_commands_verbs_routes_and_the_like_remain(recorded, tmp_path):
    found = interfaces.declared(tmp_path)
    promised = {name: recorded("interfaces")[name] for name in found}
    assert list(interfaces.losses(promised, found)) == []


@pytest.mark.parametrize("name", interfaces.ASKED_OF_A_WORLD)
def test_hosts_answer_as_they_did(recorded, world, name):
    found = interfaces.ASKED_OF_A_WORLD[name](world)
    assert list(interfaces.losses(recorded("interfaces")[name], found)) == []


def test_case_ids_remain():
    assert released_editions().keys() - {*runner.all_cases(), *RULES.values()} == set()


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("talon_simulator.nowhere:World", ""),
        ("talon_simulator.world:Planet", ""),
        ("talon_simulator.world:World.moon", ": Path"),
        ("talon_simulator.world:World.root", "()"),
        ("talon_simulator.world:World.advance", "(minutes)"),
        ("talon_simulator.events:Woke", "(agent, dream)"),
        ("talon_conformance.vocabulary:ISSUE", " = 8"),
        ("talon_conformance.vocabulary:ISSUE", "()"),
    ],
)
def test_name_that_is_not_as_shown_is_a_problem(name, shown):
    assert python_api.problems_with(name, shown) != []


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda repo, /, issue, resume=False, *, wait=1: 0, False),
        (lambda name, issue=7, resume=False, extra=0, wait=1, *, more=2: 0, False),
        (lambda repo, /, number, resume=False, *, wait=1: 0, True),
        (lambda repo, /, issue, extra=0, resume=False, *, wait=1: 0, True),
        (lambda repo, /, issue, *, resume=False, wait=1: 0, True),
        (lambda repo, issue, /, resume=False, *, wait=1: 0, True),
        (lambda repo, /, issue, resume=True, *, wait=1: 0, True),
        (lambda repo, /, issue, resume=False, *, wait: 0, True),
        (lambda repo, /, issue, resume=False, *, wait=1, more: 0, True),
    ],
)
def test_only_a_change_that_breaks_a_caller_counts(later, breaks):
    before = python_api.parameters_shown("(repo, /, issue, resume=False, *, wait=1) -> Job")
    now = list(inspect.signature(later).parameters.values())
    found = python_api.parameter_problems(before, now)
    assert bool(list(found)) == breaks


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        ({"--seed": {"default": 0}, "--new": {"required": False}}, False),
        ({"--seed": {"default": 0}, "--new": {"required": True}}, True),
        ({"--seed": {"default": 1}}, True),
        ({}, True),
    ],
)
def test_an_interface_may_only_grow(later, breaks):
    assert bool(list(interfaces.losses({"--seed": {"default": 0}}, later))) == breaks
