"""How long a developer waits after saving a file of a folder target."""

import ast
import contextlib
import itertools
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from bench import sdists
from bench.figures import figure
from bench.kits import NO_WORSE, NOW, RELEASE, Kit, released

_CASE = ("--case", "job.status/log_gives_the_last_lines")
_SAVES, _RANDOM_EDITS = 9, 20
_AFTER_AN_EDIT = 1.1
_BETWEEN_SAVES_S = 3
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@contextlib.contextmanager
def _place() -> Iterator[Path]:
    """With a cache of its own, so that the folders' environments go when they do."""
    with (
        tempfile.TemporaryDirectory(prefix="talon-bench-") as place,
        mock.patch.dict(os.environ, TALON_CONFORMANCE_CACHE=f"{place}/cache"),
    ):
        yield Path(place)


def _statements(path: Path, function: str | None = None) -> set[tuple[int, int]]:
    """Where each begins that is inside a function, has a line to itself and is no docstring."""
    text = path.read_text(encoding="utf-8")
    lines = text.splitlines()
    functions = (it for it in ast.walk(ast.parse(text)) if isinstance(it, _Function))
    return {
        (it.lineno, it.col_offset)
        for holder in functions
        if function in (None, holder.name)
        for it in ast.walk(holder)
        if isinstance(it, ast.stmt) and not isinstance(it, _Function | ast.ClassDef)
        if not (isinstance(it, ast.Expr) and isinstance(it.value, ast.Constant))
        if not lines[it.lineno - 1][: it.col_offset].strip()
        if not lines[it.lineno - 1].lstrip().startswith("elif")
    }


def _insert_a_line(path: Path, line: int, column: int) -> None:
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    lines.insert(line - 1, " " * column + "len('edited')\n")
    path.write_text("".join(lines), encoding="utf-8")


def _edit_the_tool(folder: Path) -> None:
    modules = folder.glob("*talon*/**/*.py")
    (path,) = (it for it in modules if b"def talon_job_log(" in it.read_bytes())
    _insert_a_line(path, *min(_statements(path, "talon_job_log")))


def _after_each_save(kit: Kit, folder: Path) -> Iterator[float]:
    kit.command("run", "--target", folder, *_CASE)
    for _ in range(_SAVES):
        _edit_the_tool(folder)
        seconds, said = kit.command("run", "--target", folder, *_CASE)
        assert "1 passed" in said, said
        yield seconds


def _watching_each_save(kit: Kit, folder: Path) -> Iterator[float]:
    argv = [sys.executable, "-um", "talon_conformance", "run", "--watch", "--target", str(folder)]
    with subprocess.Popen(
        [*argv, *_CASE], env=kit.environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as watcher:

        def await_verdict() -> None:
            said = b""
            while b"Waiting for the next save" not in said:
                assert watcher.stdout is not None
                said += watcher.stdout.readline() or sys.exit(said.decode())
            assert b"1 passed" in said, said

        try:
            await_verdict()
            for _ in range(_SAVES):
                time.sleep(_BETWEEN_SAVES_S)
                _edit_the_tool(folder)
                saved = time.perf_counter()
                await_verdict()
                yield time.perf_counter() - saved
        finally:
            watcher.send_signal(signal.SIGINT)


def one_case() -> None:
    ways = (("run", _after_each_save, _AFTER_AN_EDIT), ("--watch", _watching_each_save, NO_WORSE))
    with tempfile.TemporaryDirectory() as sources:
        projects = {"third": NOW.root / "tools/third", "the reference": NOW.root / "reference"}
        projects["0.3.1"] = sdists.unpack("0.3.1", Path(sources))
        for (name, project), (way, timed, at_most) in itertools.product(projects.items(), ways):
            kits = (released(), NOW)
            with _place() as place:
                loops = [timed(it, shutil.copytree(project, place / it.name)) for it in kits]
                # Save by save in turns, so that a machine which drifts favours neither.
                rounds = list(zip(*loops, strict=True))
            for kit, seconds in zip(kits, zip(*rounds, strict=True), strict=True):
                label = f"one case after an edit to {name}, {way}, {kit.name}"
                figure(label, statistics.median(seconds), "s")
            ratio = statistics.median(now / before for before, now in rounds)
            figure(f"{name}, {way}, over {RELEASE}", ratio, "times", at_most=at_most)


def changed() -> None:
    with tempfile.TemporaryDirectory() as sources:
        folder = sdists.unpack("0.3.1", Path(sources))
        target, baseline = ("--target", folder), Path(sources, "baseline.toml")
        files = sorted(folder.glob("kestrel_feature_talon/**/*.py"))
        places = [(path, it) for path in files for it in sorted(_statements(path))]
        with _place():
            NOW.judge(*target, *_CASE)
            whole, _ = NOW.judge(*target, "--write-baseline", baseline)
            figure("the whole suite on 0.3.1", whole, "s")
            words = (*target, "--changed", "--baseline", baseline)
            figure("the same, recording what each case reaches", NOW.judge(*words)[0], "s")
            times = []
            for path, (line, column) in random.Random(0).sample(places, _RANDOM_EDITS):
                original = path.read_bytes()
                _insert_a_line(path, line, column)
                seconds, cases = NOW.judge(*words)
                figure(f"{path.name}:{line}, {len(cases)} cases", seconds, "s")
                times.append(seconds)
                path.write_bytes(original)
    share = statistics.median(times) / whole
    figure("median --changed run, over the whole suite", share, "times", at_most=0.2)
