"""What each command and each of the reference's tools costs on ten times the input."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.feature import machine
from bench.figures import figure
from bench.kits import LINEAR, NOW
from bench.report_page import report_with
from bench.sample_project import Project
from talon_conformance._selection import Selection, digest_of
from talon_simulator.engine.summary import Outcome, summary

Words = list[object]
# From a small process, since a child's peak memory starts at that of its parent.
_MEASURED = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
sys.exit(done.returncode)
"""
_LINE = "Still working on it, and this is what a line of an engine's log looks like.\n"


def _log(megabytes: int) -> str:
    return _LINE * (megabytes * 10**6 // len(_LINE)) + summary(Outcome(4100))


def _jobs(place: Path, count: int) -> Words:
    record = {"log": "", "command": "kestrel-talon claim " * 70}  # 1.7 kB, like a real one
    (project := Project(place)).store([record] * count)
    return [project.root]


def _agents(place: Path, count: int) -> Words:
    return [Project(place, [f"Agent{number}" for number in range(count)]).root]


def _job_with_a_log(place: Path, megabytes: int) -> Words:
    (project := Project(place)).store([{"log": _log(megabytes)}])
    return [project.root]


def _logs(place: Path, megabytes: int) -> Words:
    (place / "job.log").write_text(_log(megabytes))
    return ["--logs", place]


def _steps(place: Path, count: int) -> Words:
    steps = ['{do="boot"}']
    for issue in range(1, count // 4 + 1):
        steps += [f'{{do="{verb}", issue={issue}}}' for verb in ("claim", "finish")]
        steps += ['{do="advance", by="2m"}', '{do="status"}']
    head = 'format = 2\ntitle = "Many jobs"\nclauses = ["job.status"]\n'
    (path := place / "long.toml").write_text(f"{head}step = [{', '.join(steps)}]")
    return [path, "--html", place / "story.html"]


def _failures(place: Path, count: int) -> Words:
    report = report_with(count)
    ids = [case.id for case in report.cases()]
    report.selection, report.cases_digest = Selection(cases=ids), digest_of(ids)
    (path := place / "report.json").write_text(report.model_dump_json())
    return [path]


def _failures_in_each_format(place: Path, count: int) -> Words:
    outputs = (f"--{it}={place / it}" for it in ("json", "junit", "markdown", "html"))
    return [*_failures(place, count), "--all", *outputs]


_COMMANDS: list[tuple[str, Callable[[Path, int], Words], int, str]] = [
    ("capture", _jobs, 1000, "jobs"),
    ("capture", _job_with_a_log, 10, "MB of log"),
    ("rehearse", _jobs, 1000, "jobs"),
    ("rehearse", _agents, 5, "agents"),
    ("calibrate", _logs, 10, "MB of log"),
    ("replay", _steps, 100, "steps"),
    ("merge", _failures_in_each_format, 400, "failures"),
    ("matrix", _failures, 400, "failures"),
]


def _cost(verb: str, stage: Callable[[Path, int], Words], size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as place:
        command = [sys.executable, "-m", "talon_conformance", verb, *stage(Path(place), size)]
        seconds, megabytes = NOW.python("-Sc", _MEASURED, *command)
    return {"s": seconds, "MB": float(megabytes)}


def _compare(name: str, small: dict[str, float], large: dict[str, float]) -> None:
    for key, cost in large.items():
        label = f"{name}: {cost:.3g} {key}, over a tenth"
        figure(label, cost / small[key], "times", at_most=LINEAR)


def commands() -> None:
    for verb, stage, size, unit in _COMMANDS:
        small, large = (_cost(verb, stage, it) for it in (size, 10 * size))
        _compare(f"{verb}, {10 * size:,} {unit}", small, large)


def _tools(jobs: int, log_mb: int) -> dict[str, float]:
    with machine("reference") as box:
        box.probe("claims")
        for log in box.root.glob("state/*/*.log"):
            log.write_text(_log(log_mb))
        box.fill(jobs)
        runs = [box.probe("each_tool") for _ in range(3)]
    return {key: min(run[key] for run in runs) for key in runs[0]}


def tools() -> None:
    _compare("10,000 jobs", _tools(1000, 0), _tools(10_000, 0))
    _compare("100 MB of log", _tools(5, 10), _tools(5, 100))
