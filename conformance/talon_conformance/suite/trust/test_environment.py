"""Which of the agent's variables reach git, a test command and the engine."""

import pytest

from talon_conformance.suite._shared.credentials import KEY
from talon_conformance.suite._shared.workspaces import NEW, set_up_workspace
from talon_conformance.suite.staging import LAUNCH_PATHS, assert_launches, clause, each, working_job
from talon_conformance.suite.trust.helpers import HELD, TAIL
from talon_conformance.vocabulary import REPO

UNLISTED = ["DATABASE_URL", "NPM_TOKEN", "STRIPE_SK", "PGPASSWORD", "GIT_PASSWORD", "KITE_NOTE"]


@clause("trust.git-secrets")
def test_clone_keeps_no_token(talon, world):
    """A private repository is cloned, and the clone is searched for the token."""
    world.git.publish(NEW)
    world.git.require_token()
    assert set_up_workspace(talon, NEW).status == "ok", "talon_setup_workspace is ok"
    files = [path for path in world.git.workspace_path(NEW).rglob("*") if path.is_file()]
    assert [
        path.name for path in files if world.github.token.encode() in path.read_bytes()
    ] == [], "no file of the clone holds the token"


@clause("trust.git-secrets")
def test_push_gets_no_other_secret(cold, world):
    """The agent has its own keys, and a program that git starts for a push looks for them."""
    names = (KEY, "OPENAI_API_KEY", "KESTREL_DATA_KEY")
    cold.agent.environment |= dict.fromkeys(names, "a-secret")
    pushes = world.git.hold_pushes(REPO)
    job, _ = working_job(cold.boot())
    job.engine.exit(1)
    world.advance_until(pushes, "the push of the failed job's branch", within=180)
    assert [name for name in names if name in pushes()[0].environment] == [], (
        "none of the agent's keys is in the environment of the push"
    )


@clause("trust.listed-variables")
@pytest.mark.parametrize("name", UNLISTED)
def test_verification_gets_no_variable_of_unknown_meaning(cold, world, name):
    """The agent has a variable that no list of known secrets would name."""
    cold.agent.environment[name] = HELD
    world.programs.stub("pytest")
    cold.boot().verify("pytest")
    environments = [run.environment for run in world.programs.runs_of("pytest")]
    assert [(name in it, "PATH" in it, "HOME" in it) for it in environments] == [
        (False, True, True)
    ], "the command runs once, with PATH and HOME and without that variable"


@clause("trust.listed-variables")
def test_git_gets_no_variable_of_unknown_meaning(cold, world):
    """The agent has such variables, and a failed job's branch is pushed."""
    cold.agent.environment |= dict.fromkeys(UNLISTED, HELD)
    pushes = world.git.hold_pushes(REPO)
    job = cold.boot().claim()
    job.engine.begin_work().commit()
    job.engine.exit(1)
    world.advance_until(pushes, "the push of the failed job's branch", within=180)
    assert [name for name in UNLISTED if name in pushes()[0].environment] == [], (
        "none of those variables reaches git's children"
    )


@clause("trust.host-keys")
@each("launch", LAUNCH_PATHS)
def test_engine_gets_no_key_of_the_host(cold, world, launch):
    """The agent has the keys of a Sovereign, a copy of one, and a token for the project's build."""
    names = ["API_KEY", "DATA_KEY", "A2A_TRANSPORT_KEY", "SESSION_SECRET", "USER_PASSWORDS"]
    names = [*(f"KESTREL_{name}" for name in names), "JWT_SECRET_KEY"]
    keys = {name: f"{TAIL}{number}" for number, name in enumerate(names)}
    keys |= {"KESTREL_DATABASE_URL": f"postgres://kite:{TAIL}@db", "AUTH_HEADER": f"Bearer {TAIL}0"}
    cold.agent.environment |= keys | {"NPM_TOKEN": "for-the-build"}
    assert_launches(cold.boot(), launch)
    environment = world.engine.runs[0].environment
    assert [name for name in keys if name in environment] == [], "the engine has none of the keys"
    assert environment.get("NPM_TOKEN") == "for-the-build", "it has the project's own token"
