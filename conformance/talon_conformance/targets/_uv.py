"""Runs uv, and asks it which Pythons this machine has."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from talon_simulator.errors import TargetUnusable

_STDERR_LINES = 30
_OLDEST_PYTHON = (3, 11)
# uv has no exit code for this. A build script in newer syntax fails before uv can tell.
_WRONG_PYTHON = re.compile(
    r"requires\s+Python|Python\s+(version|implementation|ABI)|Python\s*[<>=]|CPython|SyntaxError"
)


class WrongPython(TargetUnusable):
    """Another interpreter might do."""


def run_uv(what: str, *arguments: str | Path, quiet: bool = True) -> str:
    done = subprocess.run(
        [find_uv_bin(), *(["--quiet"] if quiet else []), "--color=never", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        close_fds=False,  # for the lock of `cache_entry`; Python opens all else close-on-exec
    )
    if done.returncode:
        kind = WrongPython if _WRONG_PYTHON.search(done.stderr) else TargetUnusable
        raise kind(f"cannot install {what}:\n{without_traceback(done.stderr)}")
    return done.stdout


def pythons() -> Iterator[tuple[str, str]]:
    """The version and path of the kit's own Python, then of one for each other version."""
    own = sys.version_info[:2]
    yield "{}.{}".format(*own), sys.executable
    words = ("python", "list", "--only-installed", "--output-format=json")
    others: dict[tuple[int, int], str] = {}
    for python in json.loads(run_uv("the target", *words, quiet=False)):
        version = python["version_parts"]["major"], python["version_parts"]["minor"]
        is_usual = (python["implementation"], python["variant"]) == ("cpython", "default")
        if is_usual and version >= _OLDEST_PYTHON and version != own:
            others.setdefault(version, python["path"])
    for version, path in sorted(others.items()):
        yield "{}.{}".format(*version), path


def without_traceback(stderr: str) -> str:
    """A child's last words. Frames of a Python traceback are noise to whoever reads these."""
    kept, frame_indent = [], None
    for line in stderr.strip().splitlines():
        indent = len(line) - len(line.lstrip())
        if line.strip() == "Traceback (most recent call last):":
            frame_indent = indent
        elif frame_indent is None or indent <= frame_indent:
            frame_indent = None
            kept.append(line)
    return "\n".join(kept[-_STDERR_LINES:])
