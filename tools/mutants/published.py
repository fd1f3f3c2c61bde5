"""Judges edited copies of 0.3.1, with the cases that reach the edited lines."""

import ast
import contextlib
import functools
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import coverage
import pytest

from checkout import ROOT, baseline_of, release
from talon_conformance._diff import recorder
from talon_conformance._diff.cases import differences
from talon_conformance._diff.comparison import Side, compare
from talon_conformance._diff.recording import CaseRecording, Recording, suite_digest
from talon_conformance._run import runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import clause_of
from talon_conformance.targets.resolve import resolve

VERSION = "0.3.1"
MEASURED = ROOT / "build" / "published"
_RECORDING = MEASURED / "recording.json"
_WATCHDOG_S = 20

original = functools.cache(lambda: resolve(release(VERSION)))


def measure():
    """What the release itself does, and which cases reach each line. Kept until the kit changes."""
    stamp = MEASURED / "suite"
    if not stamp.exists() or stamp.read_text() != suite_digest():
        MEASURED.mkdir(parents=True, exist_ok=True)
        words = [
            "run",
            "--strict",
            "--target",
            release(VERSION),
            "--baseline",
            baseline_of(VERSION),
        ]
        words += ["--coverage-dir", MEASURED, "--record", _RECORDING]
        subprocess.run([sys.executable, "-m", "talon_conformance", *words], check=True)
        stamp.write_text(suite_digest())


@functools.cache
def source_of(file):
    return (original().code / file).read_text(encoding="utf-8")


@functools.cache
def cases_by_line(file):
    data = coverage.CoverageData(str(MEASURED / ".coverage"))
    data.read()
    found = data.contexts_by_lineno(str((original().code / file).resolve()))
    return {line: {it for it in labels if "/" in it} for line, labels in found.items()}


@functools.cache
def _tree(file):
    return ast.parse(source_of(file))


def around(file, line):
    """The statements that hold the line, from the outermost to the innermost."""
    statements = (it for it in ast.walk(_tree(file)) if isinstance(it, ast.stmt))
    return [it for it in statements if it.lineno <= line <= it.end_lineno]


def reaching(file, lines):
    """The cases that run one of the lines. Those that take other ways through its function, or
    that judge other clauses, come first."""
    by_line, cases, nearby = cases_by_line(file), set(), set()
    for line in lines:
        statements = around(file, line)
        cases |= by_line.get(line) or by_line.get(statements[-1].lineno if statements else 0, set())
        functions = [
            it for it in statements if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        nearby |= {n for it in functions[:1] for n in range(it.lineno, it.end_lineno + 1)}
    shuffled = random.Random(0).sample(sorted(cases), len(cases))
    by_way = _in_turn(shuffled, lambda case: tuple(n for n in nearby if case in by_line.get(n, ())))
    by_clause = _in_turn(shuffled, clause_of)
    return list(dict.fromkeys(itertools.chain(*zip(by_way, by_clause, strict=True))))


def spread_cases():
    return _in_turn(sorted(_recorded()), clause_of)


def _in_turn(cases, key):
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return [case for turn in itertools.zip_longest(*groups.values()) for case in turn if case]


@contextlib.contextmanager
def edited(sources):
    """`sources` holds the new text of files, by their path below the package."""
    target = original()
    with tempfile.TemporaryDirectory(prefix="talon-mutant-") as directory:
        code = Path(shutil.copytree(target.code, Path(directory, target.code.name)))
        for name, text in sources.items():
            (code / name).write_text(text, encoding="utf-8")
        installation = replace(target.installation, paths=(Path(directory),))
        yield target.model_copy(update={"installation": installation, "code": code})


@dataclass
class Notice:
    gate: str = ""
    """The first case that fails the gate, with the baseline and without `--strict`."""
    strict_gate: str = ""
    diff: str = ""
    """The first cause that `diff` lists."""


class _InOrder(runner._Session):
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items.sort(key=lambda item: self._options.only.index(item.stash[runner.CASE_ID]))


def notice(sources, cases, *, with_diff=True):
    """Runs the cases in their order, until the gate fails without `--strict`."""
    found = Notice()

    def on_result(result):
        if _baseline().is_broken_by(result, strict=True):
            found.strict_gate = found.strict_gate or result.id
        if _baseline().is_broken_by(result, strict=False):
            found.gate = result.id
            pytest.exit("caught", returncode=pytest.ExitCode.TESTS_FAILED)

    with edited(sources) as target:
        options = RunOptions(target=target, only=cases, records=with_diff, watchdog_s=_WATCHDOG_S)
        session = _InOrder(options, on_result)
        try:
            session.run()
        except runner.TargetUnusable:
            return Notice("it cannot be loaded", "it cannot be loaded")
        if with_diff and not found.strict_gate:
            found.diff = _first_cause(options, session.recorded)
    return found


_baseline = functools.cache(lambda: Baseline.read(baseline_of(VERSION)))
_recorded = functools.cache(lambda: Recording.read(_RECORDING).recorded)


def _first_cause(options, recorded):
    now = {case: CaseRecording.model_validate_json(text) for case, text in recorded.items()}
    before = {case: _recorded()[case] for case in now}
    if not any(not it.is_wording for case in now for it in differences(before[case], now[case])):
        return ""
    unedited = RunOptions(target=original(), watchdog_s=_WATCHDOG_S)
    behaviour = compare(
        Side(before, lambda cases: recorder.record(unedited, cases).recorded),
        Side(now, lambda cases: recorder.record(options, cases).recorded),
    ).behaviour
    return behaviour[0].line if behaviour else ""
