"""A sample of the other cases runs again, in a world whose difference must not matter."""

import hashlib
import importlib
import inspect
import os
import pkgutil
from functools import partial

import pytest

from talon_conformance import suite
from talon_conformance._run.stash import COMPARISON, OPTIONS
from talon_conformance.suite._shared.ci import GREEN
from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.errors import NotApplicable, TargetFault

AREAS = ("cancel", "config", "dispatch", "job", "preserved", "progress", "tools", "workspace")
SAMPLE = 5


def sample_of(area, seed, size):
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
    cases.sort(key=lambda it: hashlib.sha256(f"{seed}{it.__name__}".encode()).digest())
    return cases[:size]


def failure_of(case, config, new_world, vary=lambda world: None):
    config.stash[COMPARISON] = None
    with new_world as world:
        wanted = inspect.signature(case).parameters
        try:
            world.git.provision(REPO)
            vary(world)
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
            compared = f"{failure} {config.stash[COMPARISON]}"  # the message cuts long values short
            is_a_spelling = world.root.is_symlink() and str(world.root.resolve()) in compared
            return None if is_a_spelling else str(failure).partition("\n")[0]
    return None


def assert_no_worse(simulator, config, area, paths="plain", vary=lambda world: None, size=SAMPLE):
    options = config.stash[OPTIONS]
    world = partial(simulator.world, options.target.installation, seed=options.seed)
    # One text, since a baseline records which keys differ, and another seed samples other cases.
    worse = "; ".join(
        f"{case.__name__}: {failure}"
        for case in sample_of(area, options.seed, size)
        if (failure := failure_of(case, config, world(paths=paths), vary))
        if not failure_of(case, config, world())
    )
    assert worse == "", "each case that passes in a plain world passes in this one"


@clause("luck.varied-world")
@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize("paths", ["spaces", "linked"])
def test_paths(simulator, pytestconfig, area, paths):
    """Some cases of an area run where every path has spaces, or leads through a link."""
    assert_no_worse(simulator, pytestconfig, area, paths)


@clause("luck.varied-world")
@pytest.mark.parametrize("area", ["cancel", "job", "progress"])
def test_relative_storage_path(simulator, pytestconfig, area):
    """Some cases of an area run where `storage_path` starts from the host's working directory."""

    def vary(world):
        world.agent.working_directory, world.agent.setup.storage = world.root, "relative"

    assert_no_worse(simulator, pytestconfig, area, vary=vary)


@clause("luck.varied-world")
def test_storage_path_turns_relative_under_a_job(talon):
    """The agent restarts with another spelling of its `storage_path`, and then the job ends."""
    job = talon.claim()
    talon.agent.setup.storage = "relative"
    talon.boot()
    job.engine.finish()
    assert job.wake().payload["status"] == "complete", "the job ends as it would have"


def capitalise_on_github(world):
    world.github.rename(world.github.repository(REPO), REPO.title())


@clause("luck.varied-world")
@pytest.mark.parametrize("area", ["disposition", "rescue"])
def test_letter_case(simulator, pytestconfig, area):
    """An area's simple cases run where GitHub, unlike the agent, has capitals in the name."""
    assert_no_worse(simulator, pytestconfig, area, vary=capitalise_on_github, size=None)


@clause("luck.varied-world")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", "checks_failed")})
def test_letter_case_of_a_run(pipeline, world, conclusion, verdict):
    """GitHub and the summary's address have capitals in the name, and the run has none."""
    capitalise_on_github(world)
    run = pipeline.run()
    engine = run.job().engine
    engine.begin_work().commit()
    finish_with_pull(engine, conclusion)
    assert verdict in run.end(), "the run's outcome follows the check"


@clause("luck.varied-world")
def test_settings_are_edited_within_one_second(talon, world):
    """The file keeps its size, and its time on a file system that stores whole seconds."""
    limits = []
    for issue, turns in enumerate((31, 32), start=1):
        world.settings.set("preference", max_turns=turns)
        os.utime(world.settings.path, (world.clock.now.timestamp(),) * 2)
        engine = talon.claim(issue).engine
        limits.append(engine.argv[engine.argv.index("--max-turns") + 1])
        engine.finish()
    assert limits == ["31", "32"], "each claim uses the settings as they are then"
