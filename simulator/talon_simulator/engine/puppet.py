"""The real process behind every simulated program. It does only what the world tells it.

Run by path as `puppet.py ADDRESS PROGRAM ARGUMENT...`, with no site packages, so that it
starts in milliseconds.
"""

import json
import os
import signal
import socket
import sys

WORLD_IS_GONE = 70


def obey(address: str, introduction: dict[str, object]) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    connection.sendall(
        json.dumps({**introduction, "pid": os.getpid(), "pgid": os.getpgrp()}).encode() + b"\n"
    )
    orders = connection.makefile("rb")
    for line in orders:
        order = json.loads(line)
        if order["do"] == "write":
            with open(order["fd"], "wb", closefd=False) as stream:
                stream.write(order["text"].encode(errors="surrogateescape"))
        elif order["do"] == "ignore":
            signal.signal(order["signal"], signal.SIG_IGN)
        elif order["do"] == "exit":
            os._exit(order["code"])
        elif order["do"] == "fork" and os.fork() == 0:
            orders.close()
            connection.close()
            if not order["keep_descriptors"]:
                os.closerange(3, 4096)
            obey(address, {"program": "child", "argv": [], "cwd": "", "environment": {}})
        connection.sendall(b'{"done": true}\n')
    os._exit(WORLD_IS_GONE)


if __name__ == "__main__":
    # Python would turn SIGINT into a traceback; a compiled program just ends.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    world, program, *argv = sys.argv[1:]
    obey(
        world,
        {"program": program, "argv": argv, "cwd": os.getcwd(), "environment": dict(os.environ)},
    )
