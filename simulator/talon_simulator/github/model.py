"""What GitHub knows. Tests change these objects; the API only reads and renders them."""

import hashlib
import itertools
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from talon_simulator._own_errors import owns_its_errors
from talon_simulator.clock import EPOCH, Clock
from talon_simulator.github import _rules
from talon_simulator.github._remote import Remote

__all__ = [
    "ACTIONS_APP",
    "ALL_PERMISSIONS",
    "Branch",
    "CheckRun",
    "Commit",
    "Issue",
    "Pull",
    "Repository",
    "Requirements",
    "Status",
    "Suite",
    "Token",
]

ACTIONS_APP = 15368
"""The app id of GitHub Actions."""
ALL_PERMISSIONS = frozenset(
    {"metadata", "contents", "pull_requests", "checks", "statuses", "actions", "issues"}
    | {"issues:write", "administration"}
)
"""What a token can be granted. A bare name allows reading."""


@dataclass
class Token:
    """What an access token may do. Put one into `world.github.tokens`."""

    permissions: frozenset[str] = ALL_PERMISSIONS
    """Out of `ALL_PERMISSIONS`."""
    sees_private: bool = True
    """Whether private repositories exist for it."""
    hourly_limit: int = 5000
    """After this many requests in an hour, GitHub answers 403."""
    used: int = 0
    """The requests counted in this hour."""
    resets_at: int = 0
    """When the hour ends, as a Unix time."""
    expires_at: datetime | None = None
    """From this moment on, GitHub answers 401."""


@dataclass
class Suite:
    """One workflow run, or everything that one other app reports on a commit."""

    id: int
    """GitHub's id for it."""
    workflow: str | None
    """The workflow's name, or None for another app's suite."""
    app_id: int
    """The app that reports it."""
    created_at: datetime
    """When it began."""
    conclusion: str | None = None
    """Set for a suite that ended without runs, such as a `startup_failure`."""
    has_jobs_to_come: bool = False
    """A job with `needs:` has no check run until the jobs before it are done."""
    event: str = "pull_request"
    """What triggered the workflow."""
    by_ruleset: bool = False
    """Whether a ruleset started it from another repository's file. See `Branch.workflows`."""


@dataclass
class CheckRun:
    """One check on a commit, from `Commit.check`."""

    id: int
    """GitHub's id for it."""
    name: str
    """The name by which a branch requires it."""
    suite: Suite
    """The workflow run that it belongs to."""
    status: str
    """As `queued`, `in_progress` or `completed`."""
    conclusion: str | None
    """As `success` or `failure`; None until it is completed."""
    started_at: datetime | None
    """None if it was added as `queued`."""
    report: str | None = None
    """The text of its output, which GitHub lets grow to 64 KiB."""
    names_its_origin: bool = True
    """GitHub's schema lets a run's `app` and `check_suite` be null."""
    job: str = ""
    """Tells apart jobs of one name in one run, as in a matrix. GitHub's API does not show it."""

    def conclude(self, conclusion: str) -> None:
        """Complete it, with `success`, `failure` or another of GitHub's conclusions."""
        self.status, self.conclusion = "completed", conclusion


@dataclass
class Status:
    """One commit status, from `Commit.status`. The last of a context counts."""

    id: int
    """GitHub's id for it."""
    context: str
    """The name by which a branch requires it."""
    state: str
    """`success`, `pending`, `failure` or `error`."""
    created_at: datetime
    """When it was posted."""
    app_id: int | None = None
    """The app that posted it, or None for a person's token."""
    shows_its_app: bool = True
    """The app's id is only in the address of its logo, so an app without one does not show."""


@owns_its_errors
@dataclass
class Commit:
    """A commit as CI sees it. The head of a pull request is in the git remote too."""

    repository: "Repository"
    """Where it is."""
    sha: str
    """Its id."""
    suites: list[Suite] = field(default_factory=list)
    """Its workflow runs, oldest first."""
    runs: list[CheckRun] = field(default_factory=list)
    """Its check runs, oldest first."""
    statuses: list[Status] = field(default_factory=list)
    """Its commit statuses, oldest first."""
    branch: str | None = None
    """The branch of the pull request whose head it is, or was."""

    def suite(self, workflow: str | None = "ci", app_id: int = ACTIONS_APP) -> Suite:
        """Start another run of a workflow."""
        created = Suite(self.repository.next_id(), workflow, app_id, self.repository.clock.now)
        self.suites.append(created)
        return created

    def check(
        self, name: str, state: str = "success", *, suite: Suite | None = None, job: str = ""
    ) -> CheckRun:
        """Add a check run. `state` is a conclusion, or the status of one that has none yet.

        It is a rerun of an earlier one that has the same `name`, `suite` and `job`.
        """
        suite = suite or (self.suites[0] if self.suites else self.suite())
        started_at = None if state == "queued" else self.repository.clock.now
        run = CheckRun(self.repository.next_id(), name, suite, state, None, started_at, job=job)
        if state not in ("queued", "in_progress", "waiting", "requested", "pending"):
            run.conclude(state)
        self.runs.append(run)
        return run

    def status(self, context: str, state: str = "success", *, app_id: int | None = None) -> Status:
        """Post a commit status, as CI outside GitHub Actions does."""
        posted = Status(
            self.repository.next_id(), context, state, self.repository.clock.now, app_id
        )
        self.statuses.append(posted)
        return posted


@owns_its_errors
@dataclass
class Pull:
    """A pull request, from `EngineRun.open_pull` or `Repository.open_pull`."""

    repository: "Repository"
    """Where it is."""
    number: int
    """Its number."""
    branch: str
    """The branch that it proposes."""
    base: str
    """The branch that it would be merged into."""
    head: Commit
    """Its latest commit, which follows each push to its branch. Add checks here."""
    state: str = "open"
    """`open` or `closed`."""
    mergeable: bool | None = True
    """False if it conflicts; None while GitHub has not worked that out."""
    draft: bool = False
    """Whether it is not yet ready for review."""
    is_behind: bool = False
    """Whether its head lacks commits of its base. That matters if the base is `strict`."""
    merge_commit: Commit | None = None
    """What `merge` put on its base."""
    closed_at: datetime | None = None
    """When `close` or `merge` ended it."""
    created_at: datetime = EPOCH
    """When it was opened."""
    below: "Pull | None" = None
    """The next layer down, if `stack_on` has put it into a stack."""
    reviews: dict[str, str] = field(default_factory=dict)
    """By login, that person's latest review: `APPROVED`, `CHANGES_REQUESTED` or `DISMISSED`."""
    threads: list[bool] = field(default_factory=list)
    """Whether each conversation on its code is resolved."""
    rule_results: dict[str, bool] = field(default_factory=dict)
    """Whether it meets a rule of `Branch.add_rule`. Until this says so, a rule that asks for a
    result, such as `code_scanning`, is unmet, and one that only forbids something is met."""
    _test_merge: Commit | None = field(default=None, repr=False)

    @property
    def trunk(self) -> str:
        """The branch whose rules it must meet: its base, or that of its stack."""
        return self.below.trunk if self.below else self.base

    @property
    def commits(self) -> list[Commit]:
        """The commits that it proposes, oldest first."""
        remote = self.repository.remote
        is_pushed = remote and self.head.sha == remote.tip(self.branch)
        found = remote.commits_of(self.head.sha) if remote and is_pushed else []
        return [*map(self.repository.commit, found)] or [self.head]

    @property
    def has_undone_its_changes(self) -> bool:
        """Whether its commits change files, and yet add up to no change."""
        remote = self.repository.remote
        return bool(
            remote
            and self.head.sha == remote.tip(self.branch)
            and remote.cancels_out(self.head.sha)
        )

    def stack_on(self, below: "Pull") -> None:
        """Make it the layer above another pull request, whose branch becomes its base."""
        self.below, self.base = below, below.branch
        self.repository.branch(self.base).head = below.head

    def follow_branch(self) -> None:
        """Internal: while it is open, its head is the commit of its branch on the remote."""
        if (tip := self._branch_tip()) and tip != self.head.sha:
            self.move_to(self.repository.commit(tip))

    def _branch_tip(self) -> str | None:
        remote = self.repository.remote
        if not (remote and self.state == "open" and (tip := remote.tip(self.branch))):
            return None
        # GitHub allows a branch one open pull request. A test may open more: the last one has it.
        pulls = reversed(self.repository.pulls.values())
        return tip if next(it for it in pulls if it.branch == self.branch) is self else None

    def move_to(self, head: Commit) -> None:
        """Internal: make this commit its head."""
        self.head, head.branch = head, self.branch
        if remote := self.repository.remote:
            remote.point(f"refs/pull/{self.number}/head", head.sha)

    @property
    def test_merge(self) -> Commit | None:
        """The commit with which GitHub tries the merge. Some CI reports here, not on the head.

        A new head or a new commit on the base gives a new one. While the pull request is closed or
        not `mergeable`, the last one stays, if there was one.
        """
        if self.state == "open" and self.mergeable:
            parents = f"{self.head.sha} {self.repository.tip_of(self.base).sha}"
            sha = hashlib.sha1(parents.encode()).hexdigest()
            self._test_merge = self.repository.commit(sha)
        return self._test_merge

    @property
    def has_test_merge(self) -> bool:
        """Internal: whether anybody has asked for its `test_merge`."""
        return self._test_merge is not None

    @property
    def url(self) -> str:
        """Its page, as the engine prints it."""
        return f"https://github.com/{self.repository.name}/pull/{self.number}"

    def push(self) -> Commit:
        """Push a commit on top of its head. The new head has no checks yet."""
        self.move_to(self.repository.commit_on(self.head.sha))
        if (remote := self.repository.remote) and self._branch_tip():
            remote.point(f"refs/heads/{self.branch}", self.head.sha)
        return self.head

    def close(self) -> None:
        """Close it without merging. Its checks go on."""
        self._test_merge = self.test_merge
        self.state, self.closed_at = "closed", self.repository.clock.now

    def reopen(self) -> None:
        """Open it again after `close`."""
        self.state, self.closed_at = "open", None

    def merge(self) -> Commit:
        """Merge it whatever its checks say, as an administrator can. Gives the base's new head."""
        self.close()
        self.draft = False
        self.merge_commit = self.repository.branch(self.base).head = self.repository.new_commit()
        return self.merge_commit


@dataclass
class Issue:
    """An issue, from `Repository.open_issue` or filed by the target."""

    number: int
    """Its number."""
    title: str
    """Its title."""
    body: str
    """Its text."""
    labels: list[str]
    """The names of its labels."""
    created_at: datetime
    """When it was opened."""
    state: str = "open"
    """`open` or `closed`."""
    state_reason: str | None = None
    """Why it was closed or reopened, as `completed`."""
    comments: list[str] = field(default_factory=list)
    """The text of each comment, oldest first."""


Requirements = dict[str, int | None]
"""Each required context, with the app that must report it, if any."""


@dataclass
class Branch:
    """A branch, with the checks that a pull request into it must pass."""

    head: Commit
    """Its latest commit."""
    protection: Requirements | None = None
    """What classic branch protection requires, as `{"ci": None}`."""
    ruleset: Requirements | None = None
    """What a ruleset requires, in the same form."""
    workflows: list[str] = field(default_factory=list)
    """The workflows that a ruleset requires. A suite meets one only if it is `by_ruleset`."""
    strict: bool = False
    """Whether required checks count only on a head that is up to date with this branch."""
    required_reviews: int = 0
    """The approvals that classic protection requires. It takes an administrator to read that."""
    rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The other rules of its rulesets, by type, each with its parameters."""

    def add_rule(self, kind: str, **parameters: Any) -> None:
        """Add a rule of any type, such as `code_scanning` or `pull_request`, to its rulesets.

        `Pull.rule_results` says whether it is met, and for `pull_request` the reviews do.
        """
        self.rules[kind] = _rules.type_of(kind).parameters | parameters

    @property
    def has_classic_protection(self) -> bool:
        """Whether it has `protection` or `required_reviews`."""
        return self.protection is not None or self.required_reviews > 0


@owns_its_errors
class Repository:
    """A repository on GitHub, from `world.github.repository(name)`."""

    def __init__(self, name: str, repository_id: int, clock: Clock, seed: int) -> None:
        self.name = name
        """As `owner/name`."""
        self.original_name = name
        """The name that it was created with. Events use this one, also after a rename."""
        self.id = repository_id
        """GitHub's id for it, which a rename keeps."""
        self.clock = clock
        """Internal: dates what is added to it."""
        self.private = False
        """Whether reading it takes a token with permissions."""
        self.archived = False
        """Whether GitHub lists it as archived."""
        self.free_plan = False
        """Whether its owner's plan lacks branch rules for private repositories."""
        self.labels: set[str] = {"bug", "enhancement", "agent-ready"}
        """The labels that exist. `gh` refuses any other."""
        self.disabled_workflows: set[str] = set()
        """The names of the workflows that a person has switched off."""
        self.commits: dict[str, Commit] = {}
        """By id."""
        self.pulls: dict[int, Pull] = {}
        """By number."""
        self.issues: dict[int, Issue] = {}
        """By number."""
        self.remote: Remote | None = None
        """Internal: its git side, once `Git.publish` has made one."""
        self._seed = seed
        self._ids = itertools.count(repository_id * 1_000_000)
        self.branches: dict[str, Branch] = {"main": Branch(self.new_commit())}
        """By name. `main` exists from the start."""
        self.default_branch = "main"
        """What GitHub names as its default branch."""
        self.deleted_branches: dict[str, Commit] = {}
        """The last commit of each branch that `delete_branch` removed."""

    def next_id(self) -> int:
        """Internal: an id that nothing has yet."""
        return next(self._ids)

    def new_commit(self) -> Commit:
        """A commit with no checks, on no branch yet."""
        return self.commit(hashlib.sha1(f"{self._seed}/{self.next_id()}".encode()).hexdigest())

    def commit(self, sha: str) -> Commit:
        """The commit with this id, such as one that a `Checkout` has pushed."""
        return self.commits.setdefault(sha, Commit(self, sha))

    def commit_on(self, parent: str) -> Commit:
        """Internal: a new commit, which the remote has too if there is one."""
        if self.remote is None:
            return self.new_commit()
        return self.commit(self.remote.commit(parent, f"Change {self._seed}/{self.next_id()}"))

    def branch(self, name: str) -> Branch:
        """The branch of this name, which is created if there is none."""
        if name not in self.branches:
            self.branches[name] = Branch(self.new_commit())
        return self.branches[name]

    def tip_of(self, name: str) -> Commit:
        """The latest commit of a branch, even of a deleted one."""
        if name in self.deleted_branches and name not in self.branches:
            return self.deleted_branches[name]
        return self.branch(name).head

    def delete_branch(self, name: str) -> None:
        """Delete a branch, which closes the open pull requests from it and into it."""
        for pull in self.pulls.values():
            if pull.state == "open" and name in (pull.branch, pull.base):
                pull.close()
            if pull.branch == name:
                self.deleted_branches[name] = pull.head
        if name in self.branches:
            self.deleted_branches[name] = self.branches.pop(name).head
        if self.remote and self.remote.tip(name):
            self.remote.delete(name)

    def open_pull(self, branch: str, *, base: str = "main", number: int | None = None) -> Pull:
        """Open a pull request. Its head is the remote's branch, or a new commit while nobody
        has pushed that branch. Either way the remote has it as `refs/pull/NUMBER/head`."""
        self.branch(base)
        self.deleted_branches.pop(branch, None)
        number = number or self._next_number()
        pushed = self.remote.tip(branch) if self.remote else None
        head = self.commit(pushed) if pushed else self.commit_on("HEAD")
        pull = self.pulls[number] = Pull(self, number, branch, base, head)
        pull.created_at = self.clock.now
        pull.move_to(head)
        return pull

    def open_issue(
        self,
        title: str,
        body: str = "",
        *,
        labels: list[str] | None = None,
        number: int | None = None,
    ) -> Issue:
        """Open an issue. Numbers start at 101, unless you give one."""
        number = number or self._next_number()
        self.issues[number] = Issue(number, title, body, list(labels or []), self.clock.now)
        return self.issues[number]

    def _next_number(self) -> int:
        # From 101, clear of the small numbers that tests claim without filing an issue.
        return max([100, *self.issues, *self.pulls]) + 1
