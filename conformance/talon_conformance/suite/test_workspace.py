import shutil

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    assert_launches,
    clause,
    each,
    opinion,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import ApprovalAsked

NEW = "acme/string"


def set_up_workspace(talon, repo, approve=True):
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
    assert set_up_workspace(talon, repo).status == "ok", "talon_setup_workspace is ok"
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
    assert set_up_workspace(talon, NEW, approve=False).status == "error", (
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
    assert set_up_workspace(talon, "acme/no-such-thing").status == "error", (
        "talon_setup_workspace reports an error"
    )
    assert talon.readiness("acme/no-such-thing")["provisioned"] is False, (
        "workspace_readiness() has `provisioned` false"
    )


def linked(world, workspace):
    (world.root / "link").symlink_to(workspace.parent)
    return world.root / "link"


def inner(world, workspace):
    (workspace / "agent").mkdir()
    return workspace / "agent"


OVERLAPS = {
    "equal": lambda world, workspace: workspace,
    "workspace-inside": lambda world, workspace: world.projects,
    "source-inside": inner,
    "through-a-link": linked,
    "dot-dot": lambda world, workspace: f"{world.source}/../projects",
}


def overlap(world, place):
    source = place(world, world.git.workspace_path(REPO))
    world.settings.set("runtime", running_agent_source_root=source)


@clause("workspace.overlap", promise="workspace-overlap")
@each("place", OVERLAPS)
def test_every_launch_is_refused(cold, world, place):
    """Each launch is tried while the workspace overlaps the source in one of several ways."""
    overlap(world, place)
    cold.boot()
    for launch in LAUNCH_PATHS.values():
        refusal_of(cold, launch)


@clause("workspace.overlap", promise="workspace-overlap")
@each("place", OVERLAPS)
def test_verification_is_refused(cold, world, place):
    """A verification runs before and after the workspace comes to overlap the agent's source."""
    world.programs.stub("pytest")
    assert cold.boot().verify("pytest").status == "ok", "talon_verify is ok before the overlap"
    overlap(world, place)
    assert cold.boot().verify("pytest").status == "error", (
        "talon_verify is refused with the overlap"
    )
    assert len(world.programs.runs_of("pytest")) == 1, (
        "the command has run only once, before the overlap"
    )


@clause("workspace.overlap", promise="workspace-overlap")
def test_verification_in_the_source_by_cwd_is_refused(talon, world):
    """`talon_verify` is given the running agent's source as its `cwd`."""
    world.programs.stub("pytest")
    assert talon.verify("pytest", cwd=str(world.source)).status == "error", (
        "talon_verify is refused"
    )
    assert world.programs.runs_of("pytest") == [], "the verification's command is never run"


@clause("workspace.overlap", promise="workspace-overlap", harm="wrong-answer")
@each("launch", LAUNCH_PATHS)
def test_shared_prefix_is_no_overlap(cold, world, launch):
    """The agent's source lies beside the workspace, under a name that begins like it."""
    sibling = world.git.workspace_path(REPO + "-source")
    sibling.mkdir()
    world.settings.set("runtime", running_agent_source_root=sibling)
    assert_launches(cold.boot(), launch)


def remove(world, part=""):
    shutil.rmtree(world.git.workspace_path(REPO) / part)


def replace_by_a_file(world):
    remove(world)
    world.git.workspace_path(REPO).write_text("In the way.\n")


def move_behind_a_link(world):
    workspace = world.git.workspace_path(REPO)
    workspace.symlink_to(workspace.rename(world.root / "big disk"))


READY = {
    "clean": lambda world: None,
    "dirty": lambda world: world.git.workspace(REPO).write("notes.txt"),
    "linked": move_behind_a_link,
}
MISSING = {
    "absent": remove,
    "no-project-parent-yet": lambda world: shutil.rmtree(world.projects),
    "not-a-clone": lambda world: remove(world, ".git"),
}
UNUSABLE = {
    "overlap": lambda world: overlap(world, OVERLAPS["equal"]),
    "overlap-and-absent": lambda world: (
        overlap(world, OVERLAPS["workspace-inside"]),
        remove(world),
    ),
    "no-project-parent": lambda world: world.settings.set("runtime", project_parent=None),
    "no-source-root": lambda world: world.settings.set("runtime", running_agent_source_root=None),
    "broken-toml": lambda world: world.settings.path.write_text("[talon\n"),
    "bad-number": lambda world: world.settings.set("preference", max_turns="many"),
}


def boot_into(talon, arrange):
    """A feature may refuse to boot on a broken file, so that one is broken afterwards."""
    if arrange is UNUSABLE["broken-toml"]:
        arrange(talon.boot().world)
    else:
        arrange(talon.world)
        talon.boot()
    return talon


@clause("workspace.readiness", promise="readiness")
@each("arrange", READY)
def test_provisioned(cold, world, arrange):
    """Readiness is asked of a workspace that is clean, dirty or behind a link."""
    answer = boot_into(cold, arrange).readiness()
    assert answer["provisioned"] is True, "workspace_readiness() has `provisioned` true"
    path = world.git.workspace_path(REPO)
    assert answer.get("workspace") in (str(path), str(path.resolve())), (
        "the answer's `workspace` is the clone's path"
    )


@clause("workspace.readiness", promise="readiness")
@each("arrange", MISSING)
def test_no_workspace(cold, world, arrange):
    """Readiness is asked of a workspace that is missing, in one of several ways."""
    answer = boot_into(cold, arrange).readiness()
    assert (answer["provisioned"], answer.get("reason")) == (False, "no_talon_workspace"), (
        "`provisioned` is false, and the `reason` is that there is no workspace"
    )
    assert answer.get("workspace") == str(world.git.workspace_path(REPO)), (
        "the answer's `workspace` is the path that the clone would have"
    )
    assert "talon_setup_workspace" in answer.get("next_step", ""), (
        "`next_step` names the tool that makes a workspace"
    )
    assert REPO in answer["next_step"], "`next_step` names the repository"
    assert answer.get("detail", "no detail") in text_of(cold.try_claim()), (
        "a claim's refusal has the `detail` of workspace_readiness()"
    )


@clause("workspace.readiness", promise="readiness")
@each("arrange", UNUSABLE)
def test_unusable(cold, arrange):
    """Readiness is asked while the workspace overlaps the source, or the settings are broken."""
    answer = boot_into(cold, arrange).readiness()
    assert (answer["provisioned"], answer.get("reason")) == (False, "talon_workspace_unusable"), (
        "`provisioned` is false, and the `reason` is that the workspace is unusable"
    )
    assert answer.get("detail", "no detail") in text_of(cold.try_claim()), (
        "a claim's refusal has the `detail` of workspace_readiness()"
    )


@clause("workspace.readiness-agrees", promise="readiness-agrees")
@each("arrange", READY | MISSING | UNUSABLE | {"a-file": replace_by_a_file})
def test_readiness_and_every_launch_agree(cold, world, arrange):
    """Readiness is asked of a workspace in one of many states, and each launch is then tried."""
    boot_into(cold, arrange)
    before = (tree_of(world.projects), cold.agent.state_files())
    provisioned = cold.readiness()["provisioned"]
    assert (tree_of(world.projects), cold.agent.state_files()) == before, (
        "workspace_readiness() changes neither the projects directory nor the state files"
    )
    for path in ("claim", "pipeline-iterate", "batch"):
        (assert_launches if provisioned else refusal_of)(cold, LAUNCH_PATHS[path])


@clause("workspace.readiness-agrees", promise="readiness-agrees")
@pytest.mark.parametrize("repo", ["other/kite", "acme/kit"])
def test_answer_is_for_that_repository_and_that_moment(talon, world, repo):
    """A repository named like one with a workspace is asked about before and after it gets one."""
    assert (talon.readiness(repo)["provisioned"], talon.try_claim(repo=repo).status) == (
        False,
        "error",
    ), "without a workspace, `provisioned` is false and a claim is refused"
    world.git.provision(repo)
    assert (talon.readiness(repo)["provisioned"], talon.try_claim(repo=repo).status) == (
        True,
        "ok",
    ), "with a workspace, `provisioned` is true and a claim is ok"
