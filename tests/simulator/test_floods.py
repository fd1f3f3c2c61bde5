"""A target that writes without end fails its case, long before the machine's disk is full."""

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.suite.staging import each
from talon_simulator._kernel import flood
from talon_simulator.errors import TargetFault, TargetUnusable
from talon_simulator.simulator import Simulator

FOR_EVER = "while True: print('x' * 9999)"


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(flood, "MOST_OUTPUT_BYTES", 4 << 20)
    monkeypatch.setattr(flood, "MOST_STORED_BYTES", 64 << 20)


@each(
    "code",
    {
        "print": FOR_EVER,
        "stderr": "while True: sys.stderr.write('x' * 9999)",
        "child": "subprocess.run(['yes'])",
        "over-time": "while True: print('x' * 99_999); await asyncio.sleep(1)",
        "log": "import talon_reference.feature as it\n"
        "exec(compile('while True: __import__(\"logging\").warning(\"x\")', it.__file__, 'exec'))",
        "file": "subprocess.run(['yes'], stdout=open('big', 'w'))",
    },
)
def test_flood_is_the_targets_fault(run, world, code):
    with pytest.raises(TargetFault, match="MiB") as raised:
        run(code)
    assert raised.value.code == "flood"


def test_much_output_below_the_limit_is_fine(run, world):
    assert run("print('x' * 3_000_000); return 1") == 1


def test_flood_on_import_makes_the_target_unusable():
    source = f"{(PACKAGE / '__init__.py').read_text()}\n{FOR_EVER}\n"
    with (
        edited_copy({"__init__.py": source}) as target,
        Simulator() as simulator,
        pytest.raises(TargetUnusable, match="4 MiB"),
    ):
        simulator.warm_up(target.installation)
