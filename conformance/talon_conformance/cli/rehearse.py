"""`rehearse`: would each agent of a Sovereign project dispatch?"""

import codecs
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from talon_conformance._project.project import AgentFiles, Project
from talon_conformance._rehearse.conflicts import conflicts
from talon_conformance._rehearse.findings import Answer
from talon_conformance._rehearse.rehearsal import Rehearsal, without_playing
from talon_conformance._report import pages
from talon_conformance._report.model import ExitCode
from talon_conformance._report.outputs import Outputs
from talon_conformance._report.text import counted, say
from talon_conformance.cli import common, stories
from talon_conformance.errors import BadInput
from talon_simulator.simulator import DEFAULT_WATCHDOG_S, Simulator

_STYLES = {"would dispatch": "bold green", "would not dispatch": "bold red"}


def rehearse(
    directory: common.ProjectArgument,
    target: common.TargetOption = "reference",
    agent: common.AgentOption = None,
    host: common.HostOption = "simulated",
    keep_world: Annotated[
        bool, typer.Option("--keep-world", help="Keep each agent's files and trace.")
    ] = False,
    html: common.HtmlOption = None,
    watchdog: common.WatchdogOption = DEFAULT_WATCHDOG_S,
) -> None:
    """Check that a project's agents would dispatch work.

    It plays a week for each agent alone and without its old jobs, so it does not notice two agents
    that pick the same issue. An agent that is not the dispatcher passes if the host sends the work
    order and the dispatcher's claim starts an engine. A feature that is disabled, or left out of
    `features`, is judged from the files alone. With --agent, that agent's settings are still
    checked against the others'.

    A variable that only your shell or systemd sets counts as missing: name it, with any value, in
    the .env of a copy. Whether a token is valid is never tested. A byte-order mark gets a warning,
    because Sovereign misreads such a file.

    Exits 0 if every agent that scans repositories would dispatch, 1 if one would not, and 2 if no
    agent scans any.
    """
    console, project = common.console(), Project(directory)
    chosen = [project.find(agent)] if agent is not None else project.agents
    clashes = conflicts(project)
    answers = {it.name: without_playing(project, it, clashes[it.name]) for it in chosen}
    stories.warn(list(_byte_order_marks(project, chosen)))
    for answer in filter(None, answers.values()):
        _show(console, answer)
    if all(it and it.verdict == "scans no repository" for it in answers.values()):
        raise BadInput("no agent has repositories to scan, so there is nothing to rehearse")
    outputs = Outputs({"html": html})
    with outputs.pending():
        if to_play := [it for it in chosen if answers[it.name] is None]:
            resolved = common.ready(target, host)
            kept = Path(tempfile.mkdtemp(prefix="kept-worlds-")) if keep_world else None
            with Simulator(host, watchdog_s=watchdog) as simulator:
                simulator.warm_up(resolved.installation)
                rehearsal = Rehearsal(project, simulator, resolved.installation, kept)
                for files in to_play:
                    answers[files.name] = answer = rehearsal.answer(files)
                    _show(console, answer)
            if kept:
                say(console, f"The agents' worlds are kept in {kept}")
        judged = [it for it in answers.values() if it and it.verdict in _STYLES]
        good = sum(it.verdict == "would dispatch" for it in judged)
        conclusion = f"On {target}, {good} of {counted(len(judged), 'agent')} would dispatch."
        if html:
            values = {"answers": list(answers.values()), "is_good": good == len(judged)}
            outputs.write("html", pages.render("rehearse.html", conclusion=conclusion, **values))
    say(console, conclusion, "green" if good == len(judged) else "red")
    raise typer.Exit(ExitCode.CONFORMS if good == len(judged) else ExitCode.DOES_NOT_CONFORM)


def _byte_order_marks(project: Project, agents: list[AgentFiles]) -> Iterator[str]:
    for path in (project.roster_path, project.env_path, *(it.toml_path for it in agents)):
        if path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                    yield f"{path} has a byte-order mark, which Sovereign misreads; remove it"


def _show(console: Console, answer: Answer) -> None:
    ending = ", provided that these exist:" if answer.prerequisites else "."
    say(console, f"{answer.agent} {answer.verdict}{ending}", _STYLES.get(answer.verdict, "dim"))
    lines = [f"- {it.what}. To check: {it.check}" for it in answer.prerequisites]
    lines += [f"In the files: {it}" for it in answer.in_files]
    lines += [f"On this machine: {it}" for it in answer.on_machine]
    say(console, "".join(f"  {line}\n" for line in [*lines, *answer.account.splitlines()]))
