"""Setting up a workspace, and the work that cases leave in its checkouts and on its remote."""

from typing import Any

from talon_conformance.vocabulary import REPO, Talon
from talon_simulator import git_states
from talon_simulator.agent import Result
from talon_simulator.git import Checkout
from talon_simulator.world import World

NEW = "acme/string"


def set_up_workspace(talon: Talon, repo: str = REPO, approve: bool = True, **more: Any) -> Result:
    call = talon.agent.start_tool("talon_setup_workspace", repo=repo, **more)
    talon.agent.decide(approve=approve)
    return talon.agent.result(call)


def push_news(
    world: World, clone: Checkout, name: str = "news.py", content: str = "news = 1\n"
) -> str:
    theirs = git_states.fresh_clone(clone, world.root / "theirs")
    commit = theirs.commit(name, content)
    theirs.push()
    return commit


def push_from_elsewhere(world: World, clone: Checkout, *refs: str) -> str:
    theirs = clone.add_worktree(world.root / "theirs", "theirs")
    commit = theirs.commit()
    theirs.git("push", str(world.git.remote(REPO)), *(f"HEAD:{ref}" for ref in refs))
    return commit


def staged(checkout: Checkout, *options: str) -> None:
    checkout.write("new.py")
    checkout.git("add", *options, "new.py")


def commit_in_submodule(checkout: Checkout) -> None:
    git_states.add_submodule(checkout, "acme/string").commit()
    checkout.commit("more.py")
    checkout.push()


def lfs_pointer_alone(checkout: Checkout) -> None:
    git_states.use_lfs(checkout)
    checkout.commit("drawing.bin", b"\0a drawing")
    checkout.push()


def finish_tests(world: World) -> None:
    for run in world.programs.runs_of("pytest"):
        if run.alive:
            run.exit()
