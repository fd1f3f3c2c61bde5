"""An import sees the world of the host that it is for."""

import contextlib
import py_compile
from pathlib import Path

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.suite.staging import each
from talon_simulator.errors import TargetUnusable
from talon_simulator.simulator import Simulator

HEALTH = "        return dict(redact(quick_report(self.talon)))"


@contextlib.contextmanager
def feature_with(on_import, health, **files):
    source = (PACKAGE / "feature.py").read_text()
    assert HEALTH in source
    edited = f"import os\n{on_import}\n" + source.replace(HEALTH, f"        return {health}")
    with edited_copy({"feature.py": edited, **files}) as target:
        yield target.installation


def health_in(world):
    world.agent.boot()
    return world.agent.call("plain_health")["answer"]


@each(
    "use",
    {
        "path": ("os.environ['PATH']", lambda world: world.environment()["PATH"]),
        "token": ("os.environ['GITHUB_TOKEN']", lambda world: world.github.token),
        "home": ("os.path.expanduser('~')", lambda world: str(world.home)),
        "which": ("__import__('shutil').which('gh')", lambda it: f"{it.programs.directory}/gh"),
        "copy": ("dict(os.environ)['HOME']", lambda world: str(world.home)),
    },
)
def test_import_reads_each_worlds_environment(talon_simulator, use):
    expression, expected = use
    with feature_with(f"SEEN = {expression}", "SEEN") as installation:
        for _ in range(2):
            with talon_simulator.world(installation) as world:
                assert health_in(world) == expected(world)


def test_thread_that_an_import_starts_runs_in_the_host(talon_simulator):
    start = (
        "import concurrent.futures as f\nPOOL = f.ThreadPoolExecutor(1)\nPOOL.submit(int).result()"
    )
    with (
        feature_with(start, "POOL.submit(int, '7').result()") as installation,
        talon_simulator.world(installation) as world,
    ):
        assert health_in(world) == 7


def test_library_that_cannot_be_simulated_is_named_with_a_remedy(talon_simulator):
    stand_in = {"../uvloop.py": ""}
    with (
        feature_with("import uvloop", "None", **stand_in) as installation,
        pytest.raises(TargetUnusable, match=r"uvloop cannot be simulated: .* Use asyncio's own"),
    ):
        talon_simulator.warm_up(installation)
    optional = "try:\n    import uvloop\nexcept ImportError:\n    uvloop = None"
    with (
        feature_with(optional, "uvloop is None", **stand_in) as installation,
        talon_simulator.world(installation) as world,
    ):
        assert health_in(world) is True


def test_what_the_hosts_package_reads_leaves_the_import_shared(talon_simulator):
    stand_in = {"../kestrel_feature_workflows.py": "import os\nHOME = os.environ['HOME']"}
    on_import = "import kestrel_feature_workflows; PID = os.getpid()"
    with (
        feature_with(on_import, "PID", **stand_in) as feature,
        talon_simulator.world(feature) as world,
    ):
        assert health_in(world) == talon_simulator.zygote(feature).pid


def test_damaged_byte_code_does_not_count_against_the_target():
    with edited_copy({}) as target, Simulator() as simulator:
        compiled = Path(py_compile.compile(target.code / "feature.py"))
        compiled.write_bytes(compiled.read_bytes()[:100])
        with simulator.world(target.installation) as world:
            world.agent.boot()
            assert world.agent.tool("talon_status").status == "ok"
