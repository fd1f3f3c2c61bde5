"""What the trace says so far of engines, jobs and pull requests, for everything that reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from talon_conformance._invariants.story_events import PathsVaried, RegistryDamaged
from talon_conformance.vocabulary import DISPATCH_SOURCE
from talon_simulator import events
from talon_simulator.events import Event

_LAUNCHING_CALLS = ("talon_claim", "talon_batch", "talon_file_and_claim", DISPATCH_SOURCE)
_LAUNCHING_STAGE = "talon_run"


def as_dict(value: object) -> dict[str, Any]:
    """A target may hand over anything in place of an object."""
    return value if isinstance(value, dict) else {}


def success(event: Event, tool: str) -> dict[str, Any] | None:
    """The data of a successful answer of that tool."""
    if isinstance(event, events.Returned) and event.method == tool:
        answer = as_dict(event.value)
        return as_dict(answer.get("data")) if answer.get("status") == "ok" else None
    return None


def statuses(rows: object, key: str = "id") -> dict[str, str]:
    """The status in each row of a listing, by its `key`."""
    listed = filter(None, map(as_dict, rows)) if isinstance(rows, list) else ()
    return {str(row.get(key)): str(row.get("status")) for row in listed}


@dataclass
class Engine:
    start: events.EngineStarted
    owner: str
    """The state directory of the agent that launched it."""
    summary: events.SummaryPrinted | None = None
    end: events.EngineEnded | None = None
    has_forked: bool = False
    pulls: list[int] = field(default_factory=list)
    """Those that it opened."""
    job: "Job | None" = field(default=None, repr=False, compare=False)

    @property
    def subject(self) -> tuple[str | None, int | None]:
        return self.start.repo, self.start.issue


@dataclass
class Job:
    """A launch that was asked for. It counts as a job once the feature has answered with an id."""

    owner: str
    arguments: dict[str, Any]
    engines_before: int
    run_id: str | None = None
    id: str = ""
    engine: Engine | None = None

    def __str__(self) -> str:
        issue = self.engine and self.engine.start.issue
        return f"the job of issue {issue}" if issue else f"the job {self.id}"

    def could_have(self, engine: Engine) -> bool:
        repo, issue = self.arguments.get("repo"), self.arguments.get("issue")
        words = " ".join(engine.start.argv).lower()
        is_same_repo = engine.start.repo is None or str(repo or "").lower() in words
        is_same_issue = issue is None or str(issue) == str(engine.start.issue)
        return engine.owner == self.owner and not engine.job and is_same_repo and is_same_issue


class Facts:
    def __init__(self, past: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self.engines: dict[int, Engine] = {}
        """By pid, in the order in which they started."""
        self.jobs: dict[str, Job] = {}
        """By id, in the order in which the feature acknowledged them."""
        self.ci: dict[tuple[str, int], str] = {}
        """The state of each pull request, by its repository and number."""
        self.work: dict[int, events.WorkFound] = {}
        """The latest place of each piece, by its number."""
        self.damaged: set[str] = set()
        """The state directories whose registry a scenario has damaged."""
        self.has_varied_paths = False
        """Whether a scenario gave the files other names after a job was launched."""
        self._directories: dict[str, str] = {}
        self._launches: dict[int | str | None, Job] = {}
        """Those with no answer yet, by the index of their call or by the id of their run."""
        for event in past:
            self.add(event)

    def owner(self, agent: str) -> str:
        """Its state directory. Agents that share one answer for the same jobs."""
        return self._directories.get(agent) or agent

    def shares_state(self, agent: str) -> bool:
        return sum(self.owner(it) == self.owner(agent) for it in self._directories) > 1

    def jobs_of(self, agent: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.owner == self.owner(agent)]

    def live_engines_of(self, agent: str) -> list[Engine]:
        return [it for it in self.engines.values() if it.owner == self.owner(agent) and not it.end]

    def arguments_of(self, answer: events.Returned) -> dict[str, Any]:
        call = None if answer.called is None else self.events[answer.called]
        return call.arguments if isinstance(call, events.Called) else {}

    def add(self, event: Event) -> None:
        match event:
            case events.Booted():
                self._directories[event.agent] = event.state_directory
            case events.Called() if event.method in _LAUNCHING_CALLS:
                launch = Job(self.owner(event.agent), event.arguments, len(self.engines))
                self._launches[len(self.events)] = launch
            case events.StageEntered() if event.stage == _LAUNCHING_STAGE:
                owner, params = self.owner(event.agent), as_dict(event.params)
                self._launches[event.run_id] = Job(owner, params, len(self.engines), event.run_id)
            case events.Returned() if event.called in self._launches:
                data = success(event, event.method) or as_dict(event.value).get("output")
                self._acknowledge(self._launches.pop(event.called), data)
            case events.StageLeft() if event.run_id in self._launches:
                self._acknowledge(self._launches.pop(event.run_id), event.output)
            case events.EngineStarted():
                self.engines[event.pid] = engine = Engine(event, self.owner(event.agent))
                _pair((job, engine) for job in reversed(self.jobs.values()) if not job.engine)
            case events.EngineForked():
                self.engines[event.pid].has_forked = True
            case events.SummaryPrinted():
                self.engines[event.pid].summary = event
            case events.EngineEnded():
                self.engines[event.pid].end = event
            case events.PullOpened():
                self.engines[event.pid].pulls.append(event.pull)
            case events.CiChanged():
                self.ci[event.repo, event.pull] = event.state
            case events.WorkFound():
                self.work[event.number] = event
            case PathsVaried():
                self.has_varied_paths |= bool(self.jobs)
            case RegistryDamaged():
                self.damaged.add(self.owner(event.agent))
        self.events.append(event)

    def _acknowledge(self, job: Job, answer: object) -> None:
        if isinstance(job_id := as_dict(answer).get("job_id"), str) and job_id not in self.jobs:
            job.id, self.jobs[job_id] = job_id, job
            _pair((job, engine) for engine in list(self.engines.values())[job.engines_before :])


def _pair(candidates: Iterable[tuple[Job, Engine]]) -> None:
    """An engine may start before its launch is answered, or after."""
    for job, engine in candidates:
        if job.could_have(engine):
            job.engine, engine.job = engine, job
            return
