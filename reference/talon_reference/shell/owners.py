"""Those in a project who have jobs: each agent, and the console."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from talon_reference import fingerprints
from talon_reference.config.document import BrokenConfiguration
from talon_reference.config.project import DATABASE, project_directory, read_project
from talon_reference.errors import Refusal
from talon_reference.host import AgentOnDisk
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import DamagedRegistry, Registry, jobs_directory
from talon_reference.operator.config import host_config
from talon_reference.text import quoted

CONSOLE = "(console)"
_NAMED_MATCHES = 5


class NotFound(Refusal):
    """The command line names nothing, or more than one thing."""


@dataclass
class Owner:
    name: str
    agent_directory: Path | None = None
    host_feature: Any = None

    @cached_property
    def state(self) -> Path:
        """Raises `Refusal` for a console whose settings are broken, so that fails no agent."""
        return self.agent_directory or host_config({"talon": self.host_feature}).state_root()

    @cached_property
    def registry(self) -> Registry[Job]:
        # A log may hold secrets that its engine was given and that this shell has never seen.
        fingerprints.load(directory := jobs_directory(self.state))
        return Registry(directory, Job)

    def as_agent(self, config: Any = None) -> AgentOnDisk:
        return AgentOnDisk(self.name, self.state / DATABASE, config)


def enter_project(named: str | None, agent: str | None) -> list[Owner]:
    """Takes on the directory and the variables that `kestrel start` gives the agents."""
    directory = Path(named).expanduser().absolute() if named else project_directory()
    nowhere = NotFound(f"{directory} has no agent. Run this in a Kestrel project, or use --project")
    if not directory.is_dir():
        raise nowhere
    os.chdir(directory)
    try:
        os.environ.update({key: it for key, it in dotenv_values(".env").items() if it is not None})
    except ValueError:  # whose text may quote a secret
        raise BrokenConfiguration(f"{directory / '.env'} is not UTF-8 text") from None
    project = read_project(directory)
    owners = [Owner(name, path) for name, path in project.agents.items()]
    owners += [Owner(CONSOLE, host_feature=project.host_feature)] if project.host_feature else []
    if not owners:
        raise nowhere
    if chosen := [it for it in owners if agent is None or it.name.lower() == agent.lower()]:
        return chosen
    names = ", ".join(it.name for it in owners)
    raise NotFound(f"there is no agent {quoted(agent or '')}; the project has {names}")


def find_job(owners: list[Owner], given: str) -> tuple[Owner, Job]:
    """By its id, or the start of that."""
    if not (start := given.strip().lower().removeprefix("talon:")):
        raise NotFound("name a job by its id, or by the start of that")
    matches, unreadable = [], None
    for owner in owners:
        try:
            records = owner.registry.unchecked_records()
        except Refusal as refusal:
            unreadable = refusal
            continue
        matches += [(owner, it, records[it]) for it in records if it.lower().startswith(start)]
    whole = [match for match in matches if match[1].lower() == start]
    if unreadable and not whole:  # the job that was meant may be among those
        raise Refusal(f"{unreadable}. For another's job, give its whole id or --agent")
    match whole or matches:
        case [(owner, job_id, record)]:
            contents = owner.registry.contents_of({job_id: record})
            if problem := contents.problems.get(job_id):
                raise bad_record(owner, job_id, problem)
            return owner, contents.jobs[job_id]
        case []:
            raise NotFound(f"no job's id begins with {quoted(start)}, unless it has been archived")
    names = ", ".join(f"{it} ({owner.name})" for owner, it, _ in matches[:_NAMED_MATCHES])
    raise NotFound(f"{len(matches)} ids begin with {quoted(start)}, such as {names}")


def bad_record(owner: Owner, job_id: str, problem: str) -> Refusal:
    return DamagedRegistry(owner.registry.path, f"has a bad record for job {job_id} ({problem})")
