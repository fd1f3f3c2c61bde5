"""How `capture` and `rehearse` grow with a project."""

import tempfile
from pathlib import Path

from bench.figures import figure
from bench.kits import NOW
from bench.sample_project import Project


def _seconds(verb: str, *, agents: int = 1, jobs: int = 0) -> float:
    with tempfile.TemporaryDirectory() as place:
        project = Project(Path(place), [f"Agent{number}" for number in range(agents)])
        record = {"log": "", "command": "kestrel-talon claim " * 70}  # 1.7 kB, like a real one
        project.store([record] * jobs, "Agent0")
        return NOW.command(verb, str(project.root))[0]


def growth() -> None:
    for verb, size, count in (("capture", "jobs", 100_000), ("rehearse", "agents", 50)):
        tenth, whole = (_seconds(verb, **{size: it}) for it in (count // 10, count))
        figure(f"{verb}, {count:,} {size}", whole, "s")
        figure(f"{verb}, that divided by the time for a tenth", whole / tenth, "times", at_most=15)
