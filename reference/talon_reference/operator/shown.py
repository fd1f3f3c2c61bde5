"""Text on its way to an operator, who is shown neither secrets nor the host's paths."""

import os
import re

from talon_reference.plain_text import plain

_PATH = re.compile(r"(?<![\w:/.])/(?:[^\s/]+/)+[^\s/]*")
_SYSTEM_DIRECTORIES = {
    *("home", "root", "Users", "tmp", "var", "etc", "opt", "srv", "mnt", "usr", "run", "proc"),
    *("private", "Volumes"),
}


def masked(text: str) -> str:
    return _PATH.sub(lambda found: "[PATH]" if _is_local(found[0]) else found[0], plain(text))


def _is_local(path: str) -> bool:
    """An HTTP route looks the same, but begins at no directory of this machine."""
    _, first, second, *_ = path.split("/")
    return first in _SYSTEM_DIRECTORIES or os.path.lexists(f"/{first}/{second}")
