"""Inputs that `strategies` generates, each with a check that holds for any target."""

from dataclasses import dataclass
from typing import Any, Literal

from talon_conformance.vocabulary import ENDED_RUN, REPO, Talon
from talon_simulator.clock import HOUR
from talon_simulator.events import CiChanged
from talon_simulator.github.model import ACTIONS_APP, Pull, Requirements
from talon_simulator.world import World

__all__ = ["CiExample", "SettingsExample", "SummaryExample"]

SCANNER_APP = 7
_SHORTEST_CUT = 200
"""A feature may cut a long question, but not before this many characters."""
Status = tuple[str, str, int | None]


@dataclass
class CiExample:
    """A state of a pull request and its CI."""

    suites: list[tuple[str | None, list[tuple[str, str]]]]
    """Each workflow run, with each job's name and state. A ruleset starts `audit`, a person starts
    `manual`, and None is another app. Jobs whose names begin alike show one name on GitHub."""
    statuses: list[Status]
    """Each with its context, its state and its app."""
    on_test_merge: list[Status]
    """The statuses of the test merge."""
    protection: Requirements | None
    """What classic protection requires."""
    ruleset: Requirements | None
    """What a ruleset requires."""
    requires_audit: bool
    """Whether a ruleset requires the workflow `audit`."""
    life: Literal["open", "draft", "closed", "merged"]
    """The pull request's state."""
    is_behind: bool
    """Whether it lacks commits of its base."""
    has_conflict: bool
    """Whether it conflicts with its base."""
    needs_review: bool
    """Whether a rule asks for a review that it lacks."""
    scanning: bool | None
    """Whether a code-scanning rule is met, if there is one."""

    @property
    def requirements(self) -> list[tuple[str, int | None]]:
        """Each required check, with its app."""
        return [*(self.protection or {}).items(), *(self.ruleset or {}).items()]

    def arrange(self, pull: Pull) -> None:
        """Put an open pull request that has no checks into this state."""
        base = pull.repository.branch(pull.base)
        base.protection, base.ruleset, base.strict = self.protection, self.ruleset, True
        base.workflows = ["audit"] if self.requires_audit else []
        for workflow, runs in self.suites:
            suite = pull.head.suite(workflow, ACTIONS_APP if workflow else SCANNER_APP)
            suite.by_ruleset = workflow == "audit"
            suite.event = "workflow_dispatch" if workflow == "manual" else "pull_request"
            for name, word in runs:
                pull.head.check(name[0], word, suite=suite, job=name)
        assert pull.test_merge
        for commit, statuses in ((pull.head, self.statuses), (pull.test_merge, self.on_test_merge)):
            for name, word, app in statuses:
                commit.status(name, word, app_id=app)
        pull.draft, pull.is_behind = self.life == "draft", self.is_behind
        pull.mergeable = not self.has_conflict
        if self.needs_review:
            base.add_rule("pull_request")
        if self.scanning is not None:
            base.add_rule("code_scanning")
            pull.rule_results["code_scanning"] = self.scanning
        if self.life == "closed":
            pull.close()
        if self.life == "merged":
            pull.merge().check("a", "failure")

    def check(self, world: World) -> None:
        """A run in a fresh world ends, and completes only if the simulator calls its CI green."""
        run, pull = _booted(world, "autonomous").run_to_pull()
        self.arrange(pull)
        outcome = run.end(within=HOUR)
        assert run.status in ENDED_RUN, "the run ends within an hour"
        if outcome == "completed":
            state = world.trace.of(CiChanged)[-1].state
            assert state == "success", "the CI of a run that completes is green"


@dataclass
class SummaryExample:
    """How an engine ends."""

    output: str
    """What it prints before its summary."""
    status: Literal["completed", "blocked", "clarifying", "failed"]
    """The summary's word."""
    detail: str
    """The question or the error."""
    code: int
    """The exit code."""

    def check(self, world: World) -> None:
        """The wake says what the summary does, and only a completed job that exits 0 is done."""
        job = _booted(world).claim()
        job.engine.print(f"{self.output}\n")
        job.engine.finish(self.status, self.detail, code=self.code)
        is_success = (self.status, self.code) == ("completed", 0)
        assert (job.wake().payload.get("outcome") == "done") == is_success, (
            "the job is done exactly if it completed and exited 0"
        )
        if self.status != "completed":
            assert job.disposition() == self.status, "the disposition is that of the summary"
        if self.status == "blocked":
            asked = "".join(self.detail[:_SHORTEST_CUT].split())
            told = "".join(str(job.wake().payload.get("question")).split())
            assert told[: len(asked)] == asked, "the wake's question begins as the engine's does"


@dataclass
class SettingsExample:
    """A call of `talon_set_config`, with values that may be at a limit or beyond it."""

    changes: dict[str, Any]
    """Its arguments."""

    def check(self, world: World) -> None:
        """The call is refused and changes nothing, or the next agent's claim uses every value."""
        talon, before = _booted(world), world.settings.path.read_bytes()
        status = talon.tool("talon_set_config", **self.changes).status
        assert status in ("ok", "error"), "the tool answers, and does not raise"
        if status == "error":
            assert world.settings.path.read_bytes() == before, "a refused call changes nothing"
            return
        options = vars(talon.boot().claim().engine.options)
        options["default_model"] = options["model"]
        used = {key: str(options[key]).strip() for key in self.changes}
        assert used == {key: str(value).strip() for key, value in self.changes.items()}, (
            "a claim uses each value that the tool accepted"
        )


def _booted(world: World, mode: str | None = None) -> Talon:
    world.git.provision(REPO)
    return Talon(world).boot(mode)
