"""A program written against a release keeps working."""

import pkgutil

import pytest

from compatibility import interfaces, python_api, tour
from talon_conformance._invariants.in_cases import RULES
from talon_conformance._run import runner
from talon_conformance._selection import released_editions


def problems_with(promised, describe):
    problems = []
    for name, promise in promised.items():
        try:
            problems += [f"{name}: {it}" for it in python_api.shortfalls(promise, describe(name))]
        except (AttributeError, ImportError) as error:
            problems.append(f"{name}: {error}")
    return problems


def test_names_can_be_imported_and_called(recorded):
    def describe(name):
        module, _, within = name.partition(":")
        owner, _, member = within.partition(".")
        found = pkgutil.resolve_name(f"{module}:{owner}")
        return python_api.describe_member(found, member) if member else python_api.describe(found)

    assert problems_with(recorded("imports"), describe) == []


def test_world_hands_out_what_it_did(recorded, world):
    stops = tour.take(world)

    def describe(name):
        way, _, member = name.rpartition(".")
        return python_api.describe_member(tour.follow(stops, way), member)

    assert problems_with(recorded("world"), describe) == []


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


def released(repo, /, issue, resume=False, *, wait=1): ...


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
        (None, True),
    ],
)
def test_only_a_change_that_breaks_a_caller_counts(later, breaks):
    found = python_api.shortfalls(python_api.describe(released), python_api.describe(later))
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
