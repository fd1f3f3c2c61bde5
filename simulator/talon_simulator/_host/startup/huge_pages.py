"""Makes forking cheaper. The kernel copies and frees one entry a page, so pages should be few."""

import ctypes
import re
from pathlib import Path

_MADV_COLLAPSE, _HUGE_PAGE = 25, 2 << 20
_HEAP = re.compile(rb"^(\w+)-(\w+) rw-p 0+ 00:00 0 *(?:\[heap\])?$", re.MULTILINE)


def collapse_heap() -> None:
    """Before Linux 6.1, or with no huge page free, nothing happens."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    for first, last in _HEAP.findall(Path("/proc/self/maps").read_bytes()):
        start, end = int(first, 16), int(last, 16)
        # Page by page, since it stops at the first that it cannot collapse.
        for page in range(start + -start % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
            madvise(page, _HUGE_PAGE, _MADV_COLLAPSE)
