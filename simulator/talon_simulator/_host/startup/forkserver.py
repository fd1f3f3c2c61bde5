"""Keeps the workers of `multiprocessing`'s fork server, the default in Python 3.14, in the world.

The server is normally a new interpreter, which would be on the real clock and outside the egress
guard. Here it is a fork of the host. Its workers still get their work pickled, and no open file.
"""

import os
import sys
import threading
import traceback
from collections.abc import Sequence
from multiprocessing import forkserver, util
from typing import Any, NoReturn


def install() -> None:
    spawn = util.spawnv_passfds

    def start(path: bytes, words: Sequence[Any], kept: Sequence[int]) -> int:
        command = [str(it) for it in words[words.index("-c") :]] if "-c" in words else ["", ""]
        if "multiprocessing.forkserver" not in command[1]:
            return spawn(path, words, kept)
        return os.fork() or _serve(command, kept)

    util.spawnv_passfds = start  # type: ignore[assignment]


def _serve(command: list[str], kept: Sequence[int]) -> NoReturn:
    try:
        # Replaced and not closed: objects of the host still hold these numbers, and may close them.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, nothing, *kept}:
            os.dup2(nothing, descriptor, inheritable=False)
        vars(forkserver)["_forkserver"]._lock = threading.Lock()  # the host holds it just now
        sys.argv = [command[0], *command[2:]]
        exec(command[1], {})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
