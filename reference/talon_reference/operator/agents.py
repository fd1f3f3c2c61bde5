"""The jobs that the host's agents launched, which the panel shows among its own runs.

They belong to no tenant, so they are shown only with the built-in catalog, which has just one.
"""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kestrel_sdk.operator import OperatorContext, RunState

from talon_reference import fingerprints
from talon_reference.config.project import read_project
from talon_reference.errors import Refusal
from talon_reference.jobs.ending import as_it_stands
from talon_reference.jobs.record import Job
from talon_reference.jobs.registry import jobs_directory
from talon_reference.jobs.supervisor import Supervisor
from talon_reference.operator.built_in import LOCAL, preset_name, repository_id
from talon_reference.operator.config import HostConfig
from talon_reference.operator.starts import Starts
from talon_reference.operator.subjects import Subject


@dataclass(frozen=True)
class Agent:
    name: str
    jobs: Supervisor
    starts: Starts


@dataclass(frozen=True)
class AgentJob:
    """Has what a listing needs of a `RunRecord`. Its run id is its job's id."""

    agent: Agent
    job: Job

    @property
    def run_id(self) -> str:
        return self.job.id

    @property
    def accepted_at(self) -> datetime:
        return self.job.started_at

    @property
    def state(self) -> RunState:
        if self.job.live:
            return RunState.RUNNING
        if self.job.status == "cancelled":
            return RunState.CANCELLED
        return RunState.SUCCEEDED if self.job.succeeded else RunState.FAILED

    @property
    def mode(self) -> str:
        return "batch" if self.job.prd else "iterate" if self.job.pr else "claim"

    @property
    def initiated_by(self) -> str:
        """The daily dispatch launches through a workflow."""
        return f"{self.agent.name}, from {'a workflow' if self.job.workflow_run_id else 'chat'}"

    @property
    def subject(self) -> Subject:
        job = self.job
        return Subject(
            issue=job.issue,
            pr=job.pr,
            batch_name=job.prd and Path(job.prd).name,
            repository_id=repository_id(job.repo or ""),
            repository_name=job.repo,
            preset_name=preset_name(job.record.get("backend"), job.record.get("model")),
        )


@dataclass(frozen=True)
class AgentJobs:
    """Those that one caller may see, at one moment."""

    agents: list[Agent]
    jobs: list[AgentJob]
    problems: list[str]


class Agents:
    def __init__(self, config: HostConfig) -> None:
        self._config = config
        self._known: dict[tuple[str, Path], Agent] = {}

    def seen_by(self, context: OperatorContext) -> AgentJobs:
        """Reads files, so call it in a thread. One agent's damage hides no other's jobs."""
        seen = AgentJobs([], [], [])
        is_local = context.matches_tenant(LOCAL) and context.allows_boundary(LOCAL)
        if not (self._config.catalog and is_local and context.allows_action("run.read")):
            return seen
        try:
            # A host gives us its agents' names only. It has its roster in its working directory.
            seen.agents.extend(map(self._agent, read_project(Path.cwd()).agents.items()))
        except Refusal as refusal:
            seen.problems.append(f"The agents' jobs cannot be listed: {refusal}")
        for agent in seen.agents:
            # An agent in a process of its own may have given an engine new secrets.
            fingerprints.load(agent.jobs.registry.directory)
            try:
                contents = agent.jobs.registry.read()
            except Refusal as refusal:
                seen.problems.append(f"The jobs of {agent.name} cannot be listed: {refusal}")
                continue
            seen.jobs.extend(AgentJob(agent, as_it_stands(job)) for job in contents.jobs.values())
            if contents.problems:
                count = len(contents.problems)
                seen.problems.append(f"{agent.name} has {count} bad record(s); see talon_health.")
        return seen

    def _agent(self, entry: tuple[str, Path]) -> Agent:
        """Kept, since a registry parses its file again only once that has changed."""
        if entry not in self._known:
            jobs = Supervisor(jobs_directory(entry[1]), self._config.settings)
            self._known[entry] = Agent(entry[0], jobs, Starts(jobs))
        return self._known[entry]
