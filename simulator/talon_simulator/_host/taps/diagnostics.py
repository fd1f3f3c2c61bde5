"""Tells the world what a target's author needs to see: tracebacks, log records and output."""

import asyncio
import contextlib
import io
import logging
import sys
import traceback
from types import FrameType
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._protocol import messages
from talon_simulator.events import Logged

_LONGEST_TEXT, _MOST_FRAMES = 4000, 8

_reporter: "_Reporter | None" = None
"""A process has one host, and an exception can surface anywhere in it."""


def begin(channel: Channel, package_dir: str) -> None:
    global _reporter
    _reporter = _Reporter(channel, package_dir)
    logging.getLogger().addHandler(_reporter)
    sys.stdout = io.TextIOWrapper(
        _IgnoringWriteErrors(1, "w", closefd=False), "utf-8", write_through=True
    )


def note(error: BaseException, how: str) -> None:
    if _reporter:
        _reporter.note(error, how)


def target_stack() -> tuple[str, ...]:
    """The places in the target's code that are on this thread's stack, innermost first."""
    if _reporter is None:
        return ()
    package = _reporter.package_dir
    places = ((it.f_code.co_filename, line) for it, line in traceback.walk_stack(sys._getframe()))
    return tuple(
        f"{name[len(package) :].lstrip('/')}:{line}"
        for name, line in places
        if name.startswith(package)
    )


def is_of_target(frame: FrameType) -> bool:
    return _reporter is not None and frame.f_code.co_filename.startswith(_reporter.package_dir)


def watch(task: "asyncio.Task[Any]") -> None:
    """asyncio tells of a task's exception only once the task is collected, which may be never."""

    def on_done(_: object) -> None:
        # Not `exception()`, which would count as somebody having looked at it.
        if getattr(task, "_log_traceback", False):
            task.get_loop().call_soon(if_still_unseen)

    def if_still_unseen() -> None:
        if getattr(task, "_log_traceback", False):
            note(getattr(task, "_exception"), "ended a background task")  # noqa: B009

    task.add_done_callback(on_done)


def enable_debug_logging(package: str) -> None:
    """Of the target's loggers alone, since its libraries' would drown them."""
    modules = [it for name, it in list(sys.modules.items()) if name.partition(".")[0] == package]
    values = (value for module in modules for value in list(vars(module).values()))
    loggers = {logging.getLogger(package), *(it for it in values if type(it) is logging.Logger)}
    for logger in loggers:
        if logger.getEffectiveLevel() > logging.DEBUG and logger.level == logging.NOTSET:
            logger.setLevel(logging.DEBUG)


class _IgnoringWriteErrors(io.FileIO):
    """A `print` must not fail for a fault that is meant for the target's own files."""

    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            super().write(data)
        return len(data)


class _Reporter(logging.Handler):
    def __init__(self, channel: Channel, package_dir: str) -> None:
        super().__init__(logging.DEBUG)
        self._channel = channel
        self.package_dir = package_dir
        self._last_noted = ""

    def emit(self, record: logging.LogRecord) -> None:
        # The SDK logs a tool's exception without its traceback, and so does many a feature.
        given = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
        if error := given or sys.exception():
            self.note(error, "was logged")
        if not record.pathname.startswith(self.package_dir):
            return
        try:
            text = record.getMessage()
        except Exception:  # as in any handler, a bad format is no error of the caller's
            self.handleError(record)
            return
        self._channel.send(messages.Recorded(record.levelname, text[:_LONGEST_TEXT]))
        if record.levelno >= logging.INFO:
            self._channel.emit(Logged(agent=self._channel.agent, level=record.levelname, text=text))

    def note(self, error: BaseException, how: str) -> None:
        # Whatever a target's exception does when it is printed, that is no verdict.
        with contextlib.suppress(Exception):
            parts = [self._describe(it) for it in (error.__cause__, error) if it]
            if found := [it for it in parts if it]:
                summary, place, _ = found[0]
                text = "\nwhich caused:\n".join(text for *_, text in found)
                if text != self._last_noted:
                    self._channel.send(messages.Excepted(how, summary, place, text))
                self._last_noted = text

    def _describe(self, error: BaseException) -> tuple[str, str, str] | None:
        frames = traceback.extract_tb(error.__traceback__)
        own = [n for n, it in enumerate(frames) if it.filename.startswith(self.package_dir)]
        if not own:
            return None
        # The target's innermost line must show, however deep in a library the exception began.
        shown = frames[own[0] : own[-1] + 1][-_MOST_FRAMES:] + frames[own[-1] + 1 :][-1:]
        lines = [
            f'File "{it.filename}", line {it.lineno}, in {it.name}\n  {it.line}' for it in shown
        ]
        summary = f"{type(error).__name__}: {error}"[:_LONGEST_TEXT]
        place = f"{frames[own[-1]].filename}:{frames[own[-1]].lineno}"
        return summary, place, "\n".join([*lines, summary])
