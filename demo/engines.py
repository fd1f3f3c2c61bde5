"""What the demo's engines do. The last digit of the issue's number picks the ending."""

from collections.abc import Callable

from talon_simulator.engine.run import EngineRun
from talon_simulator.world import World

_LINE_EVERY_S = 4
_WORK = ("Reading the issue", "Planning", "Editing the code", "Running the tests", "Reviewing")


def _open_pull(engine: EngineRun) -> None:
    engine.finish(pull=engine.open_pull())


def _print_much(engine: EngineRun) -> None:
    passed = "\x1b[32mPASSED\x1b[0m"
    engine.print("".join(f"test_flight.py::test_gust[{n}] {passed}\n" for n in range(1, 301)))
    _open_pull(engine)


def _crash(engine: EngineRun) -> None:
    engine.print("MemoryError\n", stderr=True)
    engine.exit(1)


ENDINGS: dict[int, tuple[str, Callable[[EngineRun], None]]] = {
    1: ("works until it is cancelled", lambda engine: engine.print("Thinking…\n")),
    2: ("is killed", lambda engine: engine.kill_group()),
    3: ("prints 300 coloured lines", _print_much),
    4: ("exits with no summary", lambda engine: engine.exit(0)),
    5: ("crashes", _crash),
    6: ("asks before it starts", lambda engine: engine.finish("clarifying", "Which kite is it?")),
    7: (
        "stops to ask",
        lambda engine: engine.finish(
            "blocked", "The issue asks for metres and the spec for feet. Which is right?"
        ),
    ),
    8: ("opens a pull request", _open_pull),
    9: (
        "fails",
        lambda engine: engine.finish("failed", "The tests still fail after three iterations."),
    ),
    0: ("completes with no pull request", lambda engine: engine.finish()),
}


def play(world: World, engine: EngineRun) -> None:
    lines = iter(_WORK + _WORK[2:])
    is_claim = engine.options.command == "claim"
    _, end = ENDINGS[engine.subject % 10 if is_claim else 0]

    def go_on() -> None:
        if not engine.alive:
            return
        if not engine.stopped:
            if (line := next(lines, None)) is None:
                end(engine)
                return
            engine.print(f"{line}\n")
        world.clock.after(_LINE_EVERY_S, go_on)

    go_on()
