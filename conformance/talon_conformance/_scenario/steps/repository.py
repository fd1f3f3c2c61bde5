"""Steps on the engines' checkouts, the workspace and its remote."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

from talon_conformance._scenario.keys import Draw, IssueNumber, RepoName
from talon_conformance._scenario.stage import Stage
from talon_conformance._scenario.steps.base import OfAgent, OfRepo, Step
from talon_conformance._scenario.steps.engine import Direction
from talon_conformance.errors import BadInput
from talon_simulator import git_states
from talon_simulator.engine.run import EngineRun
from talon_simulator.git import Checkout

Leftover = Literal["edit", "stash", "detached-commit", "submodule-edit", "lfs-commit"]


class AddRepository(Step, verb="add-repository"):
    """Add a repository with this `name` to GitHub, and with a `workspace` to the machine too."""

    needs_agent = False
    name: RepoName
    workspace: bool = True

    def play(self, stage: Stage) -> None:
        if stage.world.github.find(self.name):
            raise BadInput(f"there is a repository {self.name} already")
        (stage.world.git.provision if self.workspace else stage.world.git.publish)(self.name)
        stage.repos.append(self.name)


class Work(Direction, verb="work", weight=3):
    """The engine makes its worktree, and commits to it. It then `leaves` more there, or stops in
    the middle of an operation; after that it does no more work."""

    followed_by = ("", "verify", "kill advance claim", "kill advance claim discard-work claim")
    leaves: Annotated[Literal[Leftover, git_states.Operation] | None, Draw()] = None

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        if engine.pid in stage.left_untidy:
            stage.narrate(
                f"The engine of {stage.about_engine(engine)} is stuck, and does no more work."
            )
            return
        attempt = stage.world.engine.runs.index(engine)
        name = f"{stage.repo_of(engine).partition('/')[2]}-issue-{engine.subject}"
        path = stage.world.projects / f"attempt-{attempt}" / name
        checkout = engine.worktree or engine.begin_work(branch=_branch_of(stage, engine), path=path)
        checkout.commit(content=f"revision = {len(stage.world.trace)}\n")
        stage.narrate(f"The engine commits to {stage.about_engine(engine)}.")
        if self.leaves == "lfs-commit" and not shutil.which("git-lfs"):
            stage.narrate("git-lfs is not installed, so the engine commits no large file.")
        elif self.leaves:
            stage.left_untidy.add(engine.pid)
            self._leave(checkout, f"left = {len(stage.world.trace)}\n")
            stage.narrate(f"It leaves its checkout with this: {self.leaves}.")

    def _leave(self, checkout: Checkout, content: str) -> None:
        match self.leaves:
            case "edit":
                checkout.write("kite.py", content)
            case "stash":
                checkout.write("kite.py", content)
                checkout.git("stash")
            case "detached-commit":
                checkout.git("switch", "--detach")
                checkout.commit("late.py", content)
            case "submodule-edit":
                git_states.add_submodule(checkout, "acme/string").write("kite.py", content)
            case "lfs-commit":
                git_states.use_lfs(checkout)
                checkout.commit("drawing.bin", content)
            case str(operation):
                git_states.stop_in(checkout, operation)


def _branch_of(stage: Stage, engine: EngineRun) -> str:
    return f"issue-{engine.subject}-attempt-{stage.world.engine.runs.index(engine)}"


def _worktrees(engines: list[EngineRun]) -> dict[EngineRun, Path]:
    """Those that nobody has discarded."""
    return {it: it.worktree.path for it in engines if it.worktree and it.worktree.path.exists()}


class DiscardWork(OfRepo, verb="discard-work"):
    """A person removes the checkouts, branches and stashes of the issue's ended engines."""

    needs_agent = False
    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        clone = stage.world.git.workspace(self.repo)
        engines = stage.engines(self.issue, self.repo)
        if not (left := _worktrees([it for it in engines if not it.alive])):
            why = f"no ended engine has left work on {stage.about(self.issue)}"
            stage.skip(why, was_made=any(it.worktree for it in engines))
        for engine, path in left.items():
            branch = _branch_of(stage, engine)
            shutil.rmtree(path)
            clone.git("worktree", "prune")
            clone.git("branch", "-D", branch)
            for line in reversed(clone.git("stash", "list").splitlines()):
                if f" {branch}:" in line:
                    clone.git("stash", "drop", line.partition(":")[0])
            stage.narrate(f"A person discards the work on {branch}.")


class Verify(OfAgent, OfRepo, verb="verify", weight=1):
    """Call `talon_verify` for `ref`, in the workspace or in the `issue`'s latest worktree. While
    its test runs, every engine that has a worktree commits."""

    ref: str = "main"
    issue: Annotated[IssueNumber | None, Draw(None, 1, 2, 3)] = None

    def play(self, stage: Stage) -> None:
        world = stage.world
        worktrees = _worktrees(stage.engines(self.issue, self.repo)) if self.issue else {}
        where = {"cwd": str([*worktrees.values()][-1])} if worktrees else {}
        world.programs.stub("pytest", None)
        agent = stage.talon.agent
        call = agent.start_tool(
            "talon_verify", commands="pytest", repo=self.repo, ref=self.ref, **where
        )
        world.advance(1)
        for engine in filter(stage.is_at_work, _worktrees(stage.engines())):
            Work().direct(stage, engine)
        for test in world.programs.runs_of("pytest"):
            test.exit()
        result = stage.heard("talon_verify", agent.result(call))
        stage.narrate(f"Verifying {self.ref} gives {result.status}.")


class Refresh(OfAgent, OfRepo, verb="refresh", weight=1):
    """Call `talon_setup_workspace`, and approve it."""

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        call = agent.start_tool("talon_setup_workspace", repo=self.repo)
        agent.decide(approve=True)
        result = stage.heard("talon_setup_workspace", agent.result(call))
        stage.narrate(f"Refreshing the workspace gives {result.status}.")


class RejectPushes(OfRepo, verb="reject-pushes", weight=1):
    """The remote rejects the feature's pushes, until `accept-pushes` or `recover`."""

    needs_agent = False
    followed_by = ("", "* accept-pushes", "work kill advance claim accept-pushes")

    def play(self, stage: Stage) -> None:
        stage.world.git.reject_pushes(self.repo, "pushes are closed")
        stage.narrate("The remote rejects pushes.")


class AcceptPushes(OfRepo, verb="accept-pushes"):
    """The remote accepts pushes again."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        stage.world.git.accept_pushes(self.repo)
        stage.narrate("The remote accepts pushes.")


class RequireToken(Step, verb="require-token"):
    """The remotes demand the token. With `helper`, git has a credential helper for it."""

    needs_agent = False
    helper: bool = True

    def play(self, stage: Stage) -> None:
        stage.world.git.require_token(helper=self.helper)
        stage.narrate("The remotes demand the token.")
