"""Random damage to the files that git keeps for an attempt. Only the edit says what is at risk."""

import random
import shutil
from pathlib import Path

import pytest

from talon_conformance.suite.staging import BRANCH
from talon_conformance.vocabulary import ISSUE, REPO, Talon
from talon_simulator import git_states

HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "removed": Path.unlink,
}


def attempt(talon, dice):
    """Left by a job or by nobody that the agent knows, in the usual place or in another."""
    clone = talon.world.git.workspace(REPO)
    path = clone.path.with_name(dice.choice([f"kite-issue-{ISSUE}", "elsewhere"]))
    if job := dice.random() < 0.7 and talon.claim():
        checkout = job.engine.begin_work(path=path)
    else:
        checkout = clone.add_worktree(path.with_name(f"kite-issue-{ISSUE}"), BRANCH)
    checkout.commit()
    checkout.push()
    if dice.random() < 0.3:
        checkout.git("switch", "--detach")
    if dice.random() < 0.3:
        clone.git("pack-refs", "--all")
    return job, checkout


def damage(checkout, dice):
    dot_git = checkout.world.git.workspace(REPO).path / ".git"
    if dice.random() < 0.15:
        git_states.prune_while_away(checkout)
    elif dice.random() < 0.1:
        shutil.rmtree(dot_git / "worktrees")
    # Most of a clone's files are objects, so the attempt's own are drawn more often.
    own = [checkout.path / ".git", *dot_git.glob("worktrees/**/*"), *dot_git.glob("ref*/**/*")]
    files = sorted(path for path in [*own, *own, *dot_git.rglob("*")] if path.is_file())
    for path in dice.choices(files, k=dice.randint(1, 3)):
        if path.exists():
            path.chmod(0o644)
            dice.choice(list(HARMS.values()))(path)


def end(job):
    if job:
        job.engine.kill_group()
        job.wake()


@pytest.fixture
def talon(world):
    world.git.provision(REPO)
    return Talon(world).boot()


@pytest.mark.parametrize("seed", range(120))
def test_claim_is_refused_while_the_only_copy_of_an_edit_is_on_disk(talon, seed):
    job, checkout = attempt(talon, dice := random.Random(seed))
    checkout.write(dice.choice(["kite.py", "fix.py", "new.py"]), "the only copy\n")
    for step in dice.sample([lambda: damage(checkout, dice), lambda: end(job)], 2):
        step()
    result = talon.try_claim()
    assert result.status == "error"
    assert result.data["state"] in (
        "preserved_work_present",
        "workspace_unusable",
    ), result.error


@pytest.mark.parametrize("seed", range(15))
def test_claim_is_accepted_beside_a_sound_checkout_that_was_pushed(talon, seed):
    job, _ = attempt(talon, random.Random(seed))
    end(job)
    assert talon.claim().status == "running"
