"""One run of the engine. Each method acts and then lets the world settle."""

import argparse
import json
import os
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_simulator._kernel import processes
from talon_simulator._kernel.scheduler import Scheduler
from talon_simulator._own_errors import owns_its_errors
from talon_simulator._work import WorkTracker
from talon_simulator.engine._command_line import CommandLine
from talon_simulator.engine.summary import Outcome, summary
from talon_simulator.errors import TargetFault, UnexpectedState
from talon_simulator.events import EngineEnded, EngineForked, PullOpened, SummaryPrinted
from talon_simulator.git import Checkout
from talon_simulator.github.api import GitHub
from talon_simulator.github.model import Issue, Pull
from talon_simulator.programs.programs import Programs
from talon_simulator.programs.puppet import Puppet
from talon_simulator.trace import Trace

__all__ = ["EngineRun", "Process"]

_CLAIMED = "agent-claimed"
_PART_OF_A_SUMMARY = re.compile(r"PROCESSING SUMMARY|Batch complete")


@dataclass(frozen=True)
class EngineTools:
    """What a run acts on."""

    root: Path
    scheduler: Scheduler
    trace: Trace
    programs: Programs
    github: GitHub
    checkout: Callable[[str, Path], Checkout]
    work: WorkTracker


@owns_its_errors
class Process:
    """The engine or a child of it."""

    def __init__(self, tools: EngineTools, puppet: Puppet) -> None:
        self.pid: int = puppet.pid
        """Its real process id."""
        self.pgid: int = puppet.pgid
        """The process group in which it started."""
        self._tools = tools
        self._scheduler = tools.scheduler
        self._puppet = puppet

    @property
    def alive(self) -> bool:
        """Whether it has not ended yet."""
        return self._puppet.alive

    @property
    def stopped(self) -> bool:
        """Whether a signal such as SIGSTOP has paused it."""
        found = processes.inspect(self.pid)
        return found is not None and found.stopped

    def print(self, text: str, *, stderr: bool = False) -> None:
        """Write to its output, which is the job's log. No newline is added."""
        self._puppet.write(text, fd=2 if stderr else 1)
        self._scheduler.settle()

    def ignore_sigterm(self) -> None:
        """From now on, survive SIGTERM."""
        self._puppet.ignore(signal.SIGTERM)
        self._scheduler.settle()

    def exit(self, code: int = 0) -> None:
        """End with this exit code, printing nothing."""
        self._puppet.exit(code)
        self._scheduler.settle()

    def kill(self, number: signal.Signals = signal.SIGKILL) -> None:
        """Signal this process alone, from outside the target."""
        self._signal(self.pid, number)

    def _signal(self, pid: int, number: signal.Signals) -> None:
        if not self.alive:
            raise TargetFault("the engine to be running", "it had ended", code="engine-ended")
        self._tools.programs.signals.explain(self.pgid, number)
        os.kill(pid, number)
        self._scheduler.note_activity()
        self._scheduler.settle()


@owns_its_errors
class EngineRun(Process):
    """One start of the engine: `job.engine`, or one of `world.engine.runs`. It waits for orders."""

    def __init__(self, tools: EngineTools, puppet: Puppet) -> None:
        super().__init__(tools, puppet)
        self.executable = Path(puppet.program)
        """Which copy of the program was started."""
        self.argv: list[str] = puppet.argv
        """Its command line, without the program's name."""
        self.cwd: Path = puppet.cwd
        """The directory in which it started."""
        self.environment: dict[str, str] = puppet.environment
        """The variables with which it started."""
        self.options: argparse.Namespace = argparse.Namespace()
        """The parsed command line: `options.repo`, `options.issue`, and so on for each flag."""
        self.refusal: str | None = None
        """The usage error with which it exited 2, if it refused its command line."""
        self.locator: Path | None = None
        """The file that `write_locator` wrote, if it has."""
        self._end_recorded = False
        self._labelled: Issue | None = None
        self.worktree: Checkout | None = None
        """What `make_worktree` or `begin_work` made, if either was called."""

    @property
    def subject(self) -> int:
        """The issue or pull request that this run is about."""
        return self._command_line.subject()

    def print(self, text: str, *, stderr: bool = False) -> None:
        """Write to its output, which is the job's log. No newline is added."""
        if _PART_OF_A_SUMMARY.search(text):
            self._tools.trace.record(SummaryPrinted(pid=self.pid, status=None))
        super().print(text, stderr=stderr)

    def exit(self, code: int = 0) -> None:
        """End with this exit code, printing no summary."""
        self._record_end(code)
        super().exit(code)

    def finish(
        self,
        status: str = "completed",
        detail: str = "",
        *,
        pull: Pull | None = None,
        code: int = 0,
        then: str = "",
    ) -> None:
        """Print the summary for this run's issue, and exit with `code`.

        `status` is `completed`, `blocked`, `clarifying` or `failed`, and `detail` is the question
        or the error of the last three. The summary links `pull`, and the text `then` follows it.
        """
        if self._labelled and _CLAIMED in self._labelled.labels:
            self._labelled.labels.remove(_CLAIMED)
        self._write_summary(Outcome(self.subject, status, detail, pull.url if pull else ""), then)
        self.exit(code)

    def clarify(self, *questions: str) -> None:
        """End as the engine's public ancestor does: its questions go on the issue, if that exists,
        and not into its summary."""
        if issue := self._issue():
            issue.comments.append("\n".join(questions))
            issue.labels.append("agent-clarifying")
        self.print(f"  CLARIFYING: Posted {len(questions)} questions\n")
        self.finish("clarifying")

    def finish_batch(self, succeeded: int, stories: int) -> None:
        """End a batch as that ancestor does, with one line and no summary."""
        self._puppet.write(f"\nBatch complete: {succeeded}/{stories} stories succeeded\n")
        status = "completed" if succeeded == stories else "failed"
        self._tools.trace.record(SummaryPrinted(pid=self.pid, status=status))
        self.exit(int(succeeded != stories))

    def wedge(self, status: str = "completed", detail: str = "") -> None:
        """Print the summary, and never exit."""
        self._write_summary(Outcome(self.subject, status, detail), hangs=True)
        self._scheduler.settle()

    def _write_summary(self, outcome: Outcome, then: str = "", *, hangs: bool = False) -> None:
        self._tools.trace.record(SummaryPrinted(pid=self.pid, status=outcome.status, hangs=hangs))
        self._puppet.write(summary(outcome) + then)

    def spawn_child(self, *, holds_identity: bool, leaves_group: bool = False) -> Process:
        """Fork. Only a child that keeps its descriptors holds the identity."""
        before = len(self._tools.programs.runs_of("child"))
        self._tools.trace.record(EngineForked(pid=self.pid))
        self._puppet.start_child(
            self._tools.programs.child, keep_descriptors=holds_identity, keep_group=not leaves_group
        )
        scheduler, programs = self._scheduler, self._tools.programs
        scheduler.reset_watchdog()
        scheduler.wait_for(lambda: len(programs.runs_of("child")) > before, "the engine to fork")
        self._scheduler.settle()
        return Process(self._tools, programs.runs_of("child")[-1])

    def kill_group(self, number: signal.Signals = signal.SIGKILL) -> None:
        """Signal the whole job from outside, as an operator or the OOM killer might."""
        self._require_own_group()
        self._signal(-self.pgid, number)

    def kill_wrapper(self) -> None:
        """Kill the group's leader alone, so that nothing records the engine's exit."""
        self._require_own_group()
        if self.pgid != self.pid and processes.alive(self.pgid):
            self._signal(self.pgid, signal.SIGKILL)

    def open_pull(self) -> Pull:
        """Push what the run has committed in its worktree, and open the pull request for its
        issue, whose head has no checks yet. Pass that to `finish`."""
        repository = self._command_line.repository(self._tools.github)
        pull = repository.open_pull(self._push_worktree() or f"issue-{self.subject}-fix")
        # Two runs that write the same files at the same virtual time make the same commit.
        if any(it.head is pull.head and it is not pull for it in repository.pulls.values()):
            pull.push()
        self._tools.trace.record(
            PullOpened(pid=self.pid, repo=repository.original_name, pull=pull.number)
        )
        return pull

    def _push_worktree(self) -> str | None:
        """Gives its branch, if it has one."""
        worktree = self.worktree
        if not (worktree and worktree.path.is_dir() and (branch := worktree.branch)):
            return None
        if branch == "main":  # a target may check that out, and GitHub takes no pull request of it
            return None
        if not worktree.git("rev-list", "-1", "--ignore-missing", "HEAD", "^origin/main"):
            return branch
        # Past the remote's hook, which may be holding pushes until the test, this caller, goes on.
        unhooked = "--receive-pack=git -c core.hooksPath=/dev/null receive-pack"
        worktree.git("push", "--force", unhooked, "origin", "HEAD")
        return branch

    def make_worktree(self, *, branch: str | None = None, path: Path | None = None) -> Checkout:
        """Branch off as the engine does, moving an earlier attempt aside unless resuming."""
        clone = self._clone()
        name = f"{clone.repo.split('/')[1]}-issue-{self._command_line.existing_subject()}"
        path = path or self._path_after("--worktree-base") / name
        self._tools.work.add_worktree(path, self.pid, clone)
        if os.path.exists(path):
            earlier = self._tools.checkout(clone.repo, path)
            if self.options.resume:
                self.worktree = earlier
                return earlier
            stamp = self._scheduler.clock.now.strftime("%Y%m%d-%H%M%S")
            earlier.git("branch", "-m", f"{earlier.branch}-preserved-{stamp}")
            clone.git(
                "worktree", "move", str(path), f"{path.parent}/talon-preserved-{name}-{stamp}"
            )
        self.worktree = clone.add_worktree(path, branch or f"issue-{self.subject}-fix")
        return self.worktree

    def write_locator(self, worktree: Checkout, **overrides: Any) -> Path:
        """Write the JSON file that tells a feature where the run works, with these keys changed."""
        directory = self._tools.root / "engine-state" / worktree.path.name
        directory.mkdir(parents=True, exist_ok=True)
        self.locator = directory / "run-locator.json"
        locator = {
            "schema": 1,
            "worktree_path": str(worktree.path),
            "branch": worktree.branch,
            "base_sha": worktree.head,
            "base_ref": "origin/main",
            "base_unknown_reason": None,
            "pid": self.pid,
            "pgid": self.pgid,
            "repo": self.options.repo,
            "issue_number": self.options.issue,
            "pr_number": self.options.pr,
            "created_at": self._scheduler.clock.now.isoformat(),
        }
        self.locator.write_text(json.dumps(locator | overrides))
        return self.locator

    def begin_work(self, *, branch: str | None = None, path: Path | None = None) -> Checkout:
        """What a worktree run does first: the worktree, its locator and the line that names it."""
        worktree = self.make_worktree(branch=branch, path=path)
        self.print(f"Run locator: {self.write_locator(worktree)}\n")
        return worktree

    def refuse(self, message: str) -> None:
        """Internal: exit 2 with a usage error."""
        self.refusal = message
        self._record_end(2)
        self._puppet.exit(2, stderr=message)

    def take_label(self) -> bool:
        """Internal: label the issue as claimed. If it is already, exit 1 and give False."""
        if (issue := self._issue()) is None:
            return True
        if _CLAIMED in issue.labels:
            self._record_end(1)
            self._puppet.exit(1, stdout=f"Issue #{issue.number} is already claimed\n")
            return False
        issue.labels.append(_CLAIMED)
        self._labelled = issue
        return True

    def _issue(self) -> Issue | None:
        repository = self._tools.github.find(self.options.repo or "")
        return repository.issues.get(self.options.issue) if repository else None

    def notice_death(self) -> None:
        """Internal: record an end that the test did not order."""
        if self._puppet.ended:
            self._record_end(None)

    @property
    def _command_line(self) -> CommandLine:
        return CommandLine(self.options, self.refusal, Path(self.cwd))

    def _path_after(self, flag: str) -> Path:
        # Beside the world lies the temporary directory that a target sees while it is imported.
        return self._command_line.path(flag, within=self._tools.root.parent)

    def _clone(self) -> Checkout:
        self._command_line.repository(self._tools.github)
        clone = self._tools.checkout(self.options.repo, self._path_after("--repo-dir"))
        try:
            clone.git("--git-dir=.git", "rev-parse", "--verify", "HEAD")
        except UnexpectedState:
            raise TargetFault(
                "--repo-dir to name a git clone", repr(str(clone.path)), code="no-clone"
            ) from None
        return clone

    def _record_end(self, code: int | None) -> None:
        if not self._end_recorded:
            self._end_recorded = True
            self._tools.trace.record(EngineEnded(pid=self.pid, code=code))

    def _require_own_group(self) -> None:
        if self.pgid in (host.pid for host in self._scheduler.hosts):
            raise TargetFault(
                "the engine in a process group of its own",
                "it is in its agent's",
                code="shared-group",
            )
