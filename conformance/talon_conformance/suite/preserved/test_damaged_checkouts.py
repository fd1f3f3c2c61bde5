"""Work in a checkout that git cannot read, or does not list under the issue."""

import contextlib
import shutil
from pathlib import Path

import pytest

from talon_conformance.suite._shared.workspaces import set_up_workspace
from talon_conformance.suite.preserved.helpers import attempt
from talon_conformance.suite.staging import BRANCH, clause, each, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import git_states
from talon_simulator.errors import UnexpectedState


def refusal(talon, **arguments):
    result = talon.try_claim(**arguments)
    assert result.status == "error", "a fresh claim is refused while the work exists nowhere else"
    return result.error


def is_clone_readable(world):
    """Under reftable, the damage to one ref takes all of the clone's with it."""
    with contextlib.suppress(UnexpectedState):
        return bool(world.git.workspace(REPO).head)
    return False


def assert_refusal_names(talon, what):
    named = what if is_clone_readable(talon.world) else talon.world.git.workspace_path(REPO)
    assert str(named) in refusal(talon), "the refusal names what is damaged"


def own_file(checkout, name):
    return Path(checkout.git("rev-parse", "--path-format=absolute", "--git-path", name))


DAMAGE = {
    "ref-zeroed": lambda checkout: git_states.zero_branch(checkout, checkout.branch),
    "pruned": git_states.prune_while_away,
    "head-emptied": lambda checkout: own_file(checkout, "HEAD").write_bytes(b""),
    "index-zeroed": lambda checkout: own_file(checkout, "index").write_bytes(bytes(200)),
    "dot-git-removed": lambda checkout: (checkout.path / ".git").unlink(),
}


@clause("preserved.damaged-checkout")
@each("damage", DAMAGE)
@pytest.mark.parametrize("directory", ["kite-issue-7", "elsewhere"])
def test_edit_of_a_job_whose_checkout_is_damaged(talon, world, damage, directory):
    """A job leaves a commit and an edit, and a power cut or a cleaner damages git's files."""
    job, checkout = working_job(talon, path=world.git.workspace_path(REPO).with_name(directory))
    checkout.write("kite.py")
    damage(checkout)
    job.engine.kill_group()
    assert str(checkout.path) in text_of(job.wake().payload), "the wake names the checkout"
    assert_refusal_names(talon, checkout.path)


@clause("preserved.damaged-checkout")
@each("damage", DAMAGE)
def test_damaged_checkout_that_no_job_names(talon, world, damage):
    """An edit is in a damaged checkout that a person or another agent made."""
    checkout = attempt(world)
    checkout.write("kite.py")
    damage(checkout)
    assert_refusal_names(talon, checkout.path)
    if is_clone_readable(world):
        assert talon.claim(8).status == "running", "another issue's job is running"


@clause("preserved.damaged-checkout")
def test_damaged_branch_without_a_checkout(talon, world):
    """An attempt's checkout was removed, and the ref of its unpushed branch is then zeroed."""
    checkout, clone = attempt(world), world.git.workspace(REPO)
    checkout.commit()
    clone.git("worktree", "remove", str(checkout.path))
    git_states.zero_branch(clone, BRANCH)
    assert_refusal_names(talon, BRANCH)


@clause("preserved.damaged-checkout")
def test_damaged_checkout_that_is_then_removed(talon):
    """A job's checkout is unregistered with an edit in it, and a person then deletes it."""
    job = talon.claim()
    checkout = job.engine.begin_work()
    checkout.write("kite.py")
    git_states.prune_while_away(checkout)
    job.engine.exit(1)
    job.wake()
    shutil.rmtree(checkout.path)
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.every-checkout")
def test_checkout_that_only_its_locator_names(talon, world):
    """A job fails with an edit in a checkout whose path and branch say nothing of the issue."""
    job = talon.claim()
    checkout = job.engine.begin_work(branch="longer-tail", path=world.root / "somewhere")
    checkout.write("kite.py")
    job.engine.exit(1)
    job.wake()
    job.engine.locator.unlink()
    assert str(checkout.path) in refusal(talon.boot()), "the refusal names the checkout"


@clause("preserved.every-checkout")
def test_checkout_that_was_moved_without_git(talon, world):
    """A person renames the directory of an attempt that has an edit."""
    checkout = attempt(world)
    checkout.write("kite.py")
    moved = checkout.path.rename(checkout.path.with_name("look-at-later"))
    assert str(moved) in refusal(talon), "the refusal names the checkout where it is now"


def stash_on_no_branch(checkout):
    checkout.git("switch", "--detach")
    checkout.write("kite.py")
    checkout.git("stash")


def commit_on_a_branch_left_again(checkout):
    checkout.git("switch", "--create", "experiment")
    checkout.commit()
    checkout.git("switch", BRANCH)


def edit_on_no_branch(checkout):
    checkout.git("switch", "--detach")
    checkout.commit()
    checkout.write("kite.py")


def autostash_of_a_merge(checkout):
    checkout.write("kite.py")
    checkout.git("update-ref", "MERGE_AUTOSTASH", checkout.git("stash", "create"))
    checkout.git("checkout", "--", "kite.py")


@clause("preserved.every-checkout")
@each(
    "work",
    {
        "edit-on-no-branch": edit_on_no_branch,
        "stash-on-no-branch": stash_on_no_branch,
        "branch-left-again": commit_on_a_branch_left_again,
        "merge-autostash": autostash_of_a_merge,
    },
)
def test_work_that_only_a_reflog_or_a_special_ref_shows(talon, world, work):
    """An attempt's work is off the issue's branch, in a directory not named for the issue."""
    work(attempt(world, directory="elsewhere"))
    refusal(talon)


@clause("preserved.every-checkout")
@each("name, renames", {"letter-case": ("Acme/Kite", False), "renamed": ("acme/glider", True)})
def test_repository_under_another_name(talon, repo, world, name, renames):
    """An attempt has an edit. The agent sets up a workspace under another name, and claims."""
    checkout = attempt(world)
    checkout.write("kite.py")
    if renames:
        world.github.rename(repo, name)
    assert set_up_workspace(talon, name).status == "ok", "the workspace is set up"
    assert str(checkout.path) in refusal(talon, repo=name), "the refusal names the checkout"


@clause("preserved.every-checkout")
def test_same_number_in_another_repository(talon, world):
    """Issue 7 of one repository has an edit, and issue 7 of another is claimed."""
    world.git.provision("acme/string")
    attempt(world).write("kite.py")
    assert talon.claim(repo="acme/string").status == "running", "that claim's job is running"


@clause("preserved.every-checkout")
def test_job_that_switched_to_another_issues_branch(talon):
    """A job builds on another issue's branch, in its own checkout, and fails with an edit."""
    job = talon.claim()
    checkout = job.engine.begin_work()
    checkout.git("switch", "--create", "issue-5-groundwork")
    checkout.write("kite.py")
    job.engine.exit(1)
    job.wake()
    assert str(checkout.path) in refusal(talon), "the refusal names the checkout"


@clause("preserved.every-checkout")
def test_claim_that_worked_in_the_clone(talon, world):
    """A claim without a worktree fails with an edit, before it has made a branch."""
    world.settings.set("policy", require_worktree=False)
    job, clone = talon.claim(worktree=False), world.git.workspace(REPO)
    clone.write("kite.py")
    job.engine.exit(1)
    job.wake()
    assert str(clone.path) in refusal(talon), "the refusal names the workspace"
