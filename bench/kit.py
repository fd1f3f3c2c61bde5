"""How fast the kit judges, through its command line."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.figures import figure, memory_of_children
from talon_conformance._report import stored
from talon_conformance._report.model import Report
from talon_conformance.targets.resolve import resolve

WORKERS = 2
_EXPLORE_S = 40


def command(*words: str, **variables: str) -> tuple[float, str]:
    began = time.perf_counter()
    argv = [sys.executable, "-m", "talon_conformance", *words]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode > 1:
        sys.exit(done.stderr or done.stdout)
    return time.perf_counter() - began, done.stdout


def judge(*words: str) -> tuple[float, Report]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.json")
        return command("run", "-n", str(WORKERS), "--json", str(path), *words)[0], stored.read(path)


def suite() -> None:
    with memory_of_children() as memory:
        seconds, report = judge()
    times = {case.id: case.seconds for case in report.cases()}
    figure(f"whole suite on the reference, {len(times)} cases", seconds, "s", at_most=60)
    figure("median case", statistics.median(times.values()), "s", at_most=0.15)
    for name, prefix in (
        ("10-hour deadline", "run.job-timeout/"),
        ("30-minute window", "checks.timeout/"),
    ):
        own = [taken for case, taken in times.items() if case.startswith(prefix)]
        figure(f"{name}, median of its cases", statistics.median(own), "s", at_most=0.5)
    figure("peak memory a worker", memory.peak_mb / WORKERS, "MB", at_most=500)


def incident() -> None:
    for target, limit in (("reference", 3), ("kestrel-feature-talon==0.2.6", 10)):
        words = ("replay", "silent-dispatch-23-days", "--target", target)
        times = [command(*words)[0] for _ in range(4)][1:]
        figure(f"23 days on {target}", statistics.median(times), "s", at_most=limit)


def real_host() -> None:
    resolve("reference", "sovereign")
    clauses = ("definition.at-ready", "run.projects-job", "run.job-not-complete", "checks.failed")
    with memory_of_children() as memory:
        _, report = judge("--host", "sovereign", *(f"--clause={each}" for each in clauses))
    median = statistics.median(case.seconds for case in report.cases())
    figure("median case on the real host", median, "s", at_most=3)
    figure("peak memory a worker on the real host", memory.peak_mb / WORKERS, "MB", at_most=1000)


def exploring() -> None:
    with memory_of_children() as memory:
        _, said = command("explore", "--seconds", str(_EXPLORE_S), "-n", str(WORKERS))
    (steps,) = map(int, re.findall(r"(\d+) steps in", said))
    figure("exploring, a core", steps / _EXPLORE_S / WORKERS, "steps/s", at_least=100)
    figure("exploring, memory late over early", memory.growth, "times", at_most=1.1)
