"""Standard output and error that outlive their reader, as in `| head -1`."""

import io
import sys
from typing import Any, TextIO


class _IgnoringClosedPipe(io.FileIO):
    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def ignore_closed_pipes() -> None:
    """What nobody reads is dropped. The command still finishes, and exits with its verdict."""
    sys.stdout, sys.stderr = _reopened(sys.stdout), _reopened(sys.stderr)


def _reopened(stream: TextIO | None) -> TextIO:
    if stream is None:  # closed before the start
        return io.StringIO()
    raw = _IgnoringClosedPipe(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, errors="backslashreplace", line_buffering=True
    )
