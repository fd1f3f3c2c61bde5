"""The kernel takes only 107 bytes as the path of a unix socket, and TMPDIR may be longer."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

_LONGEST = 107


@contextlib.contextmanager
def shortened(address: Any) -> Iterator[Any]:
    """An address of the same socket, good within the block."""
    path = os.fsencode(address) if isinstance(address, str | bytes) else b""
    if len(path) <= _LONGEST or b"\0" in path:
        yield address
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder or b".", os.O_PATH)
    try:
        yield b"/proc/self/fd/%d/%s" % (descriptor, name)
    finally:
        os.close(descriptor)
