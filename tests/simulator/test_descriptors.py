"""A shortage of descriptors hits what the target opens, and nothing that varies by itself."""

import pytest


@pytest.mark.parametrize(
    "code",
    [
        "await asyncio.to_thread(time.sleep, 1)",
        "import importlib; importlib.invalidate_caches(); import wave",
    ],
    ids=["simulator-watches-a-thread", "import"],
)
def test_target_that_opens_nothing_is_not_hit(world, run, code):
    with world.agent.armed("no_descriptors") as fired:
        run(code)
    assert not fired()


def test_target_that_lists_what_the_simulator_lists_is_hit(world, run):
    code = "try: os.listdir('/proc/self/task')\nexcept OSError as error: return error.strerror"
    with world.agent.failing("no_descriptors"):
        assert run(code) == "Too many open files"
