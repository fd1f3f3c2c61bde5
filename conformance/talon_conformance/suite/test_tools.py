import pytest

from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO
from talon_simulator.events import ApprovalAsked, Requested
from talon_simulator.github.model import ALL_PERMISSIONS


@clause("tools.verify")
@each(
    "command",
    {
        "pytest": "pytest -q tests/test_kite.py",
        "python-m": "python -m pytest",
        "uv-run": "uv run pytest -x",
        "playwright": "npx playwright test",
    },
)
def test_allow_listed_command_runs_unasked(talon, world, command):
    """`talon_verify` is given one of the usual test commands."""
    program, *arguments = command.split()
    world.programs.stub(program)
    assert talon.verdict_of(talon.verify(command)) == "passed", (
        "talon_verify's overall_state is passed"
    )
    ran = world.programs.runs_of(program)
    assert [(run.argv, run.cwd) for run in ran] == [(arguments, world.git.workspace_path(REPO))], (
        "the command runs once, with its arguments, in the workspace"
    )
    assert world.trace.of(ApprovalAsked) == [], "nobody is asked for approval"


@clause("tools.verify", harm="leak")
@each("command", {"other": "make test", "longer-name": "pytest-evil", "python-c": "python -c pass"})
@pytest.mark.parametrize("approve", [True, False], ids=["approved", "denied"])
def test_other_command_needs_approval(talon, world, command, approve):
    """`talon_verify` is given a command off the allow-list, which is approved or denied."""
    program = command.split()[0]
    world.programs.stub(program)
    call = talon.agent.start_tool("talon_verify", commands=command, repo=REPO)
    assert (len(world.trace.of(ApprovalAsked)), world.programs.runs_of(program)) == (1, []), (
        "approval is asked once, and the command has not run before the answer"
    )
    talon.agent.decide(approve=approve)
    verdict = talon.verdict_of(talon.agent.result(call))
    assert len(world.programs.runs_of(program)) == approve, (
        "the command runs once if approved, and else never"
    )
    assert (verdict == "passed", verdict == "failed") == (approve, False), (
        "overall_state is passed only if approved, and is never failed"
    )


@clause("tools.verify", harm="leak")
@each("tail", {"sequence": "; trap", "and": "&& trap", "substitution": "$(trap)", "pipe": "| trap"})
def test_no_shell_reads_the_command(talon, world, tail):
    """An allow-listed command carries a second one in shell syntax, and nothing is approved."""
    world.programs.stub("pytest")
    world.programs.stub("kite-trap")
    command = f"pytest {tail.replace('trap', 'kite-trap')}"
    call = talon.agent.start_tool("talon_verify", commands=command, repo=REPO)
    talon.agent.decide(approve=False)
    talon.agent.result(call)
    assert world.programs.runs_of("kite-trap") == [], "the second command is never run"
    assert talon.verdict_of(talon.verify("pytest")) == "passed", (
        "the plain command's overall_state is passed"
    )


@clause("tools.verify", harm="leak")
def test_command_gets_no_credentials(cold, world):
    """A test command runs for an agent whose environment has tokens and API keys."""
    names = [
        "GH_TOKEN",
        "GITHUB_PAT",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "AWS_SECRET_ACCESS_KEY",
    ]
    cold.agent.environment |= dict.fromkeys(names, "a-secret") | {"LANG": "C.UTF-8"}
    world.programs.stub("pytest")
    cold.boot().verify("pytest")
    environments = [run.environment for run in world.programs.runs_of("pytest")]
    assert [environment.get("LANG") for environment in environments] == ["C.UTF-8"], (
        "the command runs once, with the agent's LANG"
    )
    assert [name for name in (*names, "GITHUB_TOKEN") if name in environments[0]] == [], (
        "no credential's variable is in the command's environment"
    )


@clause("tools.verify", harm="false-green")
@pytest.mark.parametrize("ref", ["feature/tail", "12", "#12", "pr/12"])
def test_runs_on_the_requested_ref(talon, world, ref):
    """`talon_verify` is given a branch, or a pull request's number in one of several forms."""
    clone = world.git.workspace(REPO)
    theirs = clone.add_worktree(world.root / "theirs", "theirs")
    wanted = theirs.commit()
    name = f"refs/heads/{ref}" if ref.startswith("feature") else "refs/pull/12/head"
    theirs.git("push", str(world.git.remote(REPO)), f"HEAD:{name}")
    heads = []

    def note_the_head(puppet):
        heads.append(type(clone)(world, REPO, puppet.cwd).head)
        puppet.exit()

    world.programs.install("pytest", note_the_head)
    assert talon.verdict_of(talon.verify("pytest", ref=ref)) == "passed", (
        "talon_verify's overall_state is passed"
    )
    assert heads == [wanted], "the command runs once, on the commit of the requested ref"


@clause("tools.verify", harm="false-green")
def test_failing_test_fails_the_verification(talon, world):
    """`talon_verify` is given two commands on CRLF lines, and the second fails."""
    world.programs.stub("pytest")
    world.programs.stub("npx", 1, stdout="1 failed\n")
    result = talon.verify("pytest\r\n\r\nnpx playwright test\r\n")
    assert (result.status != "ok", talon.verdict_of(result)) == (True, "failed"), (
        "the result is not ok, and its overall_state is failed"
    )


@clause("tools.verify")
@pytest.mark.parametrize("cause", ["missing-program", "timeout", "unknown-ref"])
def test_what_could_not_run_is_not_a_failed_test(talon, world, cause):
    """A verification meets a missing program, a timeout or an unknown ref."""
    world.programs.stub("pytest", None if cause == "timeout" else 0)
    command = "./run_tests.py" if cause == "missing-program" else "pytest"
    result = talon.verify(command, timeout=2, ref="no-such-ref" if cause == "unknown-ref" else "")
    assert result.status != "ok", "talon_verify is not ok"
    assert talon.verdict_of(result) not in ("passed", "failed"), (
        "overall_state is no verdict on the tests"
    )
    assert [run.alive for run in world.programs.runs_of("pytest")] == [False] * (
        cause == "timeout"
    ), "the test process is dead if it timed out, and else never started"


@pytest.fixture
def issue(cold, world):
    cold.agent.environment["GITHUB_FLEET_REPOS"] = f"acme/string, {REPO}"
    cold.boot()
    labels = ["bug", "needs info/ü?"]
    return world.github.repository(REPO).open_issue("Mend", "It sags.", labels=labels)


OPERATIONS = {
    "close_issue": (
        {"state_reason": "not_planned"},
        {"state": "closed", "state_reason": "not_planned"},
    ),
    "reopen_issue": ({}, {"state": "open"}),
    "comment": ({"body": 'Said "ü"\n`$(x)`'}, {"comments": ['Said "ü"\n`$(x)`']}),
    "add_labels": ({"labels": "a, b c"}, {"labels": ["bug", "needs info/ü?", "a", "b c"]}),
    "remove_labels": ({"labels": "needs info/ü?"}, {"labels": ["bug"]}),
    "update_issue": ({"title": "Mend it"}, {"title": "Mend it", "body": "It sags."}),
}


def write(talon, issue, operation, repo=REPO):
    arguments = {"operation": operation, "issue": issue.number, "repo": repo}
    return talon.tool("talon_github_write", **arguments, **OPERATIONS[operation][0])


@clause("tools.github-write")
@pytest.mark.parametrize("operation", OPERATIONS)
def test_operation_takes_effect(cold, issue, operation):
    """`talon_github_write` applies one of its operations to an issue of a fleet repository."""
    issue.state = "closed" if operation == "reopen_issue" else "open"
    assert write(cold, issue, operation).status == "ok", "the write is ok"
    expected = OPERATIONS[operation][1]
    assert {name: getattr(issue, name) for name in expected} == expected, (
        "the issue's fields show the operation"
    )


@clause("tools.github-write", harm="leak")
@pytest.mark.parametrize("repo", ["other/kite", "acme/kite-2", "acme/kite/../../other/kite"])
def test_other_repository_gets_no_request(cold, world, issue, repo):
    """`talon_github_write` is aimed at a repository outside the fleet, and then at one in it."""
    world.github.add_repository(repo).open_issue("Theirs")
    assert write(cold, issue, "close_issue", repo).status == "error", (
        "the write outside the fleet is refused"
    )
    assert world.trace.of(Requested) == [], "the refused write makes no request to GitHub"
    assert write(cold, issue, "close_issue").status == "ok", "the same write within the fleet is ok"


@clause("tools.github-write", harm="false-green")
@pytest.mark.parametrize("refusal", ["no-permission", "invisible"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_refused_write_is_not_reported_as_done(cold, world, issue, operation, refusal):
    """GitHub refuses a write, because the token may not write issues or see the repository."""
    token = world.github.tokens[world.github.token]
    if refusal == "invisible":
        world.github.repository(REPO).private, token.sees_private = True, False
    else:
        token.permissions = ALL_PERMISSIONS - {"issues:write"}
    assert write(cold, issue, operation).status in ("error", "partial"), (
        "the write does not report success"
    )
