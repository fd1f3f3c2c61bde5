"""The real process behind every simulated program. It does only what the world tells it.

Run by path as `puppet.py ADDRESS PROGRAM ARGUMENT...`. It starts thousands of times in a run, so
it imports only built-in modules: `json`, `socket` and `signal` would double its start-up time.
An order is a line of words; text travels as hexadecimal.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys

WORLD_IS_GONE = 70


def obey(address: str, program: str, argv: list[str], environment: dict[bytes, bytes]) -> None:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    about = marshal.dumps((argv, posix.getcwd(), environment, posix.getpid(), posix.getpgrp()))
    introduction = f'{{"program": "{program.encode().hex()}", "about": "{about.hex()}"}}\n'
    connection.sendall(introduction.encode())
    with open(connection.fileno(), "rb", closefd=False) as orders:
        for line in orders:
            verb, number, *text = line.split()
            if verb == b"write":
                with open(int(number), "wb", closefd=False) as stream:
                    stream.write(bytes.fromhex(b"".join(text).decode()))
            elif verb == b"ignore":
                _signal.signal(int(number), _signal.SIG_IGN)
            elif verb == b"exit":
                posix._exit(int(number))
            elif verb == b"fork" and posix.fork() == 0:
                connection.close()
                if not int(number):
                    posix.closerange(3, 4096)
                obey(address, "child", [], {})
            connection.sendall(b'{"done": true}\n')
    posix._exit(WORLD_IS_GONE)


if __name__ == "__main__":
    # Python would turn SIGINT into a traceback; a compiled program just ends.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    obey(sys.argv[1], sys.argv[2], sys.argv[3:], posix.environ)
