"""The whole suite beside that of an earlier commit, so that the machine's speed cancels out."""

import os
import subprocess
import tempfile
from pathlib import Path

from bench.figures import figure
from bench.kit import WORKERS, command

_RELEASED = "d2691dd"
_ROOT = Path(__file__).parents[1]


def suite() -> None:
    """`BENCH_BASE` names another commit than the released one."""
    base = os.environ.get("BENCH_BASE", _RELEASED)
    with tempfile.TemporaryDirectory() as directory:
        archive = subprocess.run(
            ["git", "archive", base], cwd=_ROOT, capture_output=True, check=True
        )
        subprocess.run(["tar", "-xC", directory], input=archive.stdout, check=True)
        trees = {"earlier": Path(directory), "now": _ROOT}
        for tree in trees.values():
            _seconds(tree, "--clause", "dispatch.pause")  # compiles it
        seconds = dict.fromkeys(trees, 0.0)
        # Each half in the other order, so that a machine which drifts favours neither.
        for shard, order in (("1/2", ("earlier", "now")), ("2/2", ("now", "earlier"))):
            for name in order:
                seconds[name] += _seconds(trees[name], "--shard", shard)
    title = f"whole suite, {seconds['now']:.0f} s against {seconds['earlier']:.0f} s at {base}"
    figure(title, seconds["now"] / seconds["earlier"], "times", at_most=1.1)


def _seconds(tree: Path, *words: str) -> float:
    path = os.pathsep.join(str(tree / folder) for folder in ("simulator", "conformance"))
    return command("run", "-n", str(WORKERS), *words, PYTHONPATH=path)[0]
