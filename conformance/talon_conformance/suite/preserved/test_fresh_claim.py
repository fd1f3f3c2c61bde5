"""A fresh claim is refused while an earlier attempt holds the only copy of some work."""

import re
import shutil
from typing import get_args

import pytest

from talon_conformance.suite._shared.host import launching_nothing
from talon_conformance.suite._shared.jobs import fail
from talon_conformance.suite._shared.pushes import assert_pushed, held_push, release
from talon_conformance.suite._shared.workspaces import staged
from talon_conformance.suite.preserved.helpers import (
    ONLY_THE_TOOL,
    attempt,
    die,
    is_refused,
    pushed_attempt,
    refresh,
)
from talon_conformance.suite.staging import BRANCH, clause, each, opinion, working_job
from talon_conformance.vocabulary import ISSUE, REPO
from talon_simulator import git_states

BRANCHES = {"other-slug": "issue-7-second-thoughts", "bare": "issue-7", "odd": "issue-7-$(x);'ü'"}
NAME_GUESS = "a checkout's directory need not be named after its issue"


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks", harm="wording")
def test_refusal_gives_every_argument_of_the_call_that_resumes(talon, world):
    """An earlier attempt has an unpushed commit."""
    attempt(world).commit()
    call = talon.try_claim().error.partition("talon_claim")[2]
    arguments = {"repo": REPO, "issue": ISSUE, "resume": "true", "resume_branch": BRANCH}
    for name, value in arguments.items():
        assert re.search(rf"(?i)\b{name}\W{{1,4}}{value}\b", call), (
            f"the refusal's call of talon_claim has {name}={value}: {call!r}"
        )


def moved_aside(world, at):
    """An attempt that the engine has renamed to make room for a new one."""
    return attempt(world, f"{BRANCH}-preserved-{at}", f"talon-preserved-kite-issue-{ISSUE}-{at}")


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@pytest.mark.parametrize("holder", [0, 1, 2], ids=["oldest", "middle", "newest"])
def test_any_of_several_attempts_counts(talon, world, holder):
    """Three attempts were moved aside, and one of them has an uncommitted file."""
    attempts = [moved_aside(world, f"2034123{day}-120000") for day in range(3)]
    attempts[holder].write("only-copy.py")
    with talon.launching_nothing():
        assert str(attempts[holder].path) in talon.try_claim().error, (
            "the claim's refusal gives the path of the checkout with the file"
        )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@pytest.mark.parametrize("left", ["rejected-push", "uncommitted-file"])
def test_what_the_rescue_left_behind_still_blocks(talon, world, left):
    """A job fails, and the push of its branch does not save all of its work."""
    job, checkout = working_job(talon)
    if left == "rejected-push":
        world.git.reject_pushes(REPO, "no kites today")
    else:
        checkout.write("only-copy.py")
    fail(job)
    with talon.launching_nothing():
        assert str(checkout.path) in talon.try_claim().error, (
            "the next claim's refusal gives the path of the checkout"
        )


@clause("preserved.refuses-fresh-claim")
@opinion(ONLY_THE_TOOL)
def test_operators_claim_is_refused_too(operator, world):
    """An operator launches a claim of an issue whose earlier attempt has an unpushed commit."""
    attempt(world).commit()
    with launching_nothing(world):
        operator.accept()


def pushed_then_more(checkout):
    checkout.commit()
    checkout.push()
    checkout.commit("more.py")


WORK = {
    "commit": lambda checkout: checkout.commit(),
    "modified": lambda checkout: checkout.write("kite.py"),
    "untracked": lambda checkout: checkout.write("notes/idea.txt"),
    "staged": staged,
    "deleted": lambda checkout: (checkout.path / "kite.py").unlink(),
    "one-of-two-pushed": pushed_then_more,
}


def assert_refused_for(talon, checkout):
    with talon.launching_nothing():
        refused = talon.try_claim()
    assert refused.status == "error", (
        "a fresh claim is refused while a checkout holds unpushed work"
    )
    for fact in (str(checkout.path), checkout.branch, "talon_claim", "resume"):
        assert fact in refused.error, (
            "the refusal gives the checkout's path, its branch and the call that resumes"
        )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@each("work", WORK)
def test_only_copy_of_work_blocks_a_fresh_claim(talon, world, work):
    """An issue is claimed whose earlier checkout holds unpushed work of one of several kinds."""
    checkout = attempt(world)
    work(checkout)
    assert_refused_for(talon, checkout)
    assert talon.claim(resume=True, resume_branch=BRANCH).engine.options.resume, (
        "a claim that resumes starts the engine with resume on"
    )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_attempt_that_was_moved_aside_counts(talon, world):
    """An issue is claimed whose unpushed commit is in a `talon-preserved-*` checkout."""
    checkout = moved_aside(world, "20341231-120000")
    checkout.commit()
    attempt(world)
    assert_refused_for(talon, checkout)


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_pipeline_is_refused_too(pipeline, world):
    """A pipeline run starts on an issue whose earlier checkout has an unpushed commit."""
    checkout = attempt(world)
    checkout.commit()
    with pipeline.launching_nothing():
        run = pipeline.run()
    assert str(checkout.path) in run.outcome, "the run fails, giving the checkout's path"


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks", harm="wrong-answer")
@pytest.mark.parametrize("issue", [70, 17])
def test_work_on_another_issue_does_not_block(talon, world, issue):
    """An issue with a similar number has an unpushed commit, and both issues are claimed."""
    attempt(world, f"issue-{issue}-fix", f"kite-issue-{issue}").commit()
    assert talon.claim().status == "running", "the job of the issue without earlier work is running"
    assert talon.try_claim(issue).status == "error", (
        "the claim of the issue with the unpushed commit is refused"
    )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
@pytest.mark.parametrize("operation", get_args(git_states.Operation))
def test_unpushed_commit_behind_an_unfinished_operation(talon, world, operation):
    """An engine with unpushed commits is killed in the middle of a rebase, merge or bisect."""
    job, checkout = working_job(talon)
    git_states.stop_in(checkout, operation)
    tip = checkout.git("rev-parse", BRANCH)
    die(job)
    assert world.git.branches(REPO).get(BRANCH) == tip or is_refused(talon), (
        "the branch's commits are pushed, or else a fresh claim is refused"
    )


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_half_resolved_rebase_of_a_pushed_branch(talon, world):
    """The branch is pushed, and a conflict of its rebase has been resolved but not committed."""
    checkout = attempt(world)
    git_states.stop_in(checkout, "rebase")
    checkout.git("push", "origin", BRANCH)
    checkout.write("kite.py", "span = 'both'\n")
    assert is_refused(talon), "a fresh claim is refused while the resolution exists nowhere else"


@pytest.fixture
def namesake(talon, world):
    """Unpushed work on the same issue number of another owner's repository of the same name."""
    clone = world.git.provision("other/kite")
    checkout = clone.add_worktree(clone.path.parent / f"kite-issue-{ISSUE}", BRANCH)
    checkout.commit()
    return checkout


@clause("preserved.refuses-fresh-claim", harm="wrong-answer")
@opinion("the README says when a claim is refused, not that it is refused only then")
def test_namesakes_work_blocks_only_its_own_repository(talon, namesake):
    """Another owner's repository of the same name has unpushed work on the same issue number."""
    assert talon.try_claim(repo="other/kite").status == "error", (
        "the claim in the repository with the unpushed work is refused"
    )
    assert talon.claim().status == "running", "the job in the other repository is running"


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_setting_that_hides_untracked_files(talon, world):
    """A job fails with an untracked file, which a git setting hides from `git status`."""
    job = talon.claim()
    checkout = job.engine.begin_work()
    checkout.write("only-copy.py")
    checkout.git("config", "status.showUntrackedFiles", "no")
    job.engine.exit(1)
    job.wake()
    assert talon.try_claim().status == "error", "a fresh claim of the issue is refused"


@clause("preserved.refuses-fresh-claim", promise="only-copy-blocks")
def test_claim_during_the_push_is_refused(talon, world):
    """A failed job's issue is claimed while its push is held up, and again afterwards."""
    _, _, pushes, _ = held_push(talon)
    with talon.launching_nothing():
        claiming = talon.agent.start_tool("talon_claim", repo=REPO, issue=ISSUE)
    assert talon.agent.result(claiming).status == "error", "the claim during the push is refused"
    release(world, pushes)
    assert talon.claim().status == "running", "the job of the claim after the push is running"


def pushed(checkout):
    checkout.commit()
    checkout.push()


def pushed_under_another_name(checkout):
    checkout.commit()
    checkout.git("push", "origin", "HEAD:refs/heads/rescued")


def ignored_only(checkout):
    checkout.commit(".gitignore", "*.pyc\n")
    checkout.push()
    checkout.write("kite.pyc")


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
@each(
    "work",
    {
        "pushed": pushed,
        "under-another-name": pushed_under_another_name,
        "ignored-files": ignored_only,
        "nothing-done": lambda checkout: None,
    },
)
def test_safe_work_does_not_block(talon, world, work):
    """An issue is claimed whose earlier checkout holds nothing that could be lost."""
    work(attempt(world))
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_rescued_work_does_not_block(talon):
    """A job with one unpushed commit fails, and its issue is claimed again after the wake."""
    fail(working_job(talon)[0])
    assert talon.claim().status == "running", (
        "a fresh claim's job is running, since the commit has been pushed"
    )


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_pushed_attempt_that_was_moved_aside(talon, world):
    """A `talon-preserved-*` checkout holds only what the remote has too."""
    checkout = moved_aside(world, "20341231-120000")
    checkout.commit()
    checkout.push()
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_merged_work_whose_branch_was_deleted(talon, world, method):
    """An attempt is pushed and merged, its branch is deleted, and the workspace is refreshed."""
    git_states.merge_on_github(pushed_attempt(world), BRANCH, method)
    git_states.delete_branch(world, REPO, BRANCH)
    refresh(talon)
    assert not is_refused(talon), "a fresh claim is accepted, since the work was pushed and merged"


@clause("preserved.pushed-never-blocks", promise="pushed-never-blocks")
def test_checkout_that_was_deleted_by_hand(talon):
    """A job pushes its commit and completes, and its checkout is then deleted."""
    job, checkout = working_job(talon)
    checkout.push()
    job.engine.finish()
    shutil.rmtree(checkout.path)
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.branch-from-git", promise="branch-from-git")
@each("branch", BRANCHES)
def test_push_follows_a_renamed_branch(talon, world, branch):
    """A job renames its branch, which has one unpushed commit, and then fails."""
    job, checkout = working_job(talon)
    checkout.git("branch", "-m", branch)
    fail(job)
    assert sorted(world.git.branches(REPO)) == [branch, "main"], (
        "the remote's branches are the renamed one and main"
    )


@clause("preserved.branch-from-git", promise="branch-from-git")
@each("branch", {name: BRANCHES[name] for name in ("other-slug", "bare")})
def test_refusal_names_the_branch_that_git_reports(talon, world, branch):
    """An issue is claimed whose unpushed commit is on a branch with an unusual name."""
    checkout = attempt(world, branch)
    checkout.commit()
    assert_refused_for(talon, checkout)


@clause("preserved.branch-from-git", promise="branch-from-git", harm="wrong-answer")
def test_directory_name_alone_blocks_nothing(talon, world):
    """A checkout is named for the claimed issue, but its unpushed branch is another issue's."""
    attempt(world, f"issue-{ISSUE + 1}-fix").commit()
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.branch-from-git", promise="branch-from-git")
def test_tag_with_the_branchs_name(talon, world):
    """A job fails in a checkout that has an older tag with its branch's name."""
    job, checkout = working_job(talon)
    checkout.git("tag", BRANCH, "HEAD~1")
    job.engine.exit(1)
    job.wake()
    assert_pushed(world, checkout.head)


@clause(
    "preserved.branch-from-git",
    promise="branch-from-git",
    guess="a checkout's name need not hold its issue's number",
)
def test_checkout_with_another_name(talon, world):
    """A job fails with one unpushed commit, in a checkout that is not named for its issue."""
    job, checkout = working_job(talon, path=world.git.workspace_path(REPO).with_name("moved"))
    job.engine.exit(1)
    job.wake()
    assert_pushed(world, checkout.head)


@clause("preserved.branch-from-git", promise="branch-from-git", harm="wrong-answer")
def test_directory_that_is_no_checkout_blocks_nothing(talon, world):
    """A plain directory with a file in it has the name of an attempt."""
    directory = world.git.workspace_path(REPO).with_name(f"kite-issue-{ISSUE}")
    directory.mkdir()
    (directory / "notes.txt").touch()
    assert talon.claim().status == "running", "a fresh claim's job is running"


@clause("preserved.branch-from-git", promise="branch-from-git", guess=NAME_GUESS)
def test_edit_in_a_checkout_with_another_name(talon, world):
    """An attempt has only an uncommitted edit, and its directory is not named after the issue."""
    clone = world.git.workspace(REPO)
    clone.add_worktree(clone.path.with_name("elsewhere"), BRANCH).write("kite.py")
    assert is_refused(talon), "a fresh claim is refused while that edit exists nowhere else"
