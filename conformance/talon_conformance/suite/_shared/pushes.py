"""The push of a failed job's work."""

from collections.abc import Callable
from typing import Any

from talon_conformance.suite.staging import BRANCH, working_job
from talon_conformance.vocabulary import REPO, Job, Talon, text_of
from talon_simulator import calls
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.git import Checkout
from talon_simulator.programs.puppet import Puppet
from talon_simulator.world import World

Pushes = Callable[[], list[Puppet]]


def assert_pushed(world: World, head: str) -> None:
    assert world.git.branches(REPO).get(BRANCH) == head, (
        "the remote's branch is at the job's last commit"
    )


def assert_held(job: Job, checkout: Checkout) -> str:
    """Fails the job, whose work must then stay unpushed. Gives what the wake says."""
    world = job.talon.world
    job.engine.exit(1)
    told = text_of(job.wake().payload)
    world.advance(HOUR, stride=10 * MINUTE)
    assert list(world.git.branches(REPO)) == ["main"], "the remote has no branch but main"
    assert str(checkout.path) in told, "the wake names the checkout"
    assert job.talon.try_claim().status == "error", "a fresh claim is refused"
    return told


def held_push(talon: Talon) -> tuple[Job, Checkout, Pushes, Any]:
    """A failed job whose rescue push is waiting in the remote, and the poll that saw it fail."""
    job, checkout = working_job(talon)
    pushes = talon.world.git.hold_pushes(REPO)
    job.engine.exit(1)
    polling = start_poll(job)
    talon.world.advance_until(pushes, "the rescue push", within=3 * MINUTE)
    return job, checkout, pushes, polling


def start_poll(job: Job) -> Any:
    return job.talon.agent.begin(calls.Poll(job.id))


def release(world: World, pushes: Pushes) -> None:
    for push in pushes():
        push.exit()
    world.settle()
