"""What a project's own cases add to the time until a run's first result."""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, Popen

from bench.figures import figure
from bench.kits import NOW

_FILES, _CASES_A_FILE, _ROUNDS = 20, 10, 7
_CLAUSE = '[[clause]]\nid = "own.c{0}"\nlevel = "must"\nrequirement = "It holds."\n'
_CASE = '@clause("own.c{0}")\ndef test_{1}(talon):\n    assert talon.jobs() == {{}}, "no job"\n'
# The whole suite, up to its first result. That case's own time is taken off, since the two
# runs begin with different cases.
_RUN = """
import os
from talon_conformance._run import runner
from talon_conformance.cli.app import main

output = open(os.dup(1), "w")  # the run captures standard output

def stop(result):
    print(result.seconds, file=output, flush=True)
    raise KeyboardInterrupt

run = runner.run
runner.run = lambda *given, **named: run(*given, **named | {"on_result": stop})
main()
"""


def first_result() -> None:
    with tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as extended:
        _write_project(Path(extended))
        # In turns, so that a machine which drifts favours neither. The first round fills caches.
        rounds = [(_seconds(bare), _seconds(extended)) for _ in range(_ROUNDS + 1)][1:]
    figure("first result, no project", statistics.median(it[0] for it in rounds), "s")
    ratio = statistics.median(own / without for without, own in rounds)
    name = f"with {_FILES * _CASES_A_FILE} project cases, over none"
    figure(name, ratio, "times", at_most=1.2)


def _write_project(root: Path) -> None:
    (root / "pyproject.toml").write_text('[tool.talon-conformance]\nextend = "own"\n')
    (folder := root / "own").mkdir()
    (folder / "clauses.toml").write_text("".join(map(_CLAUSE.format, range(_FILES))))
    for number in range(_FILES):
        cases = "".join(_CASE.format(number, it) for it in range(_CASES_A_FILE))
        imports = "from talon_conformance.extend import clause\n"
        (folder / f"test_{number}.py").write_text(imports + cases)


def _seconds(directory: str) -> float:
    words, began = [sys.executable, "-c", _RUN, "run", "-n", "1"], time.perf_counter()
    with Popen(words, cwd=directory, env=NOW.environment(), stdout=PIPE) as process:
        assert process.stdout is not None
        line = process.stdout.readline()
        taken = time.perf_counter() - began
        process.communicate()
    return taken - float(line)
