"""The program that runs a trigger's script: `python relay.py STEM INTERPRETER ARGUMENT...`.

A script may outlive its agent and print without end, so its output cannot go straight to a file.
The relay bounds the log, which is its own stdout, and counts the firing lines. It keeps the count
in `STEM.report`, and after each change writes a byte to the pipe `STEM.bell`.

It stays after the script has exited, until the agent stops the group. Its hold on the identity
is what proves that the group, with whatever the script left in it, is still the trigger's.

It runs without site-packages, so it may import only the standard library.
"""

import codecs
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys

_FIRING_LINE = re.compile(rb"^TALON_FIRE: (.*)\n", re.MULTILINE)
_LOG_BYTES, _LOG_BYTES_KEPT = 1 << 20, 128 << 10
_LINE_BYTES, _RECENT_BYTES, _RECENT_LINES = 8 << 10, 16 << 10, 200
_READ_BYTES = 1 << 20
_RETRY_S = 15


class Log:
    """Past its limit it starts again, with the end of what it held."""

    def __init__(self) -> None:
        self._size = 0
        self._end = b""

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._end = (self._end + data)[-_LOG_BYTES_KEPT:]
        # A full disk costs some of the log, and nothing else.
        with contextlib.suppress(OSError):
            if self._size > _LOG_BYTES:
                os.ftruncate(1, 0)
                self._size, data = len(self._end), self._end
            os.write(1, data)


class Firings:
    """Counts all the firing lines, and keeps the latest and the first of a burst."""

    def __init__(self, taken_path: str) -> None:
        self.count = 0
        self.recent: list[str] = []
        self.opener: tuple[int, str] | None = None
        self._taken_path = taken_path
        self._unfinished = b""

    def add(self, data: bytes) -> bool:
        """Whether that completed a firing line."""
        # Progress output ends its lines with a carriage return.
        data = self._unfinished + data.replace(b"\r", b"\n")
        self._unfinished = data[data.rfind(b"\n") + 1 :][: 2 * _LINE_BYTES]
        if not (lines := _FIRING_LINE.findall(data)):
            return False
        if self._taken() == self.count:
            self.opener = (self.count + 1, _text_of(lines[0]))
        self.count += len(lines)
        self.recent = [*self.recent, *map(_text_of, lines[-_RECENT_LINES:])][-_RECENT_LINES:]
        size = sum(map(len, self.recent))
        while size > _RECENT_BYTES:
            size -= len(self.recent.pop(0))
        return True

    def _taken(self) -> int:
        """How many lines the agent has put into wakes."""
        try:
            with open(self._taken_path, "rb") as file:
                return int(file.read(20))
        except (OSError, ValueError):
            return 0


def _text_of(line: bytes) -> str:
    if len(line) <= _LINE_BYTES:
        return line.decode(errors="replace")
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(line[:_LINE_BYTES])
    # The cut may have split a secret, whose first half no mask would know.
    return re.sub(r"(?<=\s)\S{1,1024}\Z", "", text)


class Relay:
    def __init__(self, stem: str) -> None:
        self._report_path = f"{stem}.report"
        # Also for reading, so that a write neither fails nor waits while no agent listens.
        self._bell = os.open(f"{stem}.bell", os.O_RDWR | os.O_NONBLOCK)
        self._log, self._firings = Log(), Firings(f"{stem}.taken")
        self._facts: dict[str, object] = {}
        self._has_news = True
        self._is_told_to_stop = False
        self._pipes: dict[int, bool] = {}
        """The script's open pipes, each with whether it is its stdout."""

    def run(self, argv: list[str]) -> None:
        signals = self._listen_for_signals()
        script = self._start(argv)
        while True:
            if script and script.poll() is not None:
                self._note_exit(script.returncode)
                script = None
            if self._has_news:
                self._report()
            if self._is_told_to_stop and not (script or self._pipes):
                return
            timeout_s = _RETRY_S if self._has_news else None
            for ready in select.select([*self._pipes, signals], [], [], timeout_s)[0]:
                if ready == signals:
                    os.read(signals, _READ_BYTES)
                else:
                    self._read(ready)

    def _listen_for_signals(self) -> int:
        """A pipe that is readable once the script has exited, or SIGTERM has come."""

        def outlast_the_script(*_: object) -> None:
            self._is_told_to_stop = True

        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, outlast_the_script)
        return reading

    def _start(self, argv: list[str]) -> "subprocess.Popen[bytes] | None":
        (stdout, to_stdout), (stderr, to_stderr) = os.pipe(), os.pipe()
        self._pipes = {stdout: True, stderr: False}
        for pipe in self._pipes:
            os.set_blocking(pipe, False)
        try:
            # The one descriptor that it can inherit is the identity.
            script = subprocess.Popen(argv, stdout=to_stdout, stderr=to_stderr, close_fds=False)
        except OSError as error:
            self._facts["failure"] = f"{argv[0]} cannot be started: {error.strerror}"
            return None
        finally:
            os.close(to_stdout)
            os.close(to_stderr)
        self._facts["started"] = True
        return script

    def _read(self, pipe: int) -> None:
        """One read takes all that a pipe can hold."""
        try:
            data = os.read(pipe, _READ_BYTES)
        except BlockingIOError:
            return
        self._log.add(data)
        if self._pipes[pipe]:
            # The last line may lack its newline.
            self._has_news |= self._firings.add(data or b"\n")
        if not data:
            del self._pipes[pipe]

    def _note_exit(self, code: int) -> None:
        # Not to their end, since a child of the script may keep the pipes open.
        for pipe in list(self._pipes):
            self._read(pipe)
        self._firings.add(b"\n")
        # A shell gives 128 and more for a death by signal.
        self._facts["exit_code"] = code if code >= 0 else 128 - code
        self._has_news = True

    def _report(self) -> None:
        firings, staged = self._firings, f"{self._report_path}.new"
        lines = {"count": firings.count, "recent": firings.recent, "opener": firings.opener}
        # On a full disk the news is kept, for the next try.
        with contextlib.suppress(OSError):
            with open(staged, "wb") as file:
                file.write(json.dumps(self._facts | lines, ensure_ascii=False).encode())
            os.replace(staged, self._report_path)
            self._has_news = False
            os.write(self._bell, b"\n")


if __name__ == "__main__":
    Relay(sys.argv[1]).run(sys.argv[2:])
