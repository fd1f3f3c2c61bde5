"""Whether a workspace is fit for a launch: it exists, git accepts it, and it is not the source."""

import shutil
from functools import partial
from pathlib import Path

import pytest

from talon_conformance.suite._shared.jobs import CLAIM
from talon_conformance.suite._shared.workspaces import NEW, set_up_workspace
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    finished_job,
    opinion,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator import git_states


def make_the_workspace_the_source(world):
    world.settings.set("runtime", running_agent_source_root=world.git.workspace_path(REPO))


@clause("workspace.readiness", promise="readiness")
@each(
    "repo, arrange",
    {
        "provisioned": (REPO, lambda world: None),
        "no-workspace": ("acme/bare", lambda world: None),
        "overlap": (REPO, make_the_workspace_the_source),
        "broken-policy": (REPO, lambda world: world.settings.path.write_text("[talon\n")),
    },
)
def test_answer_names_its_repository(talon, world, repo, arrange):
    """Readiness is asked of a workspace that is ready, missing or unusable."""
    arrange(world)
    assert talon.readiness(repo).get("repo") == repo, (
        "the `repo` in workspace_readiness() is the one asked about"
    )


@clause("workspace.readiness", promise="readiness")
def test_next_step_is_the_call_that_provisions(talon):
    """The repository has no workspace."""
    step = text_of(talon.readiness("acme/bare").get("next_step"))
    assert "talon_setup_workspace(repo='acme/bare')" in step.replace('"', "'"), (
        "`next_step` is the call that makes this repository's workspace"
    )


def assert_unusable(answer):
    assert (answer["provisioned"], answer.get("reason")) == (False, "talon_workspace_unusable"), (
        "`provisioned` is false, and the `reason` is that the workspace is unusable"
    )


@clause("workspace.readiness", promise="readiness")
@pytest.mark.parametrize("repo", [REPO, "acme/bare"], ids=["cloned", "not-cloned"])
def test_agent_without_configuration_is_unusable(cold, repo):
    """The feature was given no configuration at all, so a clone would not help."""
    cold.agent.config = None
    assert_unusable(cold.boot().readiness(repo))


def move_behind_a_link(world):
    workspace = world.git.workspace_path(REPO)
    workspace.symlink_to(workspace.rename(world.root / "big disk"))


READY = {
    "clean": lambda world: None,
    "dirty": lambda world: world.git.workspace(REPO).write("notes.txt"),
    "linked": move_behind_a_link,
}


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


def remove(world, part=""):
    shutil.rmtree(world.git.workspace_path(REPO) / part)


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


MISSING = {
    "absent": remove,
    "no-project-parent-yet": lambda world: shutil.rmtree(world.projects),
    "not-a-clone": lambda world: remove(world, ".git"),
}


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
    assert_unusable(answer)
    assert answer.get("detail", "no detail") in text_of(cold.try_claim()), (
        "a claim's refusal has the `detail` of workspace_readiness()"
    )


@clause("workspace.readiness", promise="readiness")
@each("policy", {"backend": {"allowed_backends": ["gemini"]}, "flag": {"require_worktree": "?"}})
def test_unreadable_policy_is_unusable(talon, world, policy):
    """The workspace is there, and a value of the policy makes no sense."""
    world.settings.set("policy", **policy)
    assert_unusable(talon.readiness())
    refusal_of(talon, LAUNCH_PATHS["claim"])


def replace_by_a_file(world):
    remove(world)
    world.git.workspace_path(REPO).write_text("In the way.\n")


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


@clause("workspace.readiness-agrees", promise="readiness-agrees")
@each("launch", LAUNCH_PATHS)
def test_agreement_when_policy_waives_the_sandbox(cold, world, launch):
    """The workspace is the agent's source, and `require_sandboxed_workspace` is off."""
    make_the_workspace_the_source(world)
    world.settings.set("policy", require_sandboxed_workspace=False)
    provisioned = cold.boot().readiness()["provisioned"]
    (assert_launches if provisioned else refusal_of)(cold, launch)


def dangling_link(world, clone):
    (clone.path / ".git").rename(world.root / "away")
    clone.write(".git", f"gitdir: {world.root}/nowhere\n")


def lose_objects(world, clone):
    for pack in (clone.path / ".git" / "objects" / "pack").iterdir():
        pack.unlink()


UNSOUND = {
    "another-users": lambda world, clone: git_states.disown_clones(world),
    "emptied-head": lambda world, clone: clone.write(".git/HEAD", ""),
    "broken-config": lambda world, clone: clone.write(".git/config", "[core\n"),
    "dangling-link": dangling_link,
    "lost-objects": lose_objects,
}


@clause("workspace.sound")
@each("spoil", UNSOUND)
def test_clone_that_git_refuses_is_not_provisioned(cold, world, clone, spoil):
    """The workspace has a `.git`, but git cannot work in it."""
    spoil(world, clone)
    assert_unusable(cold.boot().readiness())
    refusal_of(cold, LAUNCH_PATHS["claim"])
    assert cold.tool("talon_workspace_status", repo=REPO).status != "ok", (
        "talon_workspace_status is not ok"
    )


@clause("workspace.sound", harm="wording")
def test_readiness_gives_gits_reason(cold, world):
    """The clone belongs to another user."""
    git_states.disown_clones(world)
    assert "dubious ownership" in text_of(cold.boot().readiness()), (
        "workspace_readiness() quotes git's reason"
    )


@clause("workspace.sound")
@pytest.mark.parametrize("old_name", ["gone", "kept"])
def test_refresh_follows_a_new_default_branch(talon, world, clone, old_name):
    """After the clone was made, the remote's default branch becomes `trunk`."""
    clone.git("remote", "set-head", "origin", "main")
    git_states.rename_default_branch(world, REPO, "trunk")
    if old_name == "kept":
        clone.git("push", "origin", "main")
    assert set_up_workspace(talon).status == "ok", "talon_setup_workspace is ok"
    assert clone.git("symbolic-ref", "refs/remotes/origin/HEAD") == "refs/remotes/origin/trunk", (
        "the clone's origin/HEAD names the new default branch"
    )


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


@clause("workspace.overlap", promise="setup-workspace-tool")
def test_nothing_is_cloned_into_the_agents_source(cold, world):
    """The projects lie inside the running agent's source, and setup is approved."""
    world.git.publish(NEW)
    world.settings.set("runtime", project_parent=world.source)
    before = tree_of(world.source)
    assert set_up_workspace(cold.boot(), NEW).status == "error", "talon_setup_workspace is refused"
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


@clause("workspace.overlap")
@opinion("the README speaks of the workspace, not of the engine's working directory")
@each("launch", LAUNCH_PATHS)
def test_engine_starts_outside_the_agents_source(cold, world, launch):
    """The agent runs in its own source tree, which an engine must not inherit."""
    world.settings.set("runtime", running_agent_source_root=world.home)
    assert_launches(cold.boot(), launch)
    assert not Path(world.engine.runs[0].cwd).is_relative_to(world.home), (
        "the engine's working directory is outside the agent's source"
    )


def assert_refusal_has_the_detail(talon, spoil):
    finished_job(talon, ISSUE + 1)
    spoil(talon.world)
    refusal = refusal_of(talon.boot(), CLAIM)
    assert talon.readiness().get("detail", "no detail") in refusal, (
        "the claim's refusal has the `detail` of workspace_readiness()"
    )


def with_stored_config(content):
    def spoil(world):
        (world.agent.directory / "talon_feature_config.toml").write_text(content)
        world.agent.config = None

    return spoil


@clause("workspace.readiness", promise="readiness", harm="wording")
@each(
    "spoil",
    {
        **{name: partial(overlap, place=place) for name, place in OVERLAPS.items()},
        "workspace-is-a-link": link_into_the_source,
        "policy-off": sandbox_off,
        "no-project-parent": UNUSABLE["no-project-parent"],
        "no-source-root": UNUSABLE["no-source-root"],
        "bad-policy": lambda world: world.settings.set("policy", require_worktree="?"),
        "unconfigured": with_stored_config(""),
        "corrupt-config": with_stored_config("config_path = "),
    },
)
def test_refusal_gives_the_reason_that_readiness_gives(talon, spoil):
    """A claim works, and the next one meets a workspace or a configuration that is unusable."""
    assert_refusal_has_the_detail(talon, spoil)


@clause("workspace.sound", harm="wording")
@each("spoil", UNSOUND)
def test_refusal_for_an_unsound_clone_gives_the_same_reason(talon, clone, spoil):
    """A claim works, and the next one meets a clone in which git cannot work."""
    assert_refusal_has_the_detail(talon, lambda world: spoil(world, clone))
