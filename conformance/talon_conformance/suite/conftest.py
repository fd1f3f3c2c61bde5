import functools
import gc
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from talon_conformance import catalogue
from talon_conformance._profiles import leaving_out
from talon_conformance._run.extensions import is_offered
from talon_conformance._run.lacking import lacked_profiles
from talon_conformance._run.stash import CASE_ID, OPTIONS, SIMULATOR, WORLD
from talon_conformance._triggering import Triggers
from talon_conformance.errors import TargetLacks
from talon_conformance.operating import Operator
from talon_conformance.suite._shared.credentials import BILLING, CLAUDE
from talon_conformance.suite.gate import Gate
from talon_conformance.targets.resolve import resolve_again
from talon_conformance.vocabulary import REPO, Job, Row, Talon
from talon_simulator import calls
from talon_simulator.git import Checkout
from talon_simulator.github.model import Repository
from talon_simulator.simulator import Simulator
from talon_simulator.world import World


@pytest.fixture(scope="session")
def simulator(pytestconfig: pytest.Config) -> Iterator[Simulator]:
    options = pytestconfig.stash[OPTIONS]
    if options.remote:
        options.target = resolve_again(options.target, options.host)
    with pytestconfig.stash.get(SIMULATOR, None) or Simulator(
        options.host,
        watchdog_s=options.watchdog_s,
        scratch=options.scratch,
        coverage=options.coverage,
    ) as started:
        started.echoes, started.debugs = options.echoes, options.debugs
        started.warm_up(options.target.installation)
        gc.freeze()  # or every full collection would walk all the collected cases
        yield started
        gc.unfreeze()


@pytest.fixture(scope="session")
def profiles_left_out(simulator: Simulator, pytestconfig: pytest.Config) -> frozenset[str]:
    options = pytestconfig.stash[OPTIONS]
    if not options.selection.profiles:
        return frozenset()
    with simulator.world(options.target.installation, seed=options.seed) as world:
        return lacked_profiles(world) - set(options.selection.profiles)


@pytest.fixture(scope="session")
def offers(simulator: Simulator, pytestconfig: pytest.Config) -> Callable[[str], bool]:
    """Whether the target has the extension of this name. It is asked once, when a case needs it."""
    options = pytestconfig.stash[OPTIONS]

    @functools.cache
    def ask(profile: str) -> bool:
        with simulator.world(options.target.installation, seed=options.seed) as world:
            return is_offered(catalogue.EXTENSIONS[profile], world)

    return ask


@pytest.fixture
def world(
    simulator: Simulator,
    profiles_left_out: frozenset[str],
    offers: Callable[[str], bool],
    request: pytest.FixtureRequest,
) -> Iterator[World]:
    """A fresh world around the target, with no agent running yet."""
    options = request.config.stash[OPTIONS]
    marker = request.node.get_closest_marker("clause")
    extension = marker and catalogue.EXTENSIONS.get(catalogue.find(marker.args[0]).profile)
    if extension and not offers(extension.profile):
        raise TargetLacks(extension.why_not_applicable)
    simulator.coverage_label = request.node.stash.get(CASE_ID, request.node.name)
    with (
        leaving_out(profiles_left_out),
        simulator.world(options.target.installation, seed=options.seed) as fresh,
    ):
        request.node.stash[WORLD] = fresh
        yield fresh
        del request.node.stash[WORLD]


@pytest.fixture
def cold(world: World) -> Talon:
    """A configured agent with a workspace for `REPO`, not booted yet."""
    world.git.provision(REPO)
    return Talon(world)


@pytest.fixture
def talon(cold: Talon) -> Talon:
    return cold.boot()


@pytest.fixture
def pipeline(cold: Talon) -> Talon:
    """A booted agent that has opted in to the autonomous pipeline."""
    return cold.boot("autonomous")


@pytest.fixture
def triggers(cold: Talon) -> Triggers:
    """Those of a booted agent whose policy allows them."""
    allowed = Triggers(cold).allow()
    cold.boot()
    return allowed


@pytest.fixture
def cold_operator(cold: Talon) -> Operator:
    """A configured host feature with its services, not started yet."""
    return Operator(cold.world)


@pytest.fixture
def operator(cold_operator: Operator) -> Operator:
    return cold_operator.boot()


@pytest.fixture
def repo(cold: Talon) -> Repository:
    return cold.world.github.repository(REPO)


@pytest.fixture
def gate(pipeline: Talon) -> Gate:
    return Gate(pipeline)


@pytest.fixture
def clone(cold: Talon) -> Checkout:
    return cold.world.git.workspace(REPO)


@pytest.fixture
def job(talon: Talon) -> Job:
    return talon.claim()


@pytest.fixture
def worktree(job: Job) -> Checkout:
    return job.engine.begin_work()


@pytest.fixture
def contributed(talon: Talon) -> Row:
    return talon.agent.ask(calls.Contributions())


@pytest.fixture
def keyed(cold: Talon) -> Talon:
    """An agent whose environment would let an engine bill the operator."""
    cold.agent.environment |= {name: f"value of {name}" for name in (*BILLING, *CLAUDE)}
    return cold.boot()


@pytest.fixture
def env(world: World) -> Path:
    """Where the `.env` of an empty project would be."""
    (world.root / "project").mkdir()
    return world.root / "project" / ".env"
