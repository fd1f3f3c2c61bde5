"""A sample of the other cases runs again, in a world whose difference must not matter."""

import hashlib
import importlib
import inspect
import pkgutil

import pytest

from talon_conformance import suite
from talon_conformance._run.stash import OPTIONS
from talon_conformance.suite.staging import clause
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.errors import NotApplicable, TargetFault

AREAS = ("cancel", "config", "dispatch", "job", "preserved", "progress", "tools", "workspace")
SAMPLE = 5


def sample_of(area, seed):
    """By a hash of each name, so that a new case displaces at most one of them."""
    package = importlib.import_module(f"{suite.__name__}.{area}")
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    cases = [
        case
        for module in modules
        for name, case in vars(importlib.import_module(module.name)).items()
        if name.startswith("test_")
        if set(inspect.signature(case).parameters) <= {"talon", "world", "job", "worktree"}
    ]
    return sorted(cases, key=lambda it: hashlib.sha256(f"{seed}{it.__name__}".encode()).digest())[
        :SAMPLE
    ]


def failure_of(case, new_world):
    with new_world as world:
        wanted = inspect.signature(case).parameters
        try:
            world.git.provision(REPO)
            given = {"world": world, "talon": Talon(world).boot()}
            if "job" in wanted or "worktree" in wanted:
                given["job"] = given["talon"].claim()
            if "worktree" in wanted:
                given["worktree"] = given["job"].engine.begin_work()
            case(**{name: given[name] for name in wanted})
        except NotApplicable:
            return None
        except (AssertionError, TargetFault) as failure:
            # A case may compare two spellings of one path, and the target may use either.
            is_a_spelling = world.root.is_symlink() and str(world.root.resolve()) in str(failure)
            return None if is_a_spelling else str(failure).partition("\n")[0]
    return None


@clause("luck.varied-world")
@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("paths", ["spaces", "linked"])
def test_paths(simulator, pytestconfig, area, paths):
    """Some cases of an area run where every path has spaces, or leads through a link."""
    options = pytestconfig.stash[OPTIONS]

    def world(**variation):
        return simulator.world(options.target.installation, seed=options.seed, **variation)

    worse = {
        case.__name__: failure
        for case in sample_of(area, options.seed)
        if (failure := failure_of(case, world(paths=paths))) and not failure_of(case, world())
    }
    assert worse == {}, "each case that passes with plain paths passes with these"
