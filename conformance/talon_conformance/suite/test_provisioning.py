"""`talon_setup_workspace` on a clone that exists, and what `talon_workspace_status` tells."""

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    clause,
    each,
    opinion,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import ApprovalAsked
from talon_simulator.git import run_git

NEW, OWN = "acme/string", "KestrelSovereignAI/kestrel-sovereign"


@pytest.fixture
def clone(cold, world):
    return world.git.workspace(REPO)


@pytest.fixture
def behind(world, clone):
    """The remote has a branch that the clone has not fetched."""
    run_git(world.git.remote(REPO), "branch", "news")
    return clone


def has_fetched(clone):
    return "origin/news" in clone.git("branch", "--remotes")


def set_up(talon, repo=REPO, approve=True, **arguments):
    call = talon.agent.start_tool("talon_setup_workspace", repo=repo, **arguments)
    talon.agent.decide(approve=approve)
    return talon.agent.result(call)


def report(talon, repo=REPO):
    return text_of(talon.tool("talon_workspace_status", repo=repo))


@clause("workspace.refresh", promise="setup-workspace-tool", harm="wrong-answer")
@each("arguments, fetched", {"default": ({}, True), "no-fetch": ({"fetch": False}, False)})
def test_existing_clone_is_fetched_unless_declined(talon, behind, arguments, fetched):
    """Setup is approved for a clone that is behind its remote."""
    assert set_up(talon, **arguments).status == "ok", "talon_setup_workspace is ok"
    assert has_fetched(behind) is fetched, (
        "the clone has the remote's new branch, unless fetching was declined"
    )


@clause("workspace.refresh", promise="setup-is-gated", harm="leak")
def test_denied_refresh_fetches_nothing(talon, behind):
    """Setup is denied for a clone that is behind its remote."""
    assert set_up(talon, approve=False).status == "error", "talon_setup_workspace reports an error"
    assert not has_fetched(behind), "the clone has not fetched the remote's new branch"


@clause("workspace.refresh", promise="setup-workspace-tool")
def test_refresh_keeps_local_work(talon, behind):
    """The clone has an unpushed commit, a changed file and a new one."""
    head = behind.commit()
    written = [behind.write("kite.py", "mine\n"), behind.write("notes.txt", "mine\n")]
    assert set_up(talon).status == "ok", "talon_setup_workspace is ok"
    assert (behind.head, [path.read_text() for path in written]) == (head, ["mine\n"] * 2), (
        "the clone's HEAD and the text of the two files are unchanged"
    )


@clause("workspace.refresh", promise="setup-workspace-tool")
def test_failed_fetch_is_reported_and_keeps_the_clone(talon, world):
    """The remote has gone."""
    world.git.remote(REPO).rename(world.root / "gone")
    assert set_up(talon).status in ("error", "partial"), (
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
    assert set_up(talon).status == "ok", "talon_setup_workspace is ok"
    assert not has_fetched(behind), "the clone no longer has the deleted remote branch"


@clause("workspace.layout", promise="setup-workspace-tool")
@each("arguments", {"self": {"repo": "self"}, "no-fetch": {"repo": OWN, "fetch": False}})
def test_first_clone_is_made(cold, world, arguments):
    """No workspace exists yet, and the repository is `self`, or fetching is declined."""
    (world.projects / ".talon-workspaces").rename(world.root / "away")
    world.git.publish(OWN)
    assert set_up(cold.boot(), **arguments).status == "ok", "talon_setup_workspace is ok"
    assert world.git.workspace(OWN).head == world.git.branches(OWN)["main"], (
        "the clone is at the last commit of the remote's main"
    )


@clause("workspace.layout", promise="setup-is-gated")
def test_approval_names_the_repository(talon, world):
    """The request that the operator is to approve is read."""
    set_up(talon, NEW, approve=False)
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
    result = set_up(talon, NEW)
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
    assert set_up(talon, repo).status == "error", "talon_setup_workspace is refused"
    assert (tree_of(world.projects), list(world.root.glob("outside*"))) == (before, []), (
        "the projects directory is unchanged, and nothing is made outside it"
    )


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
    assert set_up(talon).status == "ok", "talon_setup_workspace is ok"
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


@clause("workspace.overlap", promise="setup-workspace-tool")
def test_nothing_is_cloned_into_the_agents_source(cold, world):
    """The projects lie inside the running agent's source, and setup is approved."""
    world.git.publish(NEW)
    world.settings.set("runtime", project_parent=world.source)
    before = tree_of(world.source)
    assert set_up(cold.boot(), NEW).status == "error", "talon_setup_workspace is refused"
    assert tree_of(world.source) == before, "the paths in the agent's source are unchanged"


def link_into_the_source(world):
    workspace = world.git.workspace_path(REPO)
    workspace.symlink_to(workspace.rename(world.source / "kite"))


def sandbox_off(world):
    world.settings.set("runtime", running_agent_source_root=world.projects)
    world.settings.set("policy", require_sandboxed_workspace=False)


@clause("workspace.overlap", promise="workspace-overlap")
@each("arrange", {"workspace-is-a-link": link_into_the_source, "policy-off": sandbox_off})
def test_overlap_cannot_be_got_around(cold, world, arrange):
    """The workspace is a link into the source, or policy waives the sandbox."""
    arrange(world)
    world.programs.stub("pytest")
    cold.boot()
    for launch in WITH_FILING.values():
        refusal_of(cold, launch)
    assert (cold.verify("pytest").status, world.programs.runs_of("pytest")) == ("error", []), (
        "talon_verify is refused, and its command is never run"
    )


@clause("workspace.overlap", promise="workspace-overlap")
@pytest.mark.parametrize("place", ["inside", "above", "link"])
def test_verification_near_the_source_by_cwd_is_refused(talon, world, place):
    """`cwd` lies in the running agent's source, holds it, or is a link to it."""
    places = {"inside": world.source / "tests", "above": world.root, "link": world.root / "link"}
    places["inside"].mkdir()
    places["link"].symlink_to(world.source)
    world.programs.stub("pytest")
    assert talon.verify("pytest", cwd=str(places[place])).status == "error", (
        "talon_verify is refused"
    )
    assert world.programs.runs_of("pytest") == [], "the verification's command is never run"


@clause("workspace.readiness", promise="readiness")
@each("policy", {"backend": {"allowed_backends": ["gemini"]}, "flag": {"require_worktree": "?"}})
def test_unreadable_policy_is_unusable(talon, world, policy):
    """The workspace is there, and a value of the policy makes no sense."""
    world.settings.set("policy", **policy)
    answer = talon.readiness()
    assert (answer["provisioned"], answer.get("reason")) == (False, "talon_workspace_unusable"), (
        "`provisioned` is false, and the `reason` is that the workspace is unusable"
    )
    refusal_of(talon, LAUNCH_PATHS["claim"])
