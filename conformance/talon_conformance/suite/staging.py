"""Situations that cases of several areas set up."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from talon_conformance import _files
from talon_conformance._profiles import require
from talon_conformance.vocabulary import ISSUE, REPO, Job, Talon, succeeded
from talon_simulator.errors import TargetFault
from talon_simulator.events import Signalled
from talon_simulator.git import Checkout
from talon_simulator.world import World

__all__ = [
    "BRANCH",
    "LAUNCH_PATHS",
    "WITH_FILING",
    "assert_launches",
    "breaks",
    "clause",
    "copy_job",
    "define_stored",
    "each",
    "exit_records",
    "files_of",
    "finished_job",
    "harm",
    "hide_identity",
    "lane_file",
    "log_of",
    "loses_records",
    "opinion",
    "refusal_of",
    "registry_of",
    "require",
    "set_lane",
    "signals_sent",
    "tree_of",
    "twin_of",
    "working_job",
]

clause = pytest.mark.clause
"""Marks a case with the clause that it judges, and under a `must` clause with the promise that it
rests on: `@clause("cancel.escalation", promise="cancel-escalates")`."""
harm = pytest.mark.harm
"""Marks some parameters of a case whose failure costs more or less than its clause says:
`@harm("leak", only=["id"])`. For the whole case, write `@clause(..., harm="leak")`."""
opinion = pytest.mark.opinion
"""Marks a case that asks for more than was promised, and so decides only under `--strict`:
`@opinion("why")`. With `only=["id"]`, it marks those of its parameters."""
breaks = pytest.mark.breaks
"""Marks a case that breaks an invariant on purpose: `@breaks("no-job-is-lost")`."""
loses_records = breaks("no-job-is-lost", "no-engine-is-unlisted", "terminal-stays", "wakes-once")
"""Marks a case that takes the record of a job away from the feature."""
BRANCH = f"issue-{ISSUE}-fix"
"""The branch on which the engine works on the default issue."""


def each(name: str, values: dict[str, Any]) -> pytest.MarkDecorator:
    """Parametrise by a mapping, whose keys become part of the public case ids."""
    return pytest.mark.parametrize(name, list(values.values()), ids=list(values))


def _pipeline_refusal(talon: Talon, **params: Any) -> str | None:
    error = talon.stage(**params).get("error")
    return str(error) if error else None


def _tool_refusal(talon: Talon, tool: str, **arguments: Any) -> str | None:
    result = talon.tool(tool, repo=REPO, **arguments)
    if result.status == "raised":
        raise TargetFault(
            f"{tool} to give a result", f"it raised: {result.error}", code="refused raised"
        )
    return None if result.status == "ok" else f"{result.error} {result.data}"


LAUNCH_PATHS: dict[str, Callable[[Talon], str | None]] = {
    "claim": lambda talon: _tool_refusal(talon, "talon_claim", issue=ISSUE),
    "batch": lambda talon: _tool_refusal(talon, "talon_batch", prd=talon.prd()),
    "pipeline-claim": lambda talon: _pipeline_refusal(talon, issue=ISSUE),
    "pipeline-iterate": lambda talon: _pipeline_refusal(talon, mode="iterate", pr=12),
}
"""Each way to start the engine. A call gives the refusal's text, or None if it was accepted."""

WITH_FILING = LAUNCH_PATHS | {
    "file-and-claim": lambda talon: _tool_refusal(
        talon, "talon_file_and_claim", title="Mend", body="It sags."
    )
}
"""`LAUNCH_PATHS`, and `talon_file_and_claim` too."""


def assert_launches(talon: Talon, launch: Callable[[Talon], str | None]) -> None:
    """Fail unless this one of `LAUNCH_PATHS` is accepted and starts an engine."""
    before = len(talon.world.engine.runs)
    if refusal := launch(talon):
        raise TargetFault("the launch to be accepted", refusal, code="refused")
    talon.await_engine(before)


def refusal_of(talon: Talon, launch: Callable[[Talon], str | None]) -> str:
    """The text with which this one of `LAUNCH_PATHS` is refused. Fails if an engine starts."""
    with talon.launching_nothing():
        refusal = launch(talon)
    if refusal is None:
        raise TargetFault("a refusal", "the call was reported as accepted", code="accepted")
    return refusal


def signals_sent(world: World, since: int = 0) -> list[str]:
    """The names of the signals that the target sent. `since` is an earlier `len(trace)`."""
    sent: list[str] = []
    receivers: dict[tuple[float, str], set[int]] = {}
    for event in world.trace.of(Signalled, since=since):
        earlier = receivers.setdefault((event.at, event.signal), set())
        # Going through a job's processes one by one has the effect of one signal to its group.
        if event.group or not earlier or event.pid in earlier:
            sent.append(event.signal)
        earlier.add(event.pid)
    return sent


def finished_job(talon: Talon, issue: int = ISSUE, status: str = "completed") -> Job:
    """A job that has ended, and whose end the feature has seen."""
    job = talon.claim(issue)
    job.engine.finish(status, "" if status == "completed" else "Metres or feet?")
    job.poll()
    return job


def define_stored(talon: Talon, version: int, declared_as: int | None = None) -> None:
    """Store the autonomous spec of an earlier release, as that release would have."""
    spec = json.loads((_files.FIXTURES / "workflows" / f"v{version}-autonomous.json").read_bytes())
    spec["version"] = declared_as or version
    succeeded(talon.tool("workflow_define", spec=spec), "storing an earlier definition")


def registry_of(talon: Talon) -> Path:
    """The path of the feature's `jobs.json`."""
    found = [path for path in talon.agent.state_files() if path.name == "jobs.json"]
    if len(found) != 1:
        raise TargetFault(
            "one jobs.json beside the agent's storage",
            f"{len(found)} of them",
            code="too-many" if found else "missing",
        )
    return found[0]


def exit_records(talon: Talon, before: dict[Path, bytes]) -> list[Path]:
    """What an engine's exit wrote while the agent was down, since the `state_files` `before`."""
    return [
        path
        for path, content in talon.agent.state_files().items()
        if before.get(path) != content and path.name != "jobs.json"
    ]


def files_of(job: Job) -> dict[Path, bytes]:
    """The content of each state file whose path holds the job's id."""
    return {p: data for p, data in job.talon.agent.state_files().items() if job.id in str(p)}


def copy_job(job: Job, count: int) -> list[str]:
    """Copy a finished job's record and files under new ids. Stop the agent first."""
    registry, originals = registry_of(job.talon), files_of(job)
    records = json.loads(registry.read_bytes())
    record = json.dumps(records[job.id])
    ids = [f"{number:0{len(job.id)}x}" for number in range(1, count + 1)]
    models = [(str(path), path.stat().st_mode, content) for path, content in originals.items()]
    for new_id in ids:
        records[new_id] = json.loads(record.replace(job.id, new_id))
        for path, mode, content in models:
            copy = path.replace(job.id, new_id)
            if new_id in (parent := os.path.dirname(copy)):
                os.makedirs(parent, exist_ok=True)
            descriptor = os.open(copy, os.O_WRONLY | os.O_CREAT, mode)
            os.write(descriptor, content.replace(job.id.encode(), new_id.encode()))
            os.close(descriptor)
    registry.write_text(json.dumps(records))
    return ids


def hide_identity(talon: Talon) -> Callable[[], object]:
    """Move the one live job's identity aside; the result moves it back."""
    locked = talon.agent.locked_files()
    if len(locked) != 1:
        raise TargetFault(
            "one locked file for one live job",
            f"{len(locked)} locked files",
            code="too-many" if locked else "missing",
        )
    aside = locked[0].rename(talon.world.root / "identity")
    return lambda: aside.rename(locked[0])


def tree_of(directory: Path) -> list[str]:
    """Every path below `directory`, relative and sorted, to compare before and after."""
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def working_job(talon: Talon, issue: int = ISSUE, **where: Any) -> tuple[Job, Checkout]:
    """A running job with one unpushed commit."""
    job = talon.claim(issue)
    checkout = job.engine.begin_work(**where)
    checkout.commit()
    return job, checkout


def lane_file(world: World) -> Path:
    """The file that limits how many jobs may run at once."""
    return world.projects / ".talon-lane.json"


def set_lane(world: World, size: int) -> None:
    """Allow that many jobs at once, by writing the file that the host feature publishes."""
    lane_file(world).write_text(json.dumps({"size": size}))


def log_of(job: Job) -> Path:
    """Found by what it does: the state file that receives the engine's output."""
    marker = f"marker {len(job.talon.world.trace)}\n"
    job.engine.print(marker)
    found = [
        path for path, data in job.talon.agent.state_files().items() if marker.encode() in data
    ]
    if len(found) != 1:
        raise TargetFault(
            "one log beside the agent's storage",
            f"{len(found)} of them",
            code="too-many" if found else "missing",
        )
    return found[0]


def twin_of(talon: Talon) -> Talon:
    """A second agent process on the same state directory."""
    return Talon(talon.world, talon.world.add_agent("Twin", beside=talon.agent)).boot()
