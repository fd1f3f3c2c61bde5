"""`capture`: turn the evidence in a Sovereign project into a scenario."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from talon_conformance import _files
from talon_conformance._capture import evidence
from talon_conformance._capture.capture import capture as scenario_of
from talon_conformance._project.project import Project
from talon_conformance._report.text import say
from talon_conformance._scenario import file
from talon_conformance.cli import common, stories
from talon_conformance.errors import BadInput


def capture(
    directory: common.ProjectArgument,
    job: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Select the job whose id begins with this. Repeatable."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Select the jobs that started at or after this time."),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Select the jobs that started at or before this time."),
    ] = None,
    agent: common.AgentOption = None,
    answers: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="F",
            help="Replay the GitHub answers in this file from `gh api -i`, or in this folder "
            "of such files. Repeatable.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="F",
            help="Write the scenario to this new file instead of printing it.",
        ),
    ] = None,
) -> None:
    """Turn a project's jobs into a scenario that is safe to share.

    It selects the latest 20 jobs by default, and at most 200. A time without a zone is UTC. If the
    project has no jobs, the scenario plays a daily dispatch.

    Saved answers must be about one pull request, and apply to the latest selected run that has it.
    A saved error is replayed once, on the path that its documentation_url or its file's name
    suggests.
    """
    if job and (since or until):
        raise BadInput("select by --job or by time, not by both")
    start, end = _time("--since", since), _time("--until", until)
    if start and end and start > end:
        raise BadInput("--since is after --until")
    if output:
        _files.check_writable(output)
        if output.is_file():
            raise BadInput(f"cannot write {output}: it exists, and may have been edited")
    project = Project(directory)
    agents = [project.find(agent)] if agent is not None else project.agents
    scenario = scenario_of(
        project, agents, ids=job or [], since=start, until=end, saved_answers=answers or []
    )
    stories.warn(scenario.warnings)
    if output:
        output.write_text(file.dumps(scenario), encoding="utf-8")
        say(common.console(), f"{scenario.account}\nWritten to {output}.")
    else:
        print(file.dumps(scenario), end="")


def _time(flag: str, text: str | None) -> datetime | None:
    if text is not None and evidence.moment(text) is None:
        raise BadInput(
            f"{flag} takes a time like 2026-03-01 or 2026-03-01T08:05+01:00, not {text!r}"
        )
    return evidence.moment(text)
