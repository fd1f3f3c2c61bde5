from talon_conformance.suite._shared.workspaces import set_up_workspace
from talon_conformance.suite.staging import BRANCH
from talon_conformance.vocabulary import ISSUE, REPO, Job, Talon
from talon_simulator.git import Checkout
from talon_simulator.world import World

ONLY_THE_TOOL = "the README tells of preserved work under `talon_claim`, not the operator API"


def attempt(world: World, branch: str = BRANCH, directory: str = f"kite-issue-{ISSUE}") -> Checkout:
    """A checkout that an earlier run left, by default where the engine puts them."""
    clone = world.git.workspace(REPO)
    return clone.add_worktree(clone.path.parent / directory, branch)


def pushed_attempt(world: World) -> Checkout:
    checkout = attempt(world)
    checkout.commit()
    checkout.commit("more.py")
    checkout.push()
    return checkout


def die(job: Job) -> None:
    job.engine.kill()
    job.wake()


def is_refused(talon: Talon) -> bool:
    return talon.try_claim().status == "error"


def refresh(talon: Talon) -> None:
    assert set_up_workspace(talon).status == "ok", "the refresh of the workspace is ok"
