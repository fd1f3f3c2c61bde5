"""Keeps the agent's signal state from reaching a job.

An ignored or blocked signal stays so across `exec`, and a shell may not undo an ignored one. An
engine that ignored SIGTERM would be killed on every cancel, with no chance to clean up.
"""

import signal
import sys

# Python ignores these two itself, and `subprocess` restores them in a child.
_RESTORED = {signal.SIGPIPE, signal.SIGXFSZ}
_RESET_AND_RUN = """import os, signal, sys
for number in signal.valid_signals():
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_SETMASK, ())
os.execv(sys.argv[1], sys.argv[1:])
"""


def default_signals_prefix() -> list[str]:
    """Words to put before a command that this thread starts. Most agents need none.

    It is a second interpreter, since `preexec_fn` can deadlock in a process with threads.
    """
    others = signal.valid_signals() - _RESTORED
    ignores_some = any(signal.getsignal(number) == signal.SIG_IGN for number in others)
    blocks_some = bool(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    if ignores_some or blocks_some:
        return [sys.executable, "-ISc", _RESET_AND_RUN]
    return []
