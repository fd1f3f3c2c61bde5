import argparse
import contextlib
import signal
import threading
import time

from demo.cast import add_repositories
from demo.engines import ENDINGS, play
from demo.server import ConsoleServer
from talon_conformance.operating import Operator
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.simulator import Simulator


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo")
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Simulator() as simulator, simulator.world(resolve("reference").installation) as world:
        world.git.provision(REPO)
        world.engine.on_start = lambda engine: play(world, engine)
        operator = Operator(world)
        add_repositories(operator)
        operator.boot(worker_concurrency=2)
        with ConsoleServer(world, port) as server, contextlib.suppress(KeyboardInterrupt):
            threading.Thread(target=server.serve_forever, daemon=True).start()
            print(f"The panel is at {server.url} until Ctrl-C. Everything behind it is simulated.")
            print("A run takes 35 s, two at a time. The issue's last digit picks what it does:")
            for digit, (words, _) in ENDINGS.items():
                print(f"  {digit}  {words}")
            while True:
                time.sleep(0.5)
                with server.lock:
                    world.advance(0.5)


main()
