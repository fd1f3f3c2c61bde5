"""A test can give the engine further flags and subcommands, and GitHub further endpoints."""

import json

import pytest

from talon_conformance._run.targets_side import hints_of
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.engine import _arguments
from talon_simulator.engine.interface import Additions, Flag
from talon_simulator.errors import SimulatorError
from talon_simulator.github.http import API, Request, Response

CLAIM = ["claim", "--repo", REPO, "--issue", "7"]
ADDED = Additions(
    flags=(
        Flag("--effort", ("claim",), takes_value=True, choices=("low", "high")),
        Flag("--backend", ("claim",), takes_value=True, choices=("claude", "gemini")),
        Flag("--max-turns", ("claim",), takes_value=True),
        Flag("--resume", ("review",)),
    ),
    commands=("review",),
)


def test_declared_flags_are_parsed_beside_the_usual_ones():
    words = [*CLAIM, "--effort", "low", "--backend", "gemini", "--max-turns", "5"]
    options = _arguments.parse(words, additions=ADDED)
    assert (options.effort, options.backend, options.max_turns) == ("low", "gemini", 5)


def test_declared_subcommand_takes_its_flags_and_any_arguments():
    assert _arguments.parse(["review", "--resume", "12"], additions=ADDED).arguments == ["12"]
    assert "--resume" in _arguments.help_for(["review", "--help"], additions=ADDED)


@pytest.mark.parametrize(
    "words",
    [
        [*CLAIM, "--effort", "some"],
        ["batch", "--prd", "x", "--effort", "low"],
        ["review", "--pr=1"],
    ],
)
def test_what_is_not_declared_is_still_refused(words):
    with pytest.raises(_arguments.UsageError):
        _arguments.parse(words, additions=ADDED)


def get(world, path, *, token=True):
    headers = {"User-Agent": "test"}
    headers |= {"Authorization": f"Bearer {world.github.token}"} if token else {}
    response = world.github.handle(Request("GET", API + path, headers))
    return response.status, json.loads(response.body)


def test_added_route_answers_behind_the_usual_checks(world):
    world.github.add_repository(REPO).private = True
    world.github.add_route(
        "GET", "/repos/{owner}/{repo}/releases/tags/{tag}", lambda request, **parts: parts
    )
    parts = {"owner": "acme", "repo": "kite", "tag": "v/1"}
    assert get(world, f"/repos/{REPO}/releases/tags/v%2F1") == (200, parts)
    assert get(world, f"/repos/{REPO}/releases/tags/v1", token=False)[0] == 404
    assert hints_of(world) == []


def test_latest_route_wins_and_may_lie_outside_a_repository(world):
    world.github.add_route("GET", "/user", {"login": "kite"})
    assert get(world, "/user") == (200, {"login": "kite"})
    world.github.add_route("get", "/user", Response.of({}, 403))
    assert get(world, "/user") == (403, {})


@pytest.mark.parametrize("path", ["user", "/user?page=1", "/repos/{a}/{a}"])
def test_malformed_route_is_refused(world, path):
    with pytest.raises(SimulatorError, match="route"):
        world.github.add_route("GET", path, {})


def test_failure_names_an_endpoint_that_is_not_modelled(world):
    world.github.add_repository(REPO)
    assert get(world, f"/repos/{REPO}/pulls/9")[0] == 404
    assert hints_of(world) == []
    assert get(world, f"/repos/{REPO}/releases?page=2")[0] == 404
    (hint,) = hints_of(world)
    assert f"GET /repos/{REPO}/releases is not modelled" in hint


def test_pull_request_of_a_worktree_on_main_has_a_branch_of_its_own(world):
    engine = Talon(world).boot().claim().engine
    engine.begin_work().git("switch", "--ignore-other-worktrees", "main")
    assert engine.open_pull().branch != "main"
