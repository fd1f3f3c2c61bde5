"""The pytest plug-in that gives your own tests a simulated world.

pytest loads it wherever the kit is installed. Until a test asks for one of its fixtures it adds
two options and two markers, and imports nothing more, unless the project has a table
`[tool.talon-conformance]`.
"""

import re
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from talon_conformance.vocabulary import Talon
    from talon_simulator.installation import HostKind, Installation
    from talon_simulator.simulator import Simulator
    from talon_simulator.world import World

__all__: list[str] = []

pytest.register_assert_rewrite("talon_conformance.examples")

_WORLD = pytest.StashKey["World"]()
_TABLE = re.compile(rb"""(?m)^[^#\n]*\btool\s*\.\s*["']?talon[-_]conformance""")
_TARGET_HELP = "the Talon feature in the `world` fixture; by default, the one installed here"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("talon-conformance")
    group.addoption("--talon-target", metavar="T", help=_TARGET_HELP)
    group.addoption("--talon-host", choices=["simulated", "sovereign"], default="simulated")
    parser.addini("talon_target", _TARGET_HELP)


def pytest_configure(config: pytest.Config) -> None:
    line = "breaks(invariant, ...): the test breaks these invariants of a Talon feature on purpose"
    config.addinivalue_line("markers", line)
    config.addinivalue_line("markers", "clause(id): the clause that a Talon feature's case judges")


def pytest_sessionstart(session: pytest.Session) -> None:
    """In a project that has settings, its own cases and scenario files are tests too."""
    settings_file = Path("pyproject.toml")
    if not (settings_file.is_file() and _TABLE.search(settings_file.read_bytes())):
        return
    from talon_conformance._extending import folder, settings
    from talon_conformance.errors import BadInput

    try:
        given = settings.enforce()
        folder.load(given.folder)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    if given.folder:
        for name in ("_own_cases", "_own_fixtures"):
            session.config.pluginmanager.import_plugin(f"talon_conformance.{name}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if world := item.stash.get(_WORLD, None):
        from talon_conformance._invariants.checker import first_violations
        from talon_conformance._run.marks import arguments

        lines = [
            f"The invariant {it.invariant} is broken at virtual second {it.at:g}: "
            f"expected {it.expected}; observed: {it.observed}. If the test means to break it, "
            f'mark it with @pytest.mark.breaks("{it.invariant}").'
            for it in first_violations(world, arguments(item, "breaks"))
        ]
        if lines:
            pytest.fail("\n".join(lines), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (world := item.stash.get(_WORLD, None)):
        from talon_conformance._run.targets_side import sections_of

        report.sections += sections_of(world).items()
    return report


@pytest.fixture(scope="session")
def talon_installation(pytestconfig: pytest.Config) -> "Installation":
    """Where the target can be imported."""
    from talon_conformance._extending import settings
    from talon_conformance.errors import BadInput
    from talon_conformance.targets.resolve import resolve
    from talon_simulator.errors import SimulatorError

    spec = pytestconfig.option.talon_target or pytestconfig.getini("talon_target")
    spec = spec or settings.in_force().target
    try:
        return resolve(spec or sys.executable, pytestconfig.option.talon_host).installation
    except (BadInput, SimulatorError) as error:
        problem = f"{error}\nName the feature with --talon-target, or talon_target in pytest's ini."
    pytest.fail(problem, pytrace=False)


@pytest.fixture(scope="session")
def talon_simulator(
    pytestconfig: pytest.Config, talon_installation: "Installation"
) -> Iterator["Simulator"]:
    """What all worlds of a session share."""
    from talon_simulator.simulator import Simulator

    host: HostKind = pytestconfig.option.talon_host
    with Simulator(host) as simulator:
        simulator.echoes = simulator.debugs = pytestconfig.getoption("capture", None) == "no"
        simulator.warm_up(talon_installation)
        yield simulator


@pytest.fixture
def world(
    talon_simulator: "Simulator", talon_installation: "Installation", request: pytest.FixtureRequest
) -> Iterator["World"]:
    """A fresh machine around the target, with its engine, git remotes, GitHub and clock.

    No agent runs yet. The test fails if the target tried to reach anything but GitHub, or if it
    broke an invariant that the test does not name in `@pytest.mark.breaks`.
    """
    with talon_simulator.world(talon_installation) as fresh:
        request.node.stash[_WORLD] = fresh
        yield fresh
        fresh.verify()
        del request.node.stash[_WORLD]


@pytest.fixture
def talon(world: "World") -> "Talon":
    """The booted agent of `world`, with a workspace for `acme/kite`."""
    from talon_conformance.vocabulary import REPO, Talon

    world.git.provision(REPO)
    return Talon(world).boot()
