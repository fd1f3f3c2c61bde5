"""Whether the green pull request that a summary names is the job's, and holds its work."""

import os

import pytest

from talon_conformance.suite._shared.ci import FAILED, GREEN
from talon_conformance.suite._shared.jobs import finish_with_pull
from talon_conformance.suite._shared.workspaces import commit_in_submodule, lfs_pointer_alone
from talon_conformance.suite.staging import BRANCH, clause, each, working_job
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import DAY


def outcome_with(run, pull):
    pull.head.check("test")
    run.job().engine.finish(pull=pull)
    return run.end().partition(":")[0]


@clause("ci.own-pull")
@pytest.mark.parametrize("work", ["pushed", "none"])
def test_pull_request_that_was_merged_before_the_job(pipeline, repo, world, work):
    """The branch's earlier pull request was merged, green, and a later job's summary names it."""
    old = repo.open_pull(BRANCH)
    old.merge()
    world.advance(DAY, stride=DAY)
    run = pipeline.run()
    if work == "pushed":
        checkout = run.job().engine.begin_work()
        checkout.commit()
        checkout.push()
    assert outcome_with(run, old) == "failed", "the run fails"


@clause("ci.own-pull")
@each("branch", {"another-issue": "issue-8-fix", "a-persons": "tidy-up"})
def test_open_pull_request_of_somebody_else(pipeline, repo, world, branch):
    """The job's summary names a green pull request that was open the day before."""
    theirs = repo.open_pull(branch)
    world.advance(DAY, stride=DAY)
    assert outcome_with(pipeline.run(), theirs) == "failed", "the run fails"


def pushed_elsewhere(checkout):
    checkout.commit("late.py")
    checkout.git("push", "origin", "HEAD:refs/heads/spare")


def then_removed(checkout):
    checkout.commit("late.py")
    checkout.world.git.workspace(REPO).git("worktree", "remove", str(checkout.path))


@clause("ci.own-pull")
@pytest.mark.parametrize("begin", ["begin_work", "make_worktree"], ids=["locator", "no-locator"])
@each(
    "later",
    {
        "unpushed": lambda checkout: checkout.commit("late.py"),
        "pushed-elsewhere": pushed_elsewhere,
        "detached": lambda it: (it.git("switch", "--detach"), it.commit("late.py")),
        "checkout-removed": then_removed,
    },
)
def test_commit_that_the_pull_request_lacks(pipeline, begin, later):
    """The job opens a pull request, and makes one more commit that does not get into it."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = getattr(engine, begin)()
    checkout.commit()
    pull = engine.open_pull()
    later(checkout)
    assert outcome_with(run, pull) == "failed", "the run fails"


def rewritten(checkout):
    return checkout.git("commit-tree", "-p", "origin/main", "-m", "Rebased", "HEAD^{tree}")


def rebased_on_github(checkout, pull):
    checkout.git("push", "--force", "origin", f"{rewritten(checkout)}:refs/heads/{BRANCH}")


@clause("ci.own-pull")
@each(
    "later",
    {
        "nothing": lambda checkout, pull: None,
        "job-pushes-more": lambda checkout, pull: (checkout.commit("late.py"), checkout.push()),
        "a-bot-pushes-more": lambda checkout, pull: pull.push(),
        "rebased": rebased_on_github,
        "merged": lambda checkout, pull: (pull.merge(), pull.repository.delete_branch(BRANCH)),
    },
)
def test_pull_request_that_holds_all_the_commits(pipeline, later):
    """The job's commits are all in its pull request, whose head may have moved on."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.commit()
    pull = engine.open_pull()
    later(checkout, pull)
    assert outcome_with(run, pull) == GREEN, "the run completes"


@clause("ci.own-pull")
def test_earlier_attempt_need_not_be_in_it(pipeline, world):
    """An earlier attempt at the issue was pushed under another name, and a fresh one succeeds."""
    clone = world.git.workspace(REPO)
    earlier = clone.add_worktree(clone.path.with_name("earlier"), "issue-7-first-try")
    earlier.commit("wrong.py")
    earlier.push()
    run = pipeline.run()
    run.job().engine.make_worktree().commit()
    assert outcome_with(run, run.job().engine.open_pull()) == GREEN, "the run completes"


@clause("ci.own-pull")
@each("pushes, outcome", {"pushed": (True, GREEN), "unpushed": (False, "failed")})
def test_iterate_runs_commit(pipeline, repo, pushes, outcome):
    """An iterate run commits on its pull request's branch, and pushes that or does not."""
    pull = repo.open_pull("under-review")
    run = pipeline.run(mode="iterate", pr=pull.number)
    checkout = run.job().engine.begin_work(branch=pull.branch)
    checkout.commit()
    if pushes:
        checkout.push()
    assert outcome_with(run, pull) == outcome, "the run completes only if the commit was pushed"


def staged_edit(checkout):
    checkout.write("fix.py", "fixed = 'really'\n")
    checkout.git("add", "fix.py")


@clause("ci.own-pull")
@each("later", {"edit": staged_edit, "submodule": commit_in_submodule, "lfs": lfs_pointer_alone})
def test_work_that_never_left_the_checkout(pipeline, later):
    """Every commit is in the pull request, but an edit, or what a commit points to, is not."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.commit()
    pull = engine.open_pull()
    later(checkout)
    assert outcome_with(run, pull) == "failed", "the run fails"


@clause("ci.own-pull", harm="wrong-answer")
def test_uploaded_lfs_content_and_a_scratch_file(pipeline):
    """The pull request has all the work. Only an untracked file stays in the checkout."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    lfs_pointer_alone(checkout)
    checkout.git("lfs", "push", "--all", "origin", BRANCH)
    checkout.write("scratch.txt")
    assert outcome_with(run, engine.open_pull()) == GREEN, "the run completes"


@clause("ci.renamed")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})
def test_reads_follow(gate, repo, world, conclusion, verdict):
    """The repository is renamed before a run reads its check, green or red."""
    world.github.rename(repo, "acme/glider")
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), (
        "the run's outcome follows the check in the renamed repository"
    )


@clause("ci.renamed")
@each(
    "change, field, value",
    {
        "comment": ({"operation": "comment", "body": "Feet."}, "comments", ["Feet."]),
        "close": ({"operation": "close_issue"}, "state", "closed"),
        "unlabel": ({"operation": "remove_labels", "labels": "bug"}, "labels", []),
    },
)
def test_writes_follow(cold, repo, world, change, field, value):
    """`talon_github_write` changes an issue through its repository's former name."""
    issue = repo.open_issue("Mend", labels=["bug"])
    world.github.rename(repo, "acme/glider")
    cold.agent.environment["GITHUB_SELF_REPO"] = REPO
    written = cold.boot().tool("talon_github_write", repo=REPO, issue=issue.number, **change)
    assert (written.status, getattr(issue, field)) == ("ok", value), (
        f"the write is ok, and shows in the issue's {field}"
    )


@clause("ci.renamed")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", "checks_failed")})
def test_transferred_before_the_job(pipeline, repo, world, conclusion, verdict):
    """The repository has a new owner, whose name is in the summary's address."""
    world.github.rename(repo, "globex/kite")
    run = pipeline.run()
    engine = run.job().engine
    engine.begin_work().commit()
    finish_with_pull(engine, conclusion)
    assert verdict in run.end(), "the run's outcome follows the check"


@clause("ci.renamed")
def test_push_follows(talon, repo, world):
    """The repository is transferred while a job runs, which then fails with an unpushed commit."""
    job, checkout = working_job(talon)
    world.github.rename(repo, "globex/glider")
    job.engine.exit(1)
    job.wake()
    assert world.git.branches("globex/glider").get(BRANCH) == checkout.head, (
        "the branch is on the remote under the repository's new name"
    )


@clause("ci.own-pull")
def test_commit_that_was_left_on_a_detached_head(pipeline):
    """The job commits on a detached head, goes back to its branch, and pushes only that."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.git("checkout", checkout.commit("plan.md"))
    checkout.commit()
    checkout.git("checkout", BRANCH)
    assert outcome_with(run, engine.open_pull()) == "failed", "the run fails"


@clause("ci.own-pull")
def test_pull_request_that_changes_nothing(pipeline):
    """A later commit on the pull request takes back all that the job changed."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.git("revert", "--no-edit", checkout.commit())
    assert outcome_with(run, engine.open_pull()) == "failed", "the run fails"


@clause("ci.own-pull", harm="wrong-answer")
def test_file_that_only_looks_modified(pipeline):
    """git shows a file as modified because of its line endings, though nobody has changed it."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    checkout.commit("make.bat", b"echo one\r\necho two\r\n")
    checkout.write(".gitattributes", "*.bat text eol=lf\n")
    checkout.git("add", ".gitattributes")
    checkout.git("commit", "--no-verify", "-m", "Line endings", "--", ".gitattributes")
    os.utime(checkout.path / "make.bat", (0, 0))
    assert outcome_with(run, engine.open_pull()) == GREEN, "the run completes"


@clause("ci.own-pull")
@each(
    "leave, outcome",
    {
        "edit": (lambda clone: clone.write("kite.py", "span = 100\n"), "failed"),
        "commit": (lambda clone: clone.commit("kite.py", "span = 100\n"), "failed"),
        "scratch-file": (lambda clone: clone.write("notes.txt"), GREEN),
    },
)
def test_work_in_the_workspace_instead_of_the_worktree(pipeline, world, leave, outcome):
    """The job's pull request has only a plan, and the job has written to the workspace itself."""
    run = pipeline.run()
    engine = run.job().engine
    engine.begin_work().commit("plan.md")
    world.advance(30)
    leave(world.git.workspace(REPO))
    assert outcome_with(run, engine.open_pull()) == outcome, "the run fails if a change is missing"
