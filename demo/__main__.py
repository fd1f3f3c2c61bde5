import argparse
import contextlib
import itertools
import signal
import threading
import time

from demo.server import ConsoleServer
from talon_conformance.operating import Operator
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.engine.run import EngineRun
from talon_simulator.simulator import Simulator
from talon_simulator.world import World

_LINE_EVERY_S = 4
_WORK = ("Reading the issue", "Planning", "Editing kite.py", "Running the tests", "Reviewing")
_ENDINGS = {
    7: ("blocked", "The issue asks for metres and the spec for feet. Which is right?"),
    9: ("failed", "The tests still fail after three iterations."),
}


def _script(world: World, engine: EngineRun) -> None:
    lines = itertools.chain(_WORK, _WORK[2:])

    def go_on() -> None:
        if not engine.alive:
            return
        if not engine.stopped:
            if (line := next(lines, None)) is None:
                ending = _ENDINGS.get(engine.subject % 10)
                has_pull = ending is None and engine.options.issue
                engine.finish(*ending or (), pull=engine.open_pull() if has_pull else None)
                return
            engine.print(f"{line}\n")
        world.clock.after(_LINE_EVERY_S, go_on)

    go_on()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo")
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Simulator() as simulator, simulator.world(resolve("reference").installation) as world:
        world.git.provision(REPO)
        world.engine.on_start = lambda engine: _script(world, engine)
        Operator(world).boot(worker_concurrency=2)
        with ConsoleServer(world, port) as server, contextlib.suppress(KeyboardInterrupt):
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(f"The panel is at {server.url} until Ctrl-C. Everything behind it is simulated.")
            print("A run takes 35 s. Issue 7 stops to ask, 9 fails, and 8 opens a pull request.")
            while True:
                time.sleep(0.5)
                with server.lock:
                    world.advance(0.5)


main()
