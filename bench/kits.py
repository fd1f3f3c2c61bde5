"""This kit and the released one, each through its command line. A ratio cancels the machine out."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_conformance._files import cache_directory

WORKERS = 2
RELEASE = "4fcd660"
NO_WORSE = 1.25
"""The most that a ratio to the released kit may be. What lies above 1 is room for noise."""
LINEAR = 12
"""The most that ten times the input may cost. What lies above 10 is room for noise and caches."""
Cases = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Kit:
    name: str
    root: Path

    def environment(self) -> dict[str, str]:
        folders = (str(self.root / it) for it in ("simulator", "conformance"))
        return os.environ | {"PYTHONPATH": os.pathsep.join(folders)}

    def python(self, *words: object, cwd: Path | None = None) -> tuple[float, str]:
        """The seconds that it took, and its output."""
        argv, began = [sys.executable, *map(str, words)], time.perf_counter()
        done = subprocess.run(argv, capture_output=True, text=True, env=self.environment(), cwd=cwd)
        if done.returncode > 1 or not done.stdout:
            sys.exit(done.stderr or done.stdout)
        return time.perf_counter() - began, done.stdout

    def command(self, *words: object) -> tuple[float, str]:
        return self.python("-m", "talon_conformance", *words)

    def judge(self, *words: object) -> tuple[float, Cases]:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "report.json")
            seconds, _ = self.command("run", "-n", WORKERS, "--json", path, *words)
            clauses = json.loads(path.read_bytes())["clauses"]
        return seconds, {case["id"]: case for clause in clauses for case in clause["cases"]}


NOW = Kit("now", Path(__file__).parents[1])


@functools.cache
def released() -> Kit:
    kit = Kit(RELEASE, cache_directory() / "kits" / RELEASE)
    if not (kit.root / "ready").exists():
        kit.root.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=NOW.root)
        subprocess.run(["tar", "-xC", kit.root], input=archive, check=True)
        (kit.root / "ready").touch()
    return kit


@functools.cache
def released_cases() -> list[str]:
    """Those of the released kit that this one still has."""
    listing = "from talon_conformance._run.runner import all_cases; print(*all_cases(), sep='\\n')"
    then, now = (set(kit.python("-c", listing)[1].splitlines()) for kit in (released(), NOW))
    return sorted(then & now)
