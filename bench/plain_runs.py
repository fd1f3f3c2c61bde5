"""What the reference's proofs cost where nothing is wrong, beside the released reference."""

import statistics
import time
from collections.abc import Callable

from bench.feature import machine
from bench.figures import figure
from bench.kits import NO_WORSE, RELEASE, released
from talon_conformance.targets.resolve import in_place, resolve
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.installation import Installation
from talon_simulator.simulator import Simulator

_ROUNDS = 15


def _compare(name: str, milliseconds: Callable[[str], float]) -> None:
    times: dict[str, list[float]] = {RELEASE: [], "reference": []}
    for _ in range(_ROUNDS):  # in turns, so that a busy moment slows both
        for spec, taken in times.items():
            taken.append(milliseconds(spec))
    before, now = map(statistics.median, times.values())
    figure(name, now, "ms")
    figure(f"{name}, over {RELEASE}", now / before, "times", at_most=NO_WORSE)


def _green_run_ms(simulator: Simulator, installation: Installation, has_worktree: bool) -> float:
    """In the simulator, since it needs GitHub. The engine's own use of git is left out."""
    with simulator.world(installation) as world:
        world.git.provision(REPO)
        talon = Talon(world).boot("autonomous")
        began = time.perf_counter()
        run = talon.run()
        engine = run.job().engine
        launching_s = time.perf_counter() - began
        if has_worktree:
            engine.begin_work().commit()
        pull = engine.open_pull()
        pull.head.check("test")
        began = time.perf_counter()
        engine.finish(pull=pull)
        assert run.end() == "completed"
        return 1000 * (launching_s + time.perf_counter() - began)


def side_by_side() -> None:
    with machine(RELEASE) as before, machine("reference") as now:
        boxes = {RELEASE: before, "reference": now}
        _compare("a plain claim", lambda spec: boxes[spec].probe("claims")["claim_ms"])
    installations = {
        RELEASE: in_place(released().root / "reference"),
        "reference": resolve("reference").installation,
    }
    with Simulator() as simulator:
        _compare(
            "a plain green run", lambda spec: _green_run_ms(simulator, installations[spec], False)
        )
        _compare(
            "a green run that leaves its worktree",
            lambda spec: _green_run_ms(simulator, installations[spec], True),
        )
