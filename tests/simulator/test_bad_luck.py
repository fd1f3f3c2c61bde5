"""Where a target can be held, how its programs fail, and what is counted as a leak."""

import pytest

from talon_simulator import calls
from talon_simulator.events import FaultFired

LAUNCH = "asyncio.create_subprocess_exec('true', 'now')"


@pytest.mark.parametrize(
    ("code", "place"),
    [
        (f"await (await asyncio.create_task({LAUNCH})).wait()", "before true now takes effect"),
        ("await asyncio.to_thread(int)", "before a thread hands back its result"),
        (
            "await feature.agent.execute_named_tool('signal_dispatch', {}, session_id='')",
            "before execute_named_tool takes effect",
        ),
    ],
)
def test_target_is_held_where_a_real_machine_may_be_slow(world, run, code, place):
    with world.agent.failing("hold", seconds=7):
        run(code)
    assert world.trace.of(FaultFired)[0].detail.startswith(place)
    assert world.clock.seconds == 7


def test_limit_holds_several_points_in_a_row(world, run):
    with world.agent.failing("hold", limit=2):
        run("for _ in range(3): await asyncio.to_thread(int)")
    assert world.clock.seconds == 2


def test_only_the_chosen_program_fails(world, run):
    with world.agent.failing("program_fails", at=2):
        assert run("return [subprocess.call(['true']) for _ in range(3)]") == [0, 1, 0]


def test_fault_can_be_armed_before_a_boot(world):
    world.agent.crash()
    with world.agent.failing("slow_disk"):
        world.agent.boot()


def test_temporary_file_counts_wherever_it_is_until_it_is_renamed(world, run):
    def counted():
        return world.agent.ask(calls.Resources())["temporary files"]

    before = counted()
    path = run("import tempfile; return tempfile.mkstemp(dir=os.environ['HOME'])[1]")
    assert counted() == before + 1
    run(f"os.rename({path!r}, {path + '.kept'!r})")
    assert counted() == before
