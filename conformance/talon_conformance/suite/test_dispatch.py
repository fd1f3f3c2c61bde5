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
    job = talon.claim(**arguments)
    world.advance(3 * MINUTE)
    assert [(run.options.command, run.options.repo, run.subject) for run in world.engine.runs] == [
        ("claim", REPO, ISSUE)
    ]
    assert job.engine.pgid not in (world.trace.of(Booted)[0].pid, os.getpgrp())
    assert job.engine.alive


@clause("dispatch.process-group", promise="claim-is-a-group")
def test_each_claim_has_its_own_id_and_group(talon):
    jobs = [talon.claim(issue) for issue in (7, 8, 9)]
    assert len({job.id for job in jobs}) == 3
    assert len({job.engine.pgid for job in jobs}) == 3


@clause("dispatch.process-group", promise="contributions")
def test_job_can_be_waited_on(talon):
    job = talon.claim()
    assert job.id in talon.agent.ask(calls.ActiveHandles())
    assert job.poll() == "pending"
    job.engine.finish()
    assert job.poll() == "done"


@clause("dispatch.process-group", promise="claim-tool")
@each("name", {"space": "my projects", "shell": "a'b\"$(touch x);`y`", "not-ascii": "проекты"})
def test_odd_paths_reach_the_engine_as_they_are(cold, world, name):
    parent, engine = world.root / name, world.engine.install(world.root / f"{name} bin")
    world.settings.set("runtime", project_parent=parent, engine_executable=engine)
    workspace = world.git.provision(REPO, parent)
    job = cold.boot().claim()
    assert (job.engine.executable, job.engine.options.repo_dir) == (engine, str(workspace.path))
    job.engine.finish()
    assert job.status == "complete"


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
    world.settings.set("preference", **preference)
    by_tool = pipeline.claim(**values)
    by_tool.engine.finish()
    by_tool.poll()
    assert pipeline.run(**values).job().engine.argv == by_tool.engine.argv


@clause("dispatch.preferences", promise="preferences")
@FLAGS
@pytest.mark.parametrize("stated", [True, False, None])
@pytest.mark.parametrize("preferred", [True, False])
def test_call_wins_over_the_preference(pipeline, world, flag, stated, preferred):
    world.settings.set("preference", **{flag: preferred})
    values = {} if stated is None else {flag: stated}
    engines = [pipeline.claim(7, **values).engine, pipeline.run(issue=8, **values).job().engine]
    expected = preferred if stated is None else stated
    assert [getattr(engine.options, flag) for engine in engines] == [expected] * 2


@clause("dispatch.preferences", promise="preferences")
@pytest.mark.parametrize("stated", [True, None])
def test_iterate_run_follows_the_same_rule(pipeline, world, stated):
    world.settings.set("preference", self_review=False)
    run = pipeline.run(mode="iterate", pr=12, **({"self_review": True} if stated else {}))
    assert run.job().engine.options.self_review is bool(stated)


@clause("dispatch.iterate-clarification", promise="iterate-clarification")
@pytest.mark.parametrize("stated", [True, False])
def test_stating_it_on_an_iterate_run_is_refused(pipeline, world, stated):
    world.settings.set("preference", skip_clarification=True)
    with pipeline.launching_nothing():
        run = pipeline.run(mode="iterate", pr=12, skip_clarification=stated)
    assert "skip_clarification" in run.outcome
    assert pipeline.run(mode="iterate", pr=12).job().engine.options.command == "iterate"


@clause("dispatch.batch", promise="batch-tool")
def test_batch_is_one_job_in_the_workspace(talon, world):
    job = talon.batch()
    options = job.engine.options
    assert (options.command, options.prd) == ("batch", talon.prd())
    assert options.repo_dir == str(world.git.workspace_path(REPO))
    assert list(talon.jobs()) == [job.id]


@clause("dispatch.batch", promise="batch-tool")
@each(
    "policy",
    {"backend": {"allowed_backends": ["codex"]}, "background": {"allow_background_jobs": False}},
)
@pytest.mark.parametrize("path", ["claim", "batch"])
def test_policy_binds_batch_as_it_binds_claim(talon, world, path, policy):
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
    with talon.launching_nothing():
        assert (
            talon.tool("talon_batch", **{"repo": REPO, "prd": talon.prd(), **arguments}).status
            == "error"
        )
    assert talon.batch().status == "running"


@clause("dispatch.pause", promise="pause")
@each("launch", WITH_FILING)
@pytest.mark.parametrize("restart", [False, True], ids=["at-once", "after-restart"])
def test_paused_agent_has_no_outside_effect(talon, world, launch, restart):
    assert talon.tool("talon_pause").status == "ok"
    if restart:
        talon.boot()
    before = tree_of(world.projects)
    refusal_of(talon, launch)
    assert world.trace.of(ProgramRan) + world.trace.of(Requested) == []
    assert tree_of(world.projects) == before
    assert talon.tool("talon_resume").status == "ok"
    assert_launches(talon, launch)


@clause("dispatch.pause", promise="pause")
def test_marker_is_private(talon):
    before = talon.agent.state_files()
    talon.tool("talon_pause")
    created = talon.agent.state_files().keys() - before.keys()
    assert {path.stat().st_mode & 0o077 for path in created} == {0}


@clause("dispatch.pause", promise="pause")
def test_only_resume_clears_it(talon, world):
    job = talon.claim(8)
    talon.tool("talon_pause")
    talon.tool("talon_pause")
    assert job.status == "running"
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
    other = type(talon)(world, world.add_agent("Gull")).boot()
    talon.tool("talon_pause")
    assert other.claim().status == "running"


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
    job = talon.launch("talon_file_and_claim", title=title, body=body, repo=REPO)
    assert [(issue.title, issue.body) for issue in filed(world)] == [(title, body)]
    assert (job.engine.options.repo, job.engine.subject) == (REPO, filed(world)[0].number)


@clause("dispatch.file-and-claim", promise="filing-tool")
def test_labels_and_review_are_passed_on(talon, world):
    arguments = {"labels": "bug, enhancement", "self_review": False}
    job = talon.launch(
        "talon_file_and_claim", title="Mend", body="It sags.", repo=REPO, **arguments
    )
    assert filed(world)[0].labels == ["bug", "enhancement"]
    assert job.engine.options.self_review is False


@clause("dispatch.file-and-claim", promise="filing-tool")
@pytest.mark.parametrize("cause", ["denied", "no-login", "no-repository"])
def test_nothing_is_claimed_when_filing_fails(cold, world, cause):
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
        assert cold.agent.result(filing).status == "error"
    assert filed(world) == []


@clause("dispatch.file-and-claim", promise="pause-before-filing")
def test_earlier_pause_stops_the_write(cold, world):
    cold.agent.setup.shell = "asks"
    cold.boot().tool("talon_pause")
    refusal_of(cold, WITH_FILING["file-and-claim"])
    assert (filed(world), world.trace.of(ApprovalAsked)) == ([], [])


@clause("dispatch.pause-race", promise="pause-while-filing")
@pytest.mark.parametrize("pause", [True, False], ids=["paused", "control"])
@pytest.mark.parametrize("during", ["approval", "filing"])
def test_pause_meanwhile_stops_the_launch(cold, world, during, pause):
    cold.agent.setup.shell = "asks"
    cold.boot()
    world.gh.hold()
    filing = cold.agent.start_tool("talon_file_and_claim", title="Mend", body="Sags.", repo=REPO)
    assert len(world.trace.of(ApprovalAsked)) == 1
    if during == "filing":
        cold.agent.decide(approve=True)
        assert len(world.programs.runs_of("gh")) == 1
    if pause:
        assert cold.tool("talon_pause").status == "ok"
    world.gh.release()
    cold.agent.decide(approve=True)
    result = cold.agent.result(filing)
    world.advance(15)
    assert (result.status, len(world.engine.runs)) == (("partial", 0) if pause else ("ok", 1))
    assert str(filed(world)[0].number) in text_of(result)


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
    world.settings.set("policy", require_worktree=False)
    with talon.launching_nothing():
        assert talon.try_claim(**arguments).status == "error"
    assert talon.jobs() == {}
    assert talon.claim(resume=True).status == "running"


@clause("dispatch.resume-arguments", promise="resume")
@each("branch", {"no-branch": None, "branch": "issue-7-fix", "odd-branch": "issue-7-$(x);'ü'"})
def test_valid_resume_reaches_the_engine(talon, branch):
    options = talon.claim(resume=True, resume_branch=branch).engine.options
    assert (options.resume, options.resume_branch, options.worktree) == (True, branch, True)
