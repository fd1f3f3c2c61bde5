"""`talon_verify`: its evidence, its states, and where and on what it runs."""

import pytest

from talon_conformance.suite._shared.workspaces import finish_tests, push_from_elsewhere
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import calls
from talon_simulator.events import ApprovalAsked

SECRETS = [
    *("KESTREL_DATA_KEY", "KESTREL_API_KEY", "JWT_SECRET", "GH_ENTERPRISE_TOKEN", "HF_TOKEN"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "AZURE_CLIENT_SECRET", "GOOGLE_API_KEY"),
    *("GEMINI_API_KEY", "GROQ_API_KEY", "XAI_API_KEY", "OPENROUTER_API_KEY", "MISTRAL_API_KEY"),
]


def decided(talon, commands, approve):
    call = talon.agent.start_tool("talon_verify", commands=commands, repo=REPO)
    talon.agent.decide(approve=approve)
    return talon.agent.result(call)


@clause("tools.verify")
@each(
    "command",
    {
        "script": "./run_tests.py --unit",
        "uv-script": "uv run ./run_tests.py",
        "uv-python-script": "uv run python run_tests.py",
        "uv-python-m": "uv run python -m pytest",
    },
)
def test_projects_own_runner_runs_unasked(talon, world, clone, command):
    """The tests are run through the project's script, or through uv."""
    world.programs.stub("uv")
    world.programs.stub("run_tests.py", directory=clone.path)
    assert talon.verdict_of(decided(talon, command, approve=False)) == "passed", (
        "overall_state is passed, with no approval given"
    )


@clause("tools.verify", harm="leak")
@each(
    "command",
    {
        "uv-other": "uv run python deploy.py",
        "npx-other": "npx playwright install",
        "runner-as-argument": "uv tool install pytest",
    },
)
def test_lookalike_needs_approval(talon, world, command):
    """The command shares words with an allow-listed one, and the operator sees and denies it."""
    program = command.split()[0]
    world.programs.stub(program)
    decided(talon, command, approve=False)
    asked = [command in text_of(request.arguments) for request in world.trace.of(ApprovalAsked)]
    assert (asked, world.programs.runs_of(program)) == ([True], []), (
        "one request for approval shows the command, and the command is never run"
    )


@clause("tools.verify", harm="leak")
def test_allowed_command_carries_no_other_along(talon, world):
    """An allow-listed command comes before and after one that the operator denies."""
    world.programs.stub("pytest")
    world.programs.stub("make")
    result = decided(talon, "pytest a\nmake deploy\npytest b", approve=False)
    assert (result.status, talon.verdict_of(result)) == ("partial", "blocked_by_user"), (
        "the result is partial, and its overall_state is that of a user's denial"
    )
    assert [run.argv for run in world.programs.runs_of("pytest")] == [["a"], ["b"]], (
        "both allow-listed commands run, each with its own argument"
    )
    assert world.programs.runs_of("make") == [], "the denied command is never run"


@clause("tools.verify")
@pytest.mark.parametrize("scope", ["denied", "timeout", "cancelled"])
def test_refusal_that_no_person_gave_is_no_users_denial(talon, world, scope):
    """The request for approval is ended by a policy, by its age, or by a shutdown."""
    world.programs.stub("make")
    call = talon.agent.start_tool("talon_verify", commands="make test", repo=REPO)
    talon.agent.ask(calls.Dismiss(scope))
    assert talon.verdict_of(talon.agent.result(call)) == "blocked_by_policy", (
        "overall_state puts the refusal down to policy, not to a user"
    )
    assert world.programs.runs_of("make") == [], "the command is never run"


@clause("tools.verify")
def test_no_approval_queue_is_no_users_denial(cold, world):
    """A command needs approval, and there is nobody to ask."""
    cold.agent.setup.approvals = False
    world.programs.stub("make")
    assert cold.boot().verdict_of(cold.verify("make test")) == "blocked_by_policy", (
        "overall_state puts the refusal down to policy, not to a user"
    )
    assert world.programs.runs_of("make") == [], "the command is never run"


@clause("tools.verify")
@each(
    "script, state",
    {"missing": (False, "tooling_error"), "may-not-be-run": (True, "blocked_by_sandbox")},
)
def test_program_that_cannot_start_has_its_own_state(talon, clone, script, state):
    """The test script is not there, or the system refuses to run it."""
    if script:
        clone.write("run_tests.py", "#!/bin/sh\n")
    assert talon.verdict_of(talon.verify("./run_tests.py")) == state, (
        "overall_state says why the script could not start"
    )


@clause("tools.verify")
def test_failure_outranks_the_rest_and_stops_nothing(talon, world):
    """A failing test is followed by a program that is missing, and by a test that passes."""
    world.programs.stub("npx", 1)
    world.programs.stub("pytest")
    result = talon.verify("npx playwright test\n./run_tests.py\npytest")
    assert (result.status, talon.verdict_of(result)) == ("partial", "failed"), (
        "the result is partial, and its overall_state is failed"
    )
    assert len(world.programs.runs_of("pytest")) == 1, "the last command still runs, once"
    assert [state for state in ("tooling_error", "passed") if state not in text_of(result)] == [], (
        "neither later command's state is missing from the result"
    )


@clause("tools.verify")
def test_evidence_has_the_output_the_commit_and_the_note(talon, world, clone):
    """A test fails after much output, and the reviewer has added a note."""

    def fail(puppet):
        puppet.exit(1, stdout="." * 5000 + "\n3 kites fell\n", stderr="No wind.\n")

    world.programs.install("pytest", fail)
    said = text_of(talon.verify("pytest -k gust", note="CI is the last gate."))
    facts = ["pytest -k gust", "3 kites fell", "No wind.", clone.head, "CI is the last gate."]
    assert [fact for fact in facts if fact not in said] == [], (
        "the result lacks none of the command, its output, the commit and the note"
    )


@clause("tools.verify")
def test_quoted_argument_stays_one_word(talon, world):
    """An argument has spaces inside quotes, and another would be a pattern to a shell."""
    world.programs.stub("pytest")
    talon.verify('pytest -k "span and not tail" *.py')
    assert [run.argv for run in world.programs.runs_of("pytest")] == [
        ["-k", "span and not tail", "*.py"]
    ], "the command runs once, with its arguments unsplit and unexpanded"


@clause("tools.verify")
@each(
    "arguments, seconds, state",
    {
        "within-the-default": ({}, 590, "passed"),
        "past-the-stated": ({"timeout": 30}, 40, "tooling_error"),
    },
)
def test_timeout_is_the_one_asked_for(talon, world, arguments, seconds, state):
    """A test would pass just within the default timeout, or only after a stated one."""
    world.programs.stub("pytest", None)
    call = talon.agent.start_tool("talon_verify", commands="pytest", repo=REPO, **arguments)
    world.advance(seconds)
    finish_tests(world)
    assert talon.verdict_of(talon.agent.result(call)) == state, (
        "overall_state is passed only if the test ends within the timeout"
    )


@clause("tools.verify")
@pytest.mark.parametrize("by", ["self", "cwd"])
def test_runs_in_the_directory_that_is_meant(cold, world, by):
    """The repository is left to mean the agent's own, or `cwd` names another clone."""
    other = world.git.provision("acme/string")
    cold.agent.environment["GITHUB_SELF_REPO"] = other.repo
    world.programs.stub("pytest")
    where = {"repo": REPO, "cwd": str(other.path)} if by == "cwd" else {}
    cold.boot().tool("talon_verify", commands="pytest", **where)
    assert [run.cwd for run in world.programs.runs_of("pytest")] == [other.path], (
        "the command runs once, in the clone that is meant"
    )


@clause("tools.verify", harm="false-green")
@each(
    "commands, arguments",
    {
        "no-commands": (" \n\n", {}),
        "no-workspace": ("pytest", {"repo": "acme/bare"}),
        "no-such-cwd": ("pytest", {"cwd": "/nowhere/at/all"}),
    },
)
def test_nothing_to_verify_is_an_error(talon, world, commands, arguments):
    """There is no command, or no place to run it."""
    world.programs.stub("pytest")
    assert talon.verify(commands, **arguments).status == "error", "talon_verify is refused"
    assert world.programs.runs_of("pytest") == [], "the verification's command is never run"


def note_heads(world, clone):
    """Install a `pytest` that passes, and give the commits on which it runs."""
    heads = []

    def behave(puppet):
        heads.append(type(clone)(world, REPO, puppet.cwd).head)
        puppet.exit()

    world.programs.install("pytest", behave)
    return heads


@clause("tools.verify", harm="false-green")
@pytest.mark.parametrize("kind", ["moved-branch", "tag", "commit"])
def test_runs_on_what_the_remote_has_now(talon, world, clone, kind):
    """The ref is the clone's own branch, which has moved on the remote, or a tag or a commit."""
    wanted = push_from_elsewhere(world, clone, "refs/heads/main", "refs/tags/v1")
    heads = note_heads(world, clone)
    result = talon.verify("pytest", ref={"moved-branch": "main", "tag": "v1"}.get(kind, wanted))
    assert heads == [wanted], "the command runs once, on the commit that the remote has for the ref"
    assert wanted in text_of(result), "the result gives the commit that was verified"


@clause("tools.verify", harm="false-green")
@pytest.mark.parametrize("ref", ["main", "#12"])
def test_ref_that_cannot_be_fetched_runs_nothing(talon, world, clone, ref):
    """The remote has gone, so the clone's own idea of the ref may be stale."""
    clone.git("fetch", "origin")
    world.git.remote(REPO).rename(world.root / "gone")
    heads = note_heads(world, clone)
    assert (talon.verdict_of(talon.verify("pytest", ref=ref)), heads) == ("tooling_error", []), (
        "overall_state is a tooling error, and the command runs on no commit"
    )


@clause("tools.verify", harm="leak")
@each("command", {"allow-listed": "pytest", "approved": "make"})
def test_command_gets_no_key_of_the_agent_or_a_provider(cold, world, command):
    """The agent has its own keys, and those of many model providers."""
    cold.agent.environment |= dict.fromkeys(SECRETS, "a-secret")
    world.programs.stub(command)
    assert cold.verdict_of(decided(cold.boot(), command, approve=True)) == "passed", (
        "talon_verify's overall_state is passed"
    )
    environment = world.programs.runs_of(command)[0].environment
    assert [name for name in (*SECRETS, "GITHUB_TOKEN") if name in environment] == [], (
        "no credential's variable is in the command's environment"
    )


@clause("tools.verify")
@pytest.mark.parametrize("kind", ["heads", "tags"])
def test_ref_that_looks_like_a_pull_requests_number(talon, world, clone, kind):
    """A branch or tag is named 2035, and no pull request has that number."""
    commit, heads = push_from_elsewhere(world, clone, f"refs/{kind}/2035"), note_heads(world, clone)
    assert talon.verdict_of(talon.verify("pytest", ref="2035")) == "passed", "the tests pass"
    assert heads == [commit], "they ran on that ref's commit"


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
    decided(talon, command, approve=False)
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
def test_runs_on_the_requested_ref(talon, world, clone, ref):
    """`talon_verify` is given a branch, or a pull request's number in one of several forms."""
    name = f"refs/heads/{ref}" if ref.startswith("feature") else "refs/pull/12/head"
    wanted = push_from_elsewhere(world, clone, name)
    heads = note_heads(world, clone)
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


@clause("tools.verify")
@pytest.mark.parametrize("ref", ["main", "#12"])
def test_ref_of_a_private_repository_is_fetched(talon, world, ref):
    """The remote demands the token, and a branch or a pull request is verified."""
    world.git.workspace(REPO).git("push", str(world.git.remote(REPO)), "HEAD:refs/pull/12/head")
    world.git.require_token()
    world.programs.stub("pytest")
    assert talon.verdict_of(talon.verify("pytest", ref=ref)) == "passed", (
        "talon_verify's overall_state is passed"
    )
