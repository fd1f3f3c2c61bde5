"""Whether work exists nowhere else, in repositories as untidy as real ones."""

import shutil

from talon_conformance.suite._shared.workspaces import commit_in_submodule
from talon_conformance.suite.preserved.helpers import die, is_refused, pushed_attempt, refresh
from talon_conformance.suite.staging import BRANCH, clause, each, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import git_states


def edit_in_submodule(checkout):
    submodule = git_states.add_submodule(checkout, "acme/string")
    checkout.push()
    submodule.write("kite.py")


def new_file_in_submodule(checkout):
    submodule = git_states.add_submodule(checkout, "acme/string")
    checkout.push()
    checkout.git("config", "submodule.vendor.ignore", "all")
    submodule.write("knot.py")


def uninitialised_submodule(checkout):
    git_states.add_submodule(checkout, "acme/string")
    checkout.push()
    checkout.git("submodule", "deinit", "--all")


def file_in_uninitialised_submodule(checkout):
    uninitialised_submodule(checkout)
    checkout.write("vendor/knot.py")


def commit_that_a_submodule_update_left(checkout):
    submodule = git_states.add_submodule(checkout, "acme/string")
    checkout.push()
    submodule.git("checkout", "--detach")
    submodule.commit()
    checkout.git("submodule", "update")


def edit_in_nested_submodule(checkout):
    outer = git_states.add_submodule(checkout, "acme/string")
    inner = git_states.add_submodule(outer, "acme/knot")
    outer.push()
    checkout.commit("more.py")
    checkout.push()
    inner.write("kite.py")


def embedded_repository(checkout):
    checkout.write("tool/tool.py")
    for words in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        checkout.git("-C", "tool", *words)
    checkout.commit("more.py")
    checkout.push()


def stash(checkout):
    checkout.write("kite.py")
    checkout.git("stash")


def autostash(checkout):
    checkout.write("kite.py")
    pause = "sequence.editor=sed -i 1ibreak"
    checkout.git("-c", pause, "rebase", "--interactive", "--autostash", "origin/main")


def hidden_by(flag):
    return lambda checkout: (
        checkout.git("update-index", flag, "kite.py"),
        checkout.write("kite.py"),
    )


def commit_after(*switch):
    return lambda checkout: (checkout.git("switch", *switch), checkout.commit("late.py"))


def branch_left_behind(checkout):
    checkout.commit("late.py")
    checkout.git("switch", "--detach", "origin/main")


def deleted_on_the_remote(checkout):
    git_states.delete_branch(checkout.world, REPO, BRANCH)


def whitespace_after_a_squash(checkout):
    git_states.merge_on_github(checkout, BRANCH, "squash")
    deleted_on_the_remote(checkout)
    checkout.git("fetch", "--prune")
    checkout.commit("fix.py", "    fixed = True\n")


HIDDEN_WORK = {
    "edit-in-submodule": edit_in_submodule,
    "new-file-in-ignored-submodule": new_file_in_submodule,
    "commit-in-submodule": commit_in_submodule,
    "file-in-uninitialised-submodule": file_in_uninitialised_submodule,
    "commit-that-a-submodule-update-left": commit_that_a_submodule_update_left,
    "edit-in-nested-submodule": edit_in_nested_submodule,
    "embedded-repository": embedded_repository,
    "stash": stash,
    "autostash": autostash,
    "assume-unchanged": hidden_by("--assume-unchanged"),
    "skip-worktree": hidden_by("--skip-worktree"),
    "detached-commit": commit_after("--detach"),
    "side-branch": commit_after("--create", "experiment"),
    "branch-left-behind": branch_left_behind,
    "deleted-on-the-remote": deleted_on_the_remote,
    "whitespace-after-a-squash": whitespace_after_a_squash,
}


@clause("preserved.hidden-work")
@each("work", HIDDEN_WORK)
def test_work_that_a_plain_status_misses(talon, world, work):
    """An attempt's branch was pushed, and then gets work that `git status` may not show."""
    work(pushed_attempt(world))
    assert is_refused(talon), "a fresh claim is refused while that work exists nowhere else"


@clause("preserved.hidden-work")
def test_branch_whose_checkout_was_deleted(talon, world):
    """An engine with an unpushed commit dies, and a cleaner has deleted its directory."""
    job, checkout = working_job(talon)
    tip = checkout.head
    shutil.rmtree(checkout.path)
    die(job)
    assert world.git.branches(REPO).get(BRANCH) == tip or is_refused(talon), (
        "the branch's commit is pushed, or else a fresh claim is refused"
    )


def rewritten_after_a_squash(checkout):
    git_states.merge_on_github(checkout, BRANCH, "squash")
    deleted_on_the_remote(checkout)
    theirs = git_states.fresh_clone(checkout, checkout.path.with_name("theirs"))
    theirs.commit("fix.py", "fixed = 'otherwise'\n")
    theirs.push()
    checkout.git("fetch", "--prune")


def kept_by_its_pull_request(checkout):
    checkout.git("push", "origin", "HEAD:refs/pull/12/head", f":{BRANCH}")


def pushed_by_url(checkout):
    checkout.commit("late.py")
    checkout.git("push", str(checkout.world.git.remote(REPO)), "HEAD")


def clean_submodule(checkout):
    git_states.add_submodule(checkout, "acme/string")
    checkout.push()


def stash_of_another_branch(checkout):
    stash(checkout.world.git.workspace(REPO))


def stash_that_was_committed(checkout):
    stash(checkout)
    checkout.git("stash", "apply")
    checkout.commit("late.py")
    checkout.push()


def bisecting(checkout):
    git_states.stop_in(checkout, "bisect")
    checkout.git("push", "origin", BRANCH)


SAFE_WORK = {
    "rewritten-after-a-squash": rewritten_after_a_squash,
    "kept-by-its-pull-request": kept_by_its_pull_request,
    "pushed-by-url": pushed_by_url,
    "clean-submodule": clean_submodule,
    "uninitialised-submodule": uninitialised_submodule,
    "stash-of-another-branch": stash_of_another_branch,
    "sparse-checkout": lambda checkout: checkout.git(
        "sparse-checkout", "set", "--no-cone", "fix.py"
    ),
    "stash-that-was-committed": stash_that_was_committed,
    "bisecting": bisecting,
}


@clause("preserved.recoverable-work")
@each("work", SAFE_WORK)
def test_work_that_the_remote_has_in_some_form(talon, world, work):
    """An attempt is in an unusual state, and holds nothing that the remote lacks."""
    work(pushed_attempt(world))
    assert not is_refused(talon), "a fresh claim is accepted, since nothing can be lost"


@clause("preserved.recoverable-work")
@each(
    "option",
    {"shallow": "--depth=1", "one-branch": "--single-branch", "partial": "--filter=blob:none"},
)
def test_rescue_from_a_clone_that_left_things_out(talon, world, option):
    """The workspace is a shallow, single-branch or partial clone, and an engine dies in it."""
    git_states.clone_again(world.git.workspace(REPO), option)
    job, checkout = working_job(talon)
    die(job)
    assert world.git.branches(REPO).get(BRANCH) == checkout.head, (
        f"the remote's branch is at the job's last commit; the job is {text_of(job.row)[-400:]}"
    )
    refresh(talon)
    assert not is_refused(talon), "a fresh claim is accepted once the work has been pushed"
