"""Text on its way to an operator, who is shown neither secrets nor the host's paths."""

import os
import re

from talon_reference.text import redact

_PATH = re.compile(r"(?<![\w:/.])/(?:[^\s/]+/)+[^\s/]*")
_SYSTEM_DIRECTORIES = {
    *("home", "root", "Users", "tmp", "var", "etc", "opt", "srv", "mnt", "usr", "run", "proc"),
    *("private", "Volumes"),
}
_TERMINAL_CODE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)


def masked(text: str) -> str:
    # Secrets are sought twice: a terminal code can mark where one begins, or break one in two.
    plain = redact(_TERMINAL_CODE.sub("", redact(text)))
    plain = re.sub(r"\r+\n?", "\n", plain)
    return _PATH.sub(lambda found: "[PATH]" if _is_local(found[0]) else found[0], plain)


def _is_local(path: str) -> bool:
    """An HTTP route looks the same, but begins at no directory of this machine."""
    _, first, second, *_ = path.split("/")
    return first in _SYSTEM_DIRECTORIES or os.path.lexists(f"/{first}/{second}")
