"""What a failure shows of the target's own code, and the files that `--keep-world` keeps."""

import os
import shutil
import tempfile
from pathlib import Path

import tomli_w

from talon_conformance._report.model import Failure
from talon_conformance._report.text import printable
from talon_conformance._timeline.moments import clip, moments_of
from talon_conformance._timeline.sentences import sentences
from talon_simulator.world import World

_MOST_EXCEPTIONS, _MOST_LINES, _LINE_WIDTH, _TRACEBACK_WIDTH = 2, 40, 300, 4000
_MOST_HINTS = 3
_GUIDE = "docs/using/changing-the-contract.md"


def add_to(failure: Failure, world: World) -> None:
    transcript = world.transcript
    latest = list({it.place: it for it in reversed(transcript.exceptions)}.values())
    # One that the failure quotes is its cause. Any other may be beside the point.
    quoted = [it for it in latest if _quotes(failure.observed, it.summary)][:1]
    shown = quoted or latest[:_MOST_EXCEPTIONS][::-1]
    failure.observed = transcript.in_source(failure.observed)
    failure.raised_at = quoted[0].place if quoted else ""
    failure.traceback = "\n".join(
        f"This {it.how}:\n{clip(it.text, _TRACEBACK_WIDTH)}" for it in shown
    )
    failure.hints = hints_of(world)
    failure.log = _last_lines(list(transcript.log))
    failure.output = _last_lines(transcript.output().splitlines())


def hints_of(world: World) -> list[str]:
    """A target that is ahead of the simulator fails in ways that do not show the cause."""
    refusals = (it.refusal.rpartition("error: ")[2] for it in world.engine.runs if it.refusal)
    hints = [
        f"The simulated engine refused its command line: {clip(it.strip(), _LINE_WIDTH)}. "
        f"If your engine accepts that, declare it in engine.toml; see {_GUIDE}."
        for it in dict.fromkeys(refusals)
    ]
    hints += [
        f"{clip(it, _LINE_WIDTH)} is not modelled, so GitHub answered 404. "
        f"If GitHub has that endpoint, add it with world.github.add_route; see {_GUIDE}."
        for it in dict.fromkeys(world.github.not_modelled)
    ]
    return hints[:_MOST_HINTS]


def sections_of(world: World) -> dict[str, str]:
    """For the report of a user's own test."""
    add_to(failure := Failure(expected="", observed=""), world)
    events = sentences(moments_of(world.trace, _MOST_LINES), failed_at=world.clock.seconds)
    sections = {
        "Hints": "\n".join(failure.hints),
        "Talon feature's traceback": failure.traceback,
        "Talon feature's log": "\n".join(failure.log),
        "Talon feature's output": "\n".join(failure.output),
        "Last events": "\n".join(events),
    }
    return {title: printable(text) for title, text in sections.items() if text}


def _quotes(observed: str, summary: str) -> bool:
    kind, _, message = summary.partition(": ")
    return "raised" in observed and (message[:100] or kind) in observed


def _last_lines(lines: list[str]) -> list[str]:
    return [clip(line, _LINE_WIDTH) for line in lines[-_MOST_LINES:]]


def keep(world: World, case_id: str, parent: Path) -> Path:
    """A copy, since the world's own files go with its processes."""
    name = "".join(it if it.isalnum() or it in ".-" else "_" for it in case_id)[:120]
    kept = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    shutil.copytree(world.root, kept / "files", symlinks=True, ignore=_uncopyable)
    _lay_out_as_a_project(world, kept / "files")
    tracebacks = [f"This {it.how}:\n{it.text}\n" for it in world.transcript.exceptions]
    texts = {
        "trace.txt": world.trace.normalised(),
        "log.txt": world.transcript.log,
        "tracebacks.txt": tracebacks,
    }
    for file, lines in texts.items():
        text = "".join(f"{line}\n" for line in lines)
        (kept / file).write_text(text, encoding="utf-8", errors="backslashreplace")
    return kept


def _lay_out_as_a_project(world: World, files: Path) -> None:
    """So that `capture` can read it."""
    names = sorted(it.parent.name for it in files.glob("agents/*/kestrel.toml"))
    roster = {"agents": {name: {"data_dir": f"agents/{name}"} for name in names}}
    (files / "multi_agent.toml").write_text(tomli_w.dumps(roster), encoding="utf-8")
    tokens = (name for name, it in world.agent.environment.items() if it in world.github.tokens)
    (files / ".env").write_text("".join(f"{name}=simulated\n" for name in tokens))


def _uncopyable(directory: str, names: list[str]) -> list[str]:
    """Sockets, pipes, and what a case has made unreadable."""
    paths = {name: Path(directory, name) for name in names}
    return [
        name
        for name, it in paths.items()
        if not it.is_symlink() and not ((it.is_file() or it.is_dir()) and os.access(it, os.R_OK))
    ]
