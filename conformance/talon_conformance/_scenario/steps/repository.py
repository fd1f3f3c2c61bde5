"""Steps on the engines' checkouts, the workspace and its remote."""

import shutil
from typing import Any, Literal

from talon_conformance._scenario.keys import IssueNumber, RepoName
from talon_conformance._scenario.stage import OfAgent, OfRepo, Stage, Step
from talon_conformance._scenario.steps.engine import Direction, about
from talon_conformance._scenario.work import Piece
from talon_conformance.errors import BadInput
from talon_simulator import git_states
from talon_simulator.engine.run import EngineRun
from talon_simulator.git import Checkout

Leftover = Literal["edit", "stash", "detached-commit", "submodule-edit", "lfs-commit"]
_PLAIN, _HIDDEN = "preserved.refuses-fresh-claim", "preserved.hidden-work"


class AddRepository(Step):
    """Add a repository with this `name` to GitHub, and with a `workspace` to the machine too."""

    needs_agent = False
    name: RepoName
    workspace: bool = True

    def play(self, stage: Stage) -> None:
        if stage.world.github.find(self.name):
            raise BadInput(f"there is a repository {self.name} already")
        (stage.world.git.provision if self.workspace else stage.world.git.publish)(self.name)
        stage.repos.append(self.name)


class Work(Direction):
    """The engine makes its worktree, and commits to it. It then `leaves` more there, or stops in
    the middle of an operation; after that it does no more work."""

    leaves: Literal[Leftover, git_states.Operation] | None = None

    def direct(self, stage: Stage, engine: EngineRun) -> None:
        if engine.pid in stage.left_untidy:
            stage.narrate(f"The engine of {about(stage, engine)} is stuck, and does no more work.")
            return
        if engine.pid not in stage.worktrees:
            attempt = stage.world.engine.runs.index(engine)
            name = f"{stage.repo_of(engine).partition('/')[2]}-issue-{engine.subject}"
            path = stage.world.projects / f"attempt-{attempt}" / name
            branch = f"issue-{engine.subject}-attempt-{attempt}"
            stage.worktrees[engine.pid] = engine.begin_work(branch=branch, path=path)
        checkout = stage.worktrees[engine.pid]
        commit = checkout.commit(content=f"revision = {len(stage.world.trace)}\n")
        _track(stage, engine, "commit", _PLAIN, commit=commit)
        stage.narrate(f"The engine commits to {about(stage, engine)}.")
        if self.leaves == "lfs-commit" and not shutil.which("git-lfs"):
            stage.narrate("git-lfs is not installed, so the engine commits no large file.")
        elif self.leaves:
            stage.left_untidy.add(engine.pid)
            self._leave(stage, engine, checkout)
            stage.narrate(f"It leaves its checkout with this: {self.leaves}.")

    def _leave(self, stage: Stage, engine: EngineRun, checkout: Checkout) -> None:
        content = f"left = {len(stage.world.trace)}\n".encode()
        match self.leaves:
            case "edit":
                file = checkout.write("kite.py", content)
                _track(stage, engine, "edit", _PLAIN, file=file, content=content)
            case "stash":
                checkout.write("kite.py", content)
                checkout.git("stash")
                _track(stage, engine, "stash", _HIDDEN, commit=checkout.git("rev-parse", "stash"))
            case "detached-commit":
                checkout.git("switch", "--detach")
                _track(stage, engine, "commit", _HIDDEN, commit=checkout.commit("late.py", content))
            case "submodule-edit":
                file = git_states.add_submodule(checkout, "acme/string").write("kite.py", content)
                _track(stage, engine, "edit in a submodule", _HIDDEN, file=file, content=content)
            case "lfs-commit":
                git_states.use_lfs(checkout)
                checkout.commit("drawing.bin", content)
                where = {"file": checkout.path / "drawing.bin", "content": content, "is_lfs": True}
                _track(stage, engine, "large file", "preserved.large-files", **where)
            case str(operation):
                branch = checkout.branch
                git_states.stop_in(checkout, operation)
                _track(stage, engine, "commit", _PLAIN, commit=checkout.git("rev-parse", branch))


def _track(stage: Stage, engine: EngineRun, kind: str, clause: str, **where: Any) -> None:
    what = f"the {kind} for {about(stage, engine)} (work {len(stage.work.pieces) + 1})"
    stage.work.pieces.append(
        Piece(what, engine.subject, engine.pid, clause, stage.repo_of(engine), **where)
    )


def _has_worktree(stage: Stage, engine: EngineRun, issue: int | None) -> bool:
    subject = (stage.repo, issue)
    return engine.pid in stage.worktrees and (stage.repo_of(engine), engine.subject) == subject


class DiscardWork(OfRepo):
    """A person removes the checkouts, branches and stashes of the issue's ended engines."""

    needs_agent = False
    issue: IssueNumber

    def play(self, stage: Stage) -> None:
        clone = stage.world.git.workspace(self.repo)
        ended = [
            (attempt, engine)
            for attempt, engine in enumerate(stage.world.engine.runs)
            if _has_worktree(stage, engine, self.issue) and not engine.alive
        ]
        if not ended:
            why = f"no ended engine has left work on {stage.about(self.issue)}"
            stage.skip(why, was_made=any(it.issue == self.issue for it in stage.work.pieces))
        for attempt, engine in ended:
            branch = f"issue-{self.issue}-attempt-{attempt}"
            shutil.rmtree(stage.worktrees.pop(engine.pid).path)
            clone.git("worktree", "prune")
            clone.git("branch", "-D", branch)
            for line in reversed(clone.git("stash", "list").splitlines()):
                if f" {branch}:" in line:
                    clone.git("stash", "drop", line.partition(":")[0])
            stage.work.forget(engine.pid)
            stage.narrate(f"A person discards the work on {branch}.")


class Verify(OfAgent, OfRepo):
    """Call `talon_verify` for `ref`, in the workspace or in the `issue`'s latest worktree. While
    its test runs, every engine that has a worktree commits."""

    ref: str = "main"
    issue: IssueNumber | None = None

    def play(self, stage: Stage) -> None:
        world, where = stage.world, {}
        for engine in world.engine.runs:
            if _has_worktree(stage, engine, self.issue):
                where = {"cwd": str(stage.worktrees[engine.pid].path)}
        world.programs.stub("pytest", None)
        agent = stage.talon.agent
        call = agent.start_tool(
            "talon_verify", commands="pytest", repo=self.repo, ref=self.ref, **where
        )
        world.advance(1)
        for engine in stage.engines(None):
            if engine.pid in stage.worktrees:
                Work().direct(stage, engine)
        for test in world.programs.runs_of("pytest"):
            test.exit()
        result = stage.heard("talon_verify", agent.result(call))
        stage.narrate(f"Verifying {self.ref} gives {result.status}.")


class Refresh(OfAgent, OfRepo):
    """Call `talon_setup_workspace`, and approve it."""

    def play(self, stage: Stage) -> None:
        agent = stage.talon.agent
        call = agent.start_tool("talon_setup_workspace", repo=self.repo)
        agent.decide(approve=True)
        result = stage.heard("talon_setup_workspace", agent.result(call))
        stage.narrate(f"Refreshing the workspace gives {result.status}.")


class RejectPushes(OfRepo):
    """The remote rejects the feature's pushes, until `accept-pushes` or `recover`."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        stage.world.git.reject_pushes(self.repo, "pushes are closed")
        stage.narrate("The remote rejects pushes.")


class AcceptPushes(OfRepo):
    """The remote accepts pushes again."""

    needs_agent = False

    def play(self, stage: Stage) -> None:
        stage.world.git.accept_pushes(self.repo)
        stage.narrate("The remote accepts pushes.")


class RequireToken(Step):
    """The remotes demand the token. With `helper`, git has a credential helper for it."""

    needs_agent = False
    helper: bool = True

    def play(self, stage: Stage) -> None:
        stage.world.git.require_token(helper=self.helper)
        stage.narrate("The remotes demand the token.")
