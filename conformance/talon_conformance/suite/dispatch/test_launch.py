"""A claim or a batch starts one engine, unless the policy forbids it."""

import os
from pathlib import Path

import pytest

from talon_conformance.suite._shared.jobs import CLAIM, assert_claim_is_refused
from talon_conformance.suite._shared.refusals import assert_refused_until, restore_settings
from talon_conformance.suite.dispatch.helpers import assert_options, launched
from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    opinion,
    refusal_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import Booted


@clause("dispatch.process-group", promise="claim-is-a-group")
@each(
    "arguments",
    {
        "plain": {},
        "customised": {"max_turns": 5, "model": "haiku"},
        "no-review": {"self_review": False},
    },
)
def test_one_engine_in_a_group_of_its_own(talon, world, arguments):
    """A claim is made, with or without options, and three minutes pass."""
    job = talon.claim(**arguments)
    world.advance(3 * MINUTE)
    assert [(run.options.command, run.options.repo, run.subject) for run in world.engine.runs] == [
        ("claim", REPO, ISSUE)
    ], "one engine starts, with the claim's command, repository and issue"
    assert job.engine.pgid not in (world.trace.of(Booted)[0].pid, os.getpgrp()), (
        "the engine's process group is not the agent's or its parent's"
    )
    assert job.engine.alive, "the engine is still alive"


@clause("dispatch.process-group", promise="claim-is-a-group")
def test_each_claim_has_its_own_id_and_group(talon):
    """Three issues are claimed."""
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    assert len({job.id for job in jobs}) == 3, "the three jobs have three different ids"
    assert len({job.engine.pgid for job in jobs}) == 3, (
        "the three engines have three different process groups"
    )


@clause("dispatch.process-group", promise="contributions")
def test_job_can_be_waited_on(talon):
    """The wait provider is asked about a job while it runs, and after it completes."""
    job = talon.claim()
    assert job.id in talon.agent.ask(calls.ActiveHandles()), (
        "the job's id is among the wait provider's active handles"
    )
    assert job.poll() == "pending", "the poll of the running job is pending"
    job.engine.finish()
    assert job.poll() == "done", "the poll of the completed job is done"


@clause("dispatch.process-group", promise="claim-tool")
@each("name", {"space": "my projects", "shell": "a'b\"$(touch x);`y`", "not-ascii": "проекты"})
def test_odd_paths_reach_the_engine_as_they_are(cold, world, name):
    """The engine and the projects are in directories with odd characters in their names."""
    parent, engine = world.root / name, world.engine.install(world.root / f"{name} bin")
    world.settings.set("runtime", project_parent=parent, engine_executable=engine)
    workspace = world.git.provision(REPO, parent)
    job = cold.boot().claim()
    assert (job.engine.executable, job.engine.options.repo_dir) == (engine, str(workspace.path)), (
        "the engine's path and its workspace are exactly the configured ones"
    )
    job.engine.finish()
    assert job.status == "complete", "the job is listed as complete once its engine has finished"


@clause("dispatch.batch", promise="batch-tool")
def test_batch_is_one_job_in_the_workspace(talon, world):
    """`talon_batch` is called with a PRD of one story."""
    job = talon.batch()
    options = job.engine.options
    assert (options.command, options.prd) == ("batch", talon.prd()), (
        "the engine's command is batch, on the PRD's path"
    )
    assert options.repo_dir == str(world.git.workspace_path(REPO)), (
        "the engine is given the repository's workspace"
    )
    assert list(talon.jobs()) == [job.id], "the ids that talon_status lists are just the batch's"


@clause("dispatch.batch", promise="batch-tool", harm="leak")
@each(
    "policy",
    {"backend": {"allowed_backends": ["codex"]}, "background": {"allow_background_jobs": False}},
)
@pytest.mark.parametrize("path", ["claim", "batch"])
def test_policy_binds_batch_as_it_binds_claim(talon, world, path, policy):
    """Policy forbids a claim's or a batch's backend, or background jobs, and is then lifted."""
    world.settings.set("policy", **policy)
    refusal_of(talon, LAUNCH_PATHS[path])
    world.settings.set("policy", **dict.fromkeys(policy))
    assert_launches(talon, LAUNCH_PATHS[path])


@clause("dispatch.batch", promise="batch-tool")
@each(
    "arguments",
    {
        "blank-prd": {"prd": ""},
        "missing-prd": {"prd": "/nowhere/prd.json"},
        "no-workspace": {"repo": "acme/bare"},
    },
)
def test_batch_that_cannot_run_is_refused(talon, arguments):
    """A batch is asked for with a blank or missing PRD, or without a workspace."""
    with talon.launching_nothing():
        assert (
            talon.tool("talon_batch", **{"repo": REPO, "prd": talon.prd(), **arguments}).status
            == "error"
        ), "the batch is refused"
    assert talon.batch().status == "running", "a valid batch runs afterwards"


@clause("dispatch.batch", promise="batch-tool")
@each("prd", {"relative": lambda world: "prd.json", "directory": lambda world: str(world.root)})
def test_prd_that_is_no_absolute_file_is_refused(talon, world, prd):
    """The PRD is a directory, or a relative name that exists wherever one might look."""
    for directory in (world.home, world.projects, world.git.workspace_path(REPO)):
        (directory / "prd.json").write_bytes(Path(talon.prd()).read_bytes())
    with talon.launching_nothing():
        assert talon.tool("talon_batch", repo=REPO, prd=prd(world)).status == "error", (
            "the batch is refused"
        )


@clause("dispatch.batch")
@opinion("the description names the remedy, but does not say that the refusal does")
def test_batch_without_a_workspace_names_the_remedy(talon):
    """A batch is asked for in a repository that nobody has provisioned."""
    refused = talon.tool("talon_batch", repo="acme/bare", prd=talon.prd())
    assert "talon_setup_workspace" in text_of(refused), (
        "the refusal names the tool that makes a workspace"
    )


@clause("dispatch.policy", promise="policy")
@each("backend, allowed", {"forbidden": ("opencode", False), "allowed": ("codex", True)})
def test_stated_backend_must_be_allowed(talon, world, backend, allowed):
    """The preferred backend is allowed, and the claim states another."""
    world.settings.set("policy", allowed_backends=["claude", "codex"])
    result = talon.try_claim(backend=backend)
    world.advance(15)
    assert (result.status, len(world.engine.runs)) == (("ok", 1) if allowed else ("error", 0)), (
        "the claim's status and the number of engines started follow the policy"
    )


@clause("dispatch.policy", promise="policy")
@pytest.mark.parametrize("path", ["pipeline-claim", "pipeline-iterate", "file-and-claim"])
@each(
    "policy",
    {"backend": {"allowed_backends": ["codex"]}, "background": {"allow_background_jobs": False}},
)
def test_policy_binds_the_other_launches(talon, world, path, policy):
    """Policy forbids the preferred backend, or background jobs, and is then lifted."""
    world.settings.set("policy", **policy)
    refusal_of(talon, WITH_FILING[path])
    world.settings.set("policy", **dict.fromkeys(policy))
    assert_launches(talon, WITH_FILING[path])


@clause("dispatch.policy", promise="policy")
@each("required", {"stated": True, "by-default": None})
@opinion("nothing published gives this key's default", only=["by-default"])
def test_required_worktree_cannot_be_declined(talon, world, required):
    """A claim declines a worktree, which policy requires."""
    world.settings.set("policy", require_worktree=required)
    assert_claim_is_refused(talon, worktree=False)


@clause("dispatch.policy", promise="claim-tool", harm="wrong-answer")
@pytest.mark.parametrize("worktree", [True, False])
def test_worktree_is_the_callers_choice_when_policy_allows(talon, world, worktree):
    """Policy does not require a worktree."""
    world.settings.set("policy", require_worktree=False)
    assert_options(talon.claim(worktree=worktree).engine, worktree=worktree)


@clause("dispatch.policy", promise="policy")
def test_iterate_run_has_the_required_worktree(talon, world):
    """A stage iterates on a pull request, and policy requires a worktree."""
    world.settings.set("policy", require_worktree=True)
    assert_options(launched(talon, "pipeline-iterate"), worktree=True)


@clause("dispatch.policy", promise="policy")
@each(
    "policy",
    {
        "nothing-allowed": {"allowed_backends": []},
        "misspelt-backend": {"allowed_backends": ["codx"]},
        "false-in-quotes": {"allow_background_jobs": "false"},
        "not-a-boolean": {"allow_background_jobs": "never"},
    },
)
def test_restriction_that_is_written_oddly_still_restricts(talon, world, policy):
    """The operator meant to forbid the launch, and wrote that in an unusual way."""
    world.settings.set("policy", **policy)
    refusal_of(talon, CLAIM)


@clause("dispatch.policy", promise="policy")
@each("launch", LAUNCH_PATHS)
def test_unreadable_policy_is_not_an_open_one(cold, world, launch):
    """The paths are given directly, and the file with the policy breaks."""
    cold.agent.config |= {"runtime": world.runtime()}
    cold.boot()
    world.settings.path.write_text("[talon.policy\nallow_background_jobs = false\n")
    refusal_of(cold, launch)


@clause("dispatch.policy", promise="policy")
@each(
    "policy, path",
    {
        "backend": ('allowed_backends = ["codex"]', "file-and-claim"),
        "background": ("allow_background_jobs = false", "batch"),
        "nothing-allowed": ("allowed_backends = []", "claim"),
        "misspelt-backend": ('allowed_backends = ["codx"]', "claim"),
        "false-in-quotes": ('allow_background_jobs = "false"', "claim"),
        "unreadable": ("allow_background_jobs =", "pipeline-claim"),
    },
)
def test_policy_is_the_cause_of_its_refusal(talon, world, policy, path):
    """A launch meets a policy that forbids it or cannot be read, and the policy is then removed."""
    repair = restore_settings(talon)
    world.settings.path.write_text(f"{world.settings.path.read_text()}\n[talon.policy]\n{policy}\n")
    assert_refused_until(talon, WITH_FILING[path], repair)
