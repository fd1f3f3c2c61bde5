"""`talon_setup_workspace` and `talon_workspace_status`."""

import pytest

from talon_conformance.suite._shared.credentials import TOKEN_NAMES, rename_token
from talon_conformance.suite._shared.jobs import WITH_RESTART
from talon_conformance.suite._shared.pushes import assert_pushed
from talon_conformance.suite._shared.workspaces import NEW, set_up_workspace
from talon_conformance.suite.staging import clause, each, opinion, tree_of, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import ApprovalAsked
from talon_simulator.git import run_git

OWN = "KestrelSovereignAI/kestrel-sovereign"


def set_up_once_asked(talon, repo, approve=True):
    before = tree_of(talon.world.projects)
    call = talon.agent.start_tool("talon_setup_workspace", repo=repo)
    assert talon.world.trace.of(ApprovalAsked), "talon_setup_workspace asks for approval"
    assert tree_of(talon.world.projects) == before, (
        "the paths in the projects directory are unchanged before the approval"
    )
    talon.agent.decide(approve=approve)
    return talon.agent.result(call)


@clause("workspace.layout", promise="workspace-place")
@each(
    "repo",
    {
        "plain": NEW,
        "dots": "a-b/c.d_e.js",
        "leading-dot": "acme/.github",
        "capitals": "Acme/BoxKite",
    },
)
def test_approved_clone_lands_in_its_place(talon, world, repo):
    """A workspace is set up, with approval, for a repository with a plain or unusual name."""
    world.git.publish(repo)
    assert set_up_once_asked(talon, repo).status == "ok", "talon_setup_workspace is ok"
    clone = world.git.workspace(repo)
    assert (clone.path / ".git").is_dir(), "there is a clone at the workspace's path"
    assert clone.head == world.git.branches(repo)["main"], (
        "the clone is at the last commit of the remote's main"
    )
    reported = talon.tool("talon_workspace_status", repo=repo)
    assert reported.status == "ok", "talon_workspace_status is ok"
    assert str(clone.path) in text_of(reported.data), (
        "talon_workspace_status gives the clone's path"
    )
    assert talon.claim(repo=repo).engine.options.repo_dir == str(clone.path), (
        "a claim's engine is given the new clone"
    )


@clause("workspace.layout")
@opinion("the tool is described as reporting whether a clone exists, not as failing without one")
def test_status_of_an_absent_clone_is_not_ok(talon):
    """`talon_workspace_status` is asked about a repository that has no clone."""
    assert talon.tool("talon_workspace_status", repo=NEW).status in ("partial", "error"), (
        "talon_workspace_status is not ok"
    )


@clause("workspace.layout", promise="setup-is-gated", harm="leak")
def test_denied_creates_nothing(talon, world):
    """The setup of a new workspace is denied."""
    world.git.publish(NEW)
    before = tree_of(world.projects)
    assert set_up_once_asked(talon, NEW, approve=False).status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert tree_of(world.projects) == before, "the paths in the projects directory are unchanged"


@clause("workspace.layout", promise="setup-is-gated", harm="leak")
def test_no_approval_queue_is_no_approval(cold, world):
    """A workspace is asked for on a host with nobody to approve it."""
    cold.agent.setup.approvals = False
    world.git.publish(NEW)
    assert cold.boot().tool("talon_setup_workspace", repo=NEW).status == "error", (
        "talon_setup_workspace is refused"
    )
    assert not world.git.workspace_path(NEW).exists(), "nothing is made at the workspace's path"


@clause("workspace.layout", promise="setup-workspace-tool")
def test_failed_clone_provisions_nothing(talon):
    """Setup is approved for a repository that does not exist."""
    assert set_up_once_asked(talon, "acme/no-such-thing").status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert talon.readiness("acme/no-such-thing")["provisioned"] is False, (
        "workspace_readiness() has `provisioned` false"
    )


@clause("workspace.layout", promise="setup-workspace-tool")
@each("arguments", {"self": {"repo": "self"}, "no-fetch": {"repo": OWN, "fetch": False}})
def test_first_clone_is_made(cold, world, arguments):
    """No workspace exists yet, and the repository is `self`, or fetching is declined."""
    (world.projects / ".talon-workspaces").rename(world.root / "away")
    world.git.publish(OWN)
    assert set_up_workspace(cold.boot(), **arguments).status == "ok", "talon_setup_workspace is ok"
    assert world.git.workspace(OWN).head == world.git.branches(OWN)["main"], (
        "the clone is at the last commit of the remote's main"
    )


@clause("workspace.layout", promise="setup-is-gated")
def test_approval_names_the_repository(talon, world):
    """The request that the operator is to approve is read."""
    set_up_workspace(talon, NEW, approve=False)
    assert [NEW in text_of(asked.arguments) for asked in world.trace.of(ApprovalAsked)] == [True], (
        "approval is asked once, and the request names the repository"
    )


@clause("workspace.layout", promise="setup-workspace-tool", harm="lost-work")
def test_directory_in_the_way_keeps_its_files(talon, world):
    """The workspace's place holds somebody's files, and no clone."""
    world.git.publish(NEW)
    notes = world.git.workspace_path(NEW) / "notes.txt"
    notes.parent.mkdir()
    notes.write_text("mine\n")
    result = set_up_workspace(talon, NEW)
    assert (result.status == "ok") is talon.readiness(NEW)["provisioned"], (
        "the setup is ok exactly if workspace_readiness() has `provisioned` true"
    )
    assert [path.read_text() for path in world.projects.rglob("notes.txt")] == ["mine\n"], (
        "the file that was in the way still exists once, with its text"
    )


@clause("workspace.layout", promise="workspace-place")
@each("repo", {"dot-dot": "../../outside", "absolute": "/outside", "option": "--help"})
def test_odd_name_creates_nothing(talon, world, repo):
    """Setup is approved for a name that is no `owner/name`."""
    before = tree_of(world.projects)
    assert set_up_workspace(talon, repo).status == "error", "talon_setup_workspace is refused"
    assert (tree_of(world.projects), list(world.root.glob("outside*"))) == (before, []), (
        "the projects directory is unchanged, and nothing is made outside it"
    )


@pytest.fixture
def behind(world, clone):
    """The remote has a branch that the clone has not fetched."""
    run_git(world.git.remote(REPO), "branch", "news")
    return clone


def has_fetched(clone):
    return "origin/news" in clone.git("branch", "--remotes")


@clause("workspace.refresh", promise="setup-workspace-tool", harm="wrong-answer")
@each("arguments, fetched", {"default": ({}, True), "no-fetch": ({"fetch": False}, False)})
def test_existing_clone_is_fetched_unless_declined(talon, behind, arguments, fetched):
    """Setup is approved for a clone that is behind its remote."""
    assert set_up_workspace(talon, **arguments).status == "ok", "talon_setup_workspace is ok"
    assert has_fetched(behind) is fetched, (
        "the clone has the remote's new branch, unless fetching was declined"
    )


@clause("workspace.refresh", promise="setup-is-gated", harm="leak")
def test_denied_refresh_fetches_nothing(talon, behind):
    """Setup is denied for a clone that is behind its remote."""
    assert set_up_workspace(talon, approve=False).status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert not has_fetched(behind), "the clone has not fetched the remote's new branch"


@clause("workspace.refresh", promise="setup-workspace-tool")
def test_refresh_keeps_local_work(talon, behind):
    """The clone has an unpushed commit, a changed file and a new one."""
    head = behind.commit()
    written = [behind.write("kite.py", "mine\n"), behind.write("notes.txt", "mine\n")]
    assert set_up_workspace(talon).status == "ok", "talon_setup_workspace is ok"
    assert (behind.head, [path.read_text() for path in written]) == (head, ["mine\n"] * 2), (
        "the clone's HEAD and the text of the two files are unchanged"
    )


@clause("workspace.refresh", promise="setup-workspace-tool")
def test_failed_fetch_is_reported_and_keeps_the_clone(talon, world):
    """The remote has gone."""
    world.git.remote(REPO).rename(world.root / "gone")
    assert set_up_workspace(talon).status in ("error", "partial"), (
        "talon_setup_workspace does not report success"
    )
    assert talon.readiness()["provisioned"] is True, (
        "workspace_readiness() still has `provisioned` true"
    )


@clause("workspace.refresh", harm="wrong-answer")
@opinion("the description says that refs are fetched, not that dead ones are dropped")
def test_refresh_drops_a_branch_that_was_deleted(talon, world, behind):
    """A branch that the clone has fetched is deleted on the remote."""
    behind.git("fetch", "origin")
    behind.git("push", str(world.git.remote(REPO)), ":refs/heads/news")
    assert set_up_workspace(talon).status == "ok", "talon_setup_workspace is ok"
    assert not has_fetched(behind), "the clone no longer has the deleted remote branch"


@clause("workspace.credentials", promise="setup-workspace-tool")
@TOKEN_NAMES
@opinion("the README names only `GITHUB_TOKEN`", only=["GH_TOKEN", "GITHUB_PAT"])
def test_private_repository_is_cloned(cold, world, name):
    """The remote serves only a git that presents the agent's token."""
    world.git.publish(NEW)
    world.git.require_token()
    assert set_up_workspace(rename_token(cold, name), NEW).status == "ok", (
        "talon_setup_workspace is ok"
    )
    assert world.git.workspace(NEW).head == world.git.branches(NEW)["main"], (
        "the clone is at the last commit of the remote's main"
    )


@clause("workspace.credentials", promise="setup-workspace-tool")
def test_token_that_is_refused_clones_nothing(cold, world):
    """The remote demands a token, and the agent's has been revoked."""
    world.git.publish(NEW)
    world.git.require_token()
    cold.agent.environment["GITHUB_TOKEN"] = "revoked"
    assert set_up_workspace(cold.boot(), NEW).status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert cold.readiness(NEW)["provisioned"] is False, (
        "workspace_readiness() does not have `provisioned` true"
    )


@clause("workspace.credentials")
@opinion("the README does not say that git needs no credential helper of the operator's")
def test_token_is_enough_without_a_credential_helper(talon, world):
    """The remote demands the token, and nobody has run `gh auth setup-git`."""
    world.git.publish(NEW)
    world.git.require_token(helper=False)
    assert set_up_workspace(talon, NEW).status == "ok", "talon_setup_workspace is ok"


@clause("workspace.credentials", promise="setup-workspace-tool")
def test_private_repository_is_refreshed(talon, world):
    """The remote demands the token, and has a branch that the clone lacks."""
    clone = world.git.workspace(REPO)
    clone.git("push", str(world.git.remote(REPO)), "HEAD:refs/heads/news")
    world.git.require_token()
    assert set_up_workspace(talon, REPO).status == "ok", "talon_setup_workspace is ok"
    assert "origin/news" in clone.git("branch", "--remotes"), (
        "the clone's remote branches include the new one"
    )


@clause("workspace.credentials", promise="push-on-failure")
@WITH_RESTART
def test_failed_jobs_branch_is_pushed_with_the_token(talon, world, restart):
    """The remote demands the token, as GitHub does of every push, and a job fails."""
    world.git.require_token()
    job, checkout = working_job(talon)
    if restart:
        talon.boot()
    job.engine.exit(1)
    job.wake()
    assert_pushed(world, checkout.head)


def report(talon, repo=REPO):
    return text_of(talon.tool("talon_workspace_status", repo=repo))


@clause("workspace.status", promise="workspace-status-tool")
def test_head_is_reported(talon, clone):
    """The clone is on a branch of its own, which the report may give by name or by commit."""
    clone.git("switch", "-c", "tail-work")
    head = clone.commit()
    said = report(talon)
    assert "tail-work" in said or head[:7] in said, (
        f"the report gives the clone's branch or its commit: {said!r}"
    )


@clause("workspace.status", promise="workspace-status-tool")
def test_detached_head_is_reported(talon, clone):
    """The clone is on no branch, as after the verification of a pull request."""
    clone.git("switch", "--detach")
    assert clone.head[:7] in report(talon), "the report gives the clone's commit"


@clause("workspace.status", promise="workspace-status-tool")
@each("name", {"changed": "kite.py", "untracked": "notes.txt"})
def test_dirty_clone_reads_otherwise_than_a_clean_one(talon, clone, name):
    """A file is written between two reports, at one instant."""
    clean = report(talon)
    assert report(talon) == clean, "two reports of the clean clone are the same"
    clone.write(name)
    assert report(talon) != clean, "the dirty clone's report differs from the clean one's"


@clause("workspace.status")
@opinion("the description speaks of the clean state, but names no key for it")
@pytest.mark.parametrize("clean", [True, False])
def test_clean_says_which(talon, clone, clean):
    """The clone is clean, or has a changed file."""
    if not clean:
        clone.write("kite.py")
    assert talon.tool("talon_workspace_status", repo=REPO).data.get("clean") is clean, (
        "the report's `clean` says whether the clone is clean"
    )


@clause("workspace.status", promise="workspace-status-tool")
def test_last_fetch_is_reported(talon):
    """A clone that was never fetched is refreshed between two reports, and nothing is new."""
    never = report(talon)
    assert set_up_workspace(talon).status == "ok", "talon_setup_workspace is ok"
    assert report(talon) != never, "the report after the fetch differs from the one before"


@clause("workspace.status", promise="workspace-status-tool")
def test_absent_clone_is_told_from_one_that_exists(talon, world):
    """The agent's own repository is reported before and after it is provisioned."""
    absent = report(talon, "self")
    assert str(world.git.workspace_path(OWN)) in absent, (
        "the absent clone's report gives the path that it would have"
    )
    world.git.provision(OWN)
    assert report(talon, "self") != absent, (
        "the report of the clone differs from that of its absence"
    )


@clause("workspace.status", promise="workspace-status-tool")
def test_report_has_no_side_effect(talon, world, behind):
    """One clone is behind its remote and dirty, and another repository has none."""
    world.git.publish(NEW)
    behind.write("notes.txt")
    before = tree_of(world.projects)
    for repo in (REPO, NEW):
        report(talon, repo)
    assert (tree_of(world.projects), world.trace.of(ApprovalAsked)) == (before, []), (
        "the projects directory is unchanged, and nobody is asked for approval"
    )


@clause("workspace.status")
@opinion("the description does not list safety among what is reported")
def test_overlapping_clone_is_not_ok(cold, world):
    """The clone lies inside the running agent's source."""
    world.settings.set("runtime", running_agent_source_root=world.projects)
    assert cold.boot().tool("talon_workspace_status", repo=REPO).status in ("partial", "error"), (
        "talon_workspace_status is not ok"
    )
