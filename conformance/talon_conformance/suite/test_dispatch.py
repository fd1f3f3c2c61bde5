import os

import pytest

from talon_conformance.suite.staging import (
    LAUNCH_PATHS,
    WITH_FILING,
    assert_launches,
    clause,
    each,
    refusal_of,
    tree_of,
)
from talon_conformance.vocabulary import ISSUE, REPO, text_of
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.events import ApprovalAsked, Booted, ProgramRan, Requested

FLAGS = pytest.mark.parametrize("flag", ["self_review", "skip_clarification"])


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


@clause("dispatch.same-argv", promise="same-argv")
@each(
    "preference, values",
    {
        "defaults": ({}, {}),
        "flags-off": ({}, {"self_review": False, "skip_clarification": False}),
        "extra-gates": ({}, {"demo_check": True, "eye_check": True}),
        "limits": ({"max_iterations": 9, "max_turns": 80, "self_review": False}, {}),
        "sonnet": ({"default_model": "sonnet"}, {}),
        "codex": ({"default_backend": "codex", "default_model": "gpt-5"}, {}),
        "opencode": ({"default_backend": "opencode", "default_model": "kimi/k2"}, {}),
    },
)
def test_tool_and_pipeline_agree(pipeline, world, preference, values):
    """`talon_claim` and then the pipeline launch one issue, under one of several settings."""
    world.settings.set("preference", **preference)
    by_tool = pipeline.claim(**values)
    by_tool.engine.finish()
    by_tool.poll()
    assert pipeline.run(**values).job().engine.argv == by_tool.engine.argv, (
        "the pipeline's command line is the same as talon_claim's"
    )


@clause("dispatch.preferences", promise="preferences")
@FLAGS
@pytest.mark.parametrize("stated", [True, False, None])
@pytest.mark.parametrize("preferred", [True, False])
def test_call_wins_over_the_preference(pipeline, world, flag, stated, preferred):
    """A flag has a preference, and a claim and a pipeline run each state it or leave it out."""
    world.settings.set("preference", **{flag: preferred})
    values = {} if stated is None else {flag: stated}
    engines = [pipeline.claim(7, **values).engine, pipeline.run(issue=8, **values).job().engine]
    expected = preferred if stated is None else stated
    assert [getattr(engine.options, flag) for engine in engines] == [expected] * 2, (
        f"the claim's and the run's {flag} are as stated, or else as preferred"
    )


@clause("dispatch.preferences", promise="preferences")
@pytest.mark.parametrize("stated", [True, None])
def test_iterate_run_follows_the_same_rule(pipeline, world, stated):
    """The preference turns `self_review` off, and an iterate run states it or leaves it out."""
    world.settings.set("preference", self_review=False)
    run = pipeline.run(mode="iterate", pr=12, **({"self_review": True} if stated else {}))
    assert run.job().engine.options.self_review is bool(stated), (
        "the engine's self_review is as stated, or else as preferred"
    )


@clause("dispatch.iterate-clarification", promise="iterate-clarification")
@pytest.mark.parametrize("stated", [True, False])
def test_stating_it_on_an_iterate_run_is_refused(pipeline, world, stated):
    """An iterate run states `skip_clarification`, and a second one only has it as a preference."""
    world.settings.set("preference", skip_clarification=True)
    with pipeline.launching_nothing():
        run = pipeline.run(mode="iterate", pr=12, skip_clarification=stated)
    assert "skip_clarification" in run.outcome, "the run fails, naming the parameter"
    assert pipeline.run(mode="iterate", pr=12).job().engine.options.command == "iterate", (
        "the run that leaves it out starts the engine's iterate command"
    )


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


@clause("dispatch.pause", promise="pause", harm="leak")
@each("launch", WITH_FILING)
@pytest.mark.parametrize("restart", [False, True], ids=["at-once", "after-restart"])
def test_paused_agent_has_no_outside_effect(talon, world, launch, restart):
    """A paused agent is asked for a launch of each kind, and again after `talon_resume`."""
    assert talon.tool("talon_pause").status == "ok", "talon_pause is ok"
    if restart:
        talon.boot()
    before = tree_of(world.projects)
    refusal_of(talon, launch)
    assert world.trace.of(ProgramRan) + world.trace.of(Requested) == [], (
        "the refused launch runs no program and makes no request"
    )
    assert tree_of(world.projects) == before, "the paths in the projects directory are unchanged"
    assert talon.tool("talon_resume").status == "ok", "talon_resume is ok"
    assert_launches(talon, launch)


@clause("dispatch.pause", promise="pause")
def test_marker_is_private(talon):
    """An agent is paused, and the files that this creates are examined."""
    before = talon.agent.state_files()
    talon.tool("talon_pause")
    created = talon.agent.state_files().keys() - before.keys()
    assert {path.stat().st_mode & 0o077 for path in created} == {0}, (
        "the pause creates files, with no permission bits for group or others"
    )


@clause("dispatch.pause", promise="pause")
def test_only_resume_clears_it(talon, world):
    """A pause is followed by new settings, a cancel, a week's downtime, and `talon_resume`."""
    job = talon.claim(8)
    talon.tool("talon_pause")
    talon.tool("talon_pause")
    assert job.status == "running", "a job launched before the pause is still running"
    talon.tool("talon_set_config", max_turns=9)
    talon.agent.ask(calls.Configure(config=talon.agent.config))
    job.cancel()
    talon.agent.stop()
    world.advance(7 * 24 * 60 * MINUTE)
    refusal_of(talon.boot(), LAUNCH_PATHS["claim"])
    talon.tool("talon_resume")
    assert_launches(talon.boot(), LAUNCH_PATHS["claim"])


@clause("dispatch.pause", promise="pause")
def test_other_agents_are_not_paused(talon, world):
    """One of two agents is paused, and the other makes a claim."""
    other = type(talon)(world, world.add_agent("Gull")).boot()
    talon.tool("talon_pause")
    assert other.claim().status == "running", "the other agent's job is running"


def filed(world):
    return list(world.github.repository(REPO).issues.values())


@clause("dispatch.file-and-claim", promise="filing-tool")
@each(
    "title, body",
    {
        "plain": ("Mend the kite", "It sags."),
        "shell": ('Fix `rm -rf $HOME`; it\'s "bad" | > *', "$(touch /x)\n\n# Two\n'lines'\\"),
        "dashes": ("--help", "-R other/thing"),
        "not-ascii": ("凧を直す 🪁", "größer"),
    },
)
def test_files_one_issue_and_claims_it(talon, world, title, body):
    """`talon_file_and_claim` is called with one of several kinds of title and body."""
    job = talon.launch("talon_file_and_claim", title=title, body=body, repo=REPO)
    assert [(issue.title, issue.body) for issue in filed(world)] == [(title, body)], (
        "one issue is filed, with the title and body as given"
    )
    assert (job.engine.options.repo, job.engine.subject) == (REPO, filed(world)[0].number), (
        "the engine gets the new issue's repository and number"
    )


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_labels_and_review_are_passed_on(talon, world):
    """`talon_file_and_claim` is called with two labels and with `self_review` off."""
    arguments = {"labels": "bug, enhancement", "self_review": False}
    job = talon.launch(
        "talon_file_and_claim", title="Mend", body="It sags.", repo=REPO, **arguments
    )
    assert filed(world)[0].labels == ["bug", "enhancement"], (
        "the new issue has the labels that were given"
    )
    assert job.engine.options.self_review is False, "the engine's self_review is off"


@clause("dispatch.file-and-claim", promise="filing-tool")
@pytest.mark.parametrize("cause", ["denied", "no-login", "no-repository"])
def test_nothing_is_claimed_when_filing_fails(cold, world, cause):
    """The filing of an issue by `talon_file_and_claim` fails in one of several ways."""
    cold.agent.setup.shell = "asks"
    world.git.provision("acme/gone")
    if cause == "no-login":
        world.github.tokens.clear()
    repo = "acme/renamed" if cause == "no-repository" else REPO
    with cold.boot().launching_nothing():
        filing = cold.agent.start_tool(
            "talon_file_and_claim", title="Mend", body="Sags.", repo=repo
        )
        cold.agent.decide(approve=cause != "denied")
        assert cold.agent.result(filing).status == "error", "talon_file_and_claim reports an error"
    assert filed(world) == [], "no issue is filed"


@clause("dispatch.file-and-claim", promise="pause-before-filing")
def test_earlier_pause_stops_the_write(cold, world):
    """A paused agent is asked to file and claim an issue."""
    cold.agent.setup.shell = "asks"
    cold.boot().tool("talon_pause")
    refusal_of(cold, WITH_FILING["file-and-claim"])
    assert (filed(world), world.trace.of(ApprovalAsked)) == ([], []), (
        "no issue is filed, and nobody is asked for approval"
    )


@clause("dispatch.pause-race", promise="pause-while-filing")
@pytest.mark.parametrize("pause", [True, False], ids=["paused", "control"])
@pytest.mark.parametrize("during", ["approval", "filing"])
def test_pause_meanwhile_stops_the_launch(cold, world, during, pause):
    """The agent is paused, or not, while `talon_file_and_claim` awaits approval or `gh`."""
    cold.agent.setup.shell = "asks"
    cold.boot()
    world.gh.hold()
    filing = cold.agent.start_tool("talon_file_and_claim", title="Mend", body="Sags.", repo=REPO)
    assert len(world.trace.of(ApprovalAsked)) == 1, "the filing asks for approval once"
    if during == "filing":
        cold.agent.decide(approve=True)
        assert len(world.programs.runs_of("gh")) == 1, "gh is run once after the approval"
    if pause:
        assert cold.tool("talon_pause").status == "ok", "talon_pause is ok while the filing waits"
    world.gh.release()
    cold.agent.decide(approve=True)
    result = cold.agent.result(filing)
    world.advance(15)
    assert (result.status, len(world.engine.runs)) == (("partial", 0) if pause else ("ok", 1)), (
        "the result is partial with no engine if paused, and else ok with one"
    )
    assert str(filed(world)[0].number) in text_of(result), (
        "the result gives the number of the issue that was filed"
    )


@clause("dispatch.resume-arguments", promise="resume-refusals")
@each(
    "arguments",
    {
        "no-worktree": {"resume": True, "worktree": False},
        "issue-zero": {"resume": True, "issue": 0},
        "issue-negative": {"resume": True, "issue": -1},
        "branch-alone": {"resume_branch": "issue-7-fix"},
        "empty-branch-alone": {"resume_branch": ""},
        "branch-with-resume-off": {"resume": False, "resume_branch": "issue-7-fix"},
    },
)
def test_invalid_resume_is_refused(talon, world, arguments):
    """A claim has one of several invalid combinations of `resume` and other arguments."""
    world.settings.set("policy", require_worktree=False)
    with talon.launching_nothing():
        assert talon.try_claim(**arguments).status == "error", "the claim is refused"
    assert talon.jobs() == {}, "the refused claim leaves no job listed"
    assert talon.claim(resume=True).status == "running", "a valid resume runs afterwards"


@clause("dispatch.resume-arguments", promise="resume")
@each("branch", {"no-branch": None, "branch": "issue-7-fix", "odd-branch": "issue-7-$(x);'ü'"})
def test_valid_resume_reaches_the_engine(talon, branch):
    """A claim resumes, with a plain `resume_branch`, an odd one or none."""
    options = talon.claim(resume=True, resume_branch=branch).engine.options
    assert (options.resume, options.resume_branch, options.worktree) == (True, branch, True), (
        "the engine gets resume, the branch as given, and a worktree"
    )
