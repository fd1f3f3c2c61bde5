"""`breakpoint()` in a target. While the world waits for a line, its clock and watchdog stand."""

import io
import sys
from typing import Any

from talon_simulator._host.channel import Channel
from talon_simulator._protocol import messages

_IGNORED = "breakpoint() was passed over; it stops only when one case is selected"


def install(channel: Channel) -> None:
    def stop(*_: Any, **__: Any) -> None:
        terminal: Any = _Terminal(channel)
        if terminal.ask(wants_a_line=False) is None:
            channel.send(messages.Recorded("DEBUG", _IGNORED))
            return
        import pdb  # not at the top: few hosts need it

        debugger = pdb.Pdb(stdin=terminal, stdout=terminal, nosigint=True, readrc=False)
        debugger.set_trace(sys._getframe(1))

    sys.breakpointhook = stop


class _Terminal(io.TextIOBase):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def ask(self, shown: str = "", *, wants_a_line: bool) -> str | None:
        answer = self._channel.ask(messages.Prompt(shown, wants_a_line))
        assert isinstance(answer, messages.Typed)
        return answer.line

    def write(self, text: str) -> int:
        self.ask(text, wants_a_line=False)
        return len(text)

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        # At the end of input pdb would quit, by an exception that would count against the target.
        return self.ask(wants_a_line=True) or "continue\n"
