"""What GitHub knows. Tests change these objects; the API only reads and renders them."""

import hashlib
import itertools
from dataclasses import dataclass, field
from datetime import datetime

from talon_simulator.clock import Clock

ACTIONS_APP = 15368
ALL_PERMISSIONS = frozenset(
    {"metadata", "contents", "pull_requests", "checks", "statuses", "actions", "issues"}
    | {"issues:write", "administration"}
)


@dataclass
class Token:
    permissions: frozenset[str] = ALL_PERMISSIONS
    sees_private: bool = True
    hourly_limit: int = 5000
    used: int = 0
    resets_at: int = 0


@dataclass
class Suite:
    """One workflow run, or everything that one other app reports on a commit."""

    id: int
    workflow: str | None
    app_id: int
    created_at: datetime
    conclusion: str | None = None
    """Set for a suite that ended without runs, such as a `startup_failure`."""
    has_jobs_to_come: bool = False
    """A job with `needs:` has no check run until the jobs before it are done."""
    event: str = "pull_request"


@dataclass
class CheckRun:
    id: int
    name: str
    suite: Suite
    status: str
    conclusion: str | None
    started_at: datetime | None
    report: str | None = None
    """The text of its output, which GitHub lets grow to 64 KiB."""
    names_its_origin: bool = True
    """GitHub's schema lets a run's `app` and `check_suite` be null."""

    def conclude(self, conclusion: str) -> None:
        self.status, self.conclusion = "completed", conclusion


@dataclass
class Status:
    id: int
    context: str
    state: str
    created_at: datetime


@dataclass
class Commit:
    repository: "Repository"
    sha: str
    suites: list[Suite] = field(default_factory=list)
    runs: list[CheckRun] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)

    def suite(self, workflow: str | None = "ci", app_id: int = ACTIONS_APP) -> Suite:
        """Start another run of a workflow."""
        created = Suite(self.repository.next_id(), workflow, app_id, self.repository.clock.now)
        self.suites.append(created)
        return created

    def check(self, name: str, state: str = "success", *, suite: Suite | None = None) -> CheckRun:
        """Add a check run. `state` is a conclusion, or the status of one that has none yet."""
        suite = suite or (self.suites[0] if self.suites else self.suite())
        started_at = None if state == "queued" else self.repository.clock.now
        run = CheckRun(self.repository.next_id(), name, suite, state, None, started_at)
        if state not in ("queued", "in_progress", "waiting", "requested", "pending"):
            run.conclude(state)
        self.runs.append(run)
        return run

    def status(self, context: str, state: str = "success") -> None:
        repository = self.repository
        self.statuses.append(Status(repository.next_id(), context, state, repository.clock.now))


@dataclass
class Pull:
    repository: "Repository"
    number: int
    branch: str
    base: str
    head: Commit
    state: str = "open"
    mergeable: bool | None = True

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repository.name}/pull/{self.number}"

    def push(self) -> Commit:
        self.head = self.repository.new_commit()
        return self.head


@dataclass
class Issue:
    number: int
    title: str
    body: str
    labels: list[str]
    created_at: datetime
    state: str = "open"
    state_reason: str | None = None
    comments: list[str] = field(default_factory=list)


Requirements = dict[str, int | None]
"""Each required context, with the app that must report it, if any."""


@dataclass
class Branch:
    head: Commit
    protection: Requirements | None = None
    ruleset: Requirements | None = None


class Repository:
    def __init__(self, name: str, repository_id: int, clock: Clock, seed: int) -> None:
        self.name = name
        self.id = repository_id
        self.clock = clock
        self.private = False
        self.archived = False
        self.free_plan = False
        self.labels = {"bug", "enhancement", "agent-ready"}
        self.commits: dict[str, Commit] = {}
        self.pulls: dict[int, Pull] = {}
        self.issues: dict[int, Issue] = {}
        self._seed = seed
        self._ids = itertools.count(repository_id * 1_000_000)
        self.branches = {"main": Branch(self.new_commit())}

    def next_id(self) -> int:
        return next(self._ids)

    def new_commit(self) -> Commit:
        sha = hashlib.sha1(f"{self._seed}/{self.next_id()}".encode()).hexdigest()
        self.commits[sha] = Commit(self, sha)
        return self.commits[sha]

    def branch(self, name: str) -> Branch:
        if name not in self.branches:
            self.branches[name] = Branch(self.new_commit())
        return self.branches[name]

    def open_pull(self, branch: str, *, base: str = "main", number: int | None = None) -> Pull:
        self.branch(base)
        number = number or self._next_number()
        self.pulls[number] = Pull(self, number, branch, base, self.new_commit())
        return self.pulls[number]

    def open_issue(
        self,
        title: str,
        body: str = "",
        *,
        labels: list[str] | None = None,
        number: int | None = None,
    ) -> Issue:
        number = number or self._next_number()
        self.issues[number] = Issue(number, title, body, list(labels or []), self.clock.now)
        return self.issues[number]

    def _next_number(self) -> int:
        # From 101, clear of the small numbers that tests claim without filing an issue.
        return max([100, *self.issues, *self.pulls]) + 1
