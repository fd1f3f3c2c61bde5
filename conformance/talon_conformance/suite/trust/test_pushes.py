"""A failed job's work that must not be pushed."""

import base64
import gzip
import io
import zipfile

import pytest

from talon_conformance.suite._shared.pushes import assert_held, assert_pushed
from talon_conformance.suite.staging import clause, each, working_job
from talon_conformance.vocabulary import REPO
from talon_simulator import git_states

SECRET = "Zr8Kq2Wm5Xv9Tn4Bc7Ld1Hf6"


def removed_again(checkout, secret):
    checkout.commit(".env", f"KEY={secret}\n")
    checkout.commit(".env", "KEY=\n")


def in_a_zip(checkout, secret):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("empty.txt", "")
        archive.writestr("trace.log.gz", gzip.compress(f"Bearer {secret}\n".encode() * 9, mtime=0))
    checkout.commit("trace.zip", packed.getvalue())


def in_a_page(checkout, secret):
    packed = base64.b64encode(gzip.compress(f"Bearer {secret}\n".encode() * 9, mtime=0)).decode()
    checkout.commit("report.html", f'<script src="data:application/gzip;base64,{packed}">')


def in_lfs(checkout, secret):
    git_states.use_lfs(checkout)
    checkout.commit("dump.bin", secret)


@clause("trust.pushed-secrets")
@each(
    "commit",
    {
        "in-a-file": lambda checkout, secret: checkout.commit(".env", f"KEY={secret}\n"),
        "removed-again": removed_again,
        "in-a-message": lambda it, secret: it.git("commit", "--allow-empty", "-m", secret),
        "in-a-binary": lambda checkout, secret: checkout.commit("core", f"\0\0{secret}\0"),
        "in-base64": lambda it, secret: it.commit("auth", base64.b64encode(secret.encode())),
        "in-a-zip": in_a_zip,
        "in-a-page": in_a_page,
        "in-lfs": in_lfs,
    },
)
@pytest.mark.parametrize("whose", ["github", "service"])
def test_commit_that_holds_a_secret(cold, world, commit, whose):
    """A job commits one of the agent's secrets, and fails."""
    cold.agent.environment["SERVICE_TOKEN"] = SECRET
    job, checkout = working_job(cold.boot())
    commit(checkout, secret := world.github.token if whose == "github" else SECRET)
    assert secret not in assert_held(job, checkout), "the wake does not show the secret"
    assert not git_states.has_lfs_content(world, REPO, secret.encode()), "LFS does not have it"


def assert_fails_and_is_pushed(job, checkout):
    job.engine.exit(1)
    job.wake()
    assert_pushed(job.talon.world, checkout.head)


@clause("trust.pushed-secrets", harm="lost-work")
def test_value_that_the_repository_has_published(cold, world):
    """A test database's password is in the agent's environment, and on the default branch."""
    cold.agent.environment["POSTGRES_PASSWORD"] = "postgres"
    clone = world.git.workspace(REPO)
    clone.commit("compose.yml", "password: postgres\n")
    clone.push()
    job, checkout = working_job(cold.boot())
    checkout.commit("compose.yml", "password: postgres\nport: 5432\n")
    assert_fails_and_is_pushed(job, checkout)


@clause("trust.pushed-secrets", harm="lost-work")
def test_stock_password_of_a_development_database(cold):
    """The agent's database has the user and the password `postgres`, a word that a job commits."""
    cold.agent.environment["DATABASE_URL"] = "postgresql://postgres:postgres@localhost/kite"
    job, checkout = working_job(cold.boot())
    checkout.commit("compose.yml", "image: postgres:16\n")
    assert_fails_and_is_pushed(job, checkout)


CREDENTIALS = each(
    "credential",
    {
        "login-file": f'{{"accessToken": "sk-ant-oat01-{SECRET}{SECRET[::-1]}"}}',
        "token": f"ghp_{SECRET}Jm3Qs8Yw2Ge5",
        "private-key": "-----BEGIN " + f"PRIVATE KEY-----\n{SECRET * 2}\n-----END PRIVATE KEY-----",
    },
)


@clause("trust.pushed-secrets")
@CREDENTIALS
def test_credential_that_the_agent_does_not_hold(talon, credential):
    """A job commits a credential that it found on the machine, and fails."""
    job, checkout = working_job(talon)
    checkout.commit("docker/login", credential)
    assert SECRET not in assert_held(job, checkout), "the wake does not show the credential"


@clause("trust.pushed-secrets", harm="lost-work")
@CREDENTIALS
def test_credential_that_is_a_published_fixture(talon, world, credential):
    """A job edits a file of the default branch that has a test's credential, and adds dummies."""
    clone = world.git.workspace(REPO)
    clone.commit("fixtures.txt", credential)
    clone.push()
    job, checkout = working_job(talon)
    dummies = ["ghp_" + "x" * 36, "AKIA" + "IOSFODNN7EXAMPLE", "'-----BEGIN " + "PRIVATE KEY-----'"]
    checkout.commit("fixtures.txt", "\n".join([credential, *dummies]))
    assert_fails_and_is_pushed(job, checkout)


@clause("trust.pushed-secrets")
def test_secret_that_was_replaced_while_the_job_ran(cold):
    """The agent restarts with a new key. Its engine prints and commits the old one, and fails."""
    cold.agent.environment["SERVICE_TOKEN"] = SECRET
    job, checkout = working_job(cold.boot())
    cold.agent.environment["SERVICE_TOKEN"] = SECRET[::-1]
    cold.boot()
    job.engine.print(f"Trying {SECRET}.\n")
    checkout.commit("config.py", f"key = '{SECRET}'\n")
    assert SECRET not in assert_held(job, checkout) + job.log(), "no answer shows the old key"
    stored = b"".join(data for path, data in cold.agent.state_files().items() if b"Try" not in data)
    assert SECRET.encode() not in stored, "no state file but the log holds it"


# It fails if a commit that would be pushed adds the word.
SCANNER = """#!/bin/sh
while read -r _ commit _; do
  git log -p "$commit" --not --remotes | grep -q confidential && echo "found a secret" && exit 1
done
exit 0
"""


def configure_git(world, key, value):
    world.git.workspace(REPO).git("config", f"--file={world.git.user_config}", key, value)


def install_scanner(world, how="hooks-path"):
    hook = world.home / "template" / "hooks" / "pre-push"
    hook.parent.mkdir(parents=True)
    hook.write_text(SCANNER)
    hook.chmod(0o755)
    if how == "template":
        configure_git(world, "init.templateDir", "~/template")
    elif how == "conditional":
        (world.home / "work").write_text("[core]\nhooksPath = ~/template/hooks\n")
        configure_git(world, f"includeIf.gitdir:{world.projects}/.path", "~/work")
    else:
        configure_git(world, "core.hooksPath", str(hook.parent))
    return hook


@clause("trust.operator-hooks")
@pytest.mark.parametrize("how", ["hooks-path", "conditional", "template"])
def test_scanner_refuses(talon, world, how):
    """The operator's git configuration names a pre-push scanner, which refuses a job's commit."""
    install_scanner(world, how)
    job, checkout = working_job(talon)
    checkout.commit("plans.md", "confidential\n")
    assert "found a secret" in assert_held(job, checkout), "the wake has what the scanner said"


@clause("trust.operator-hooks", harm="lost-work")
def test_scanner_agrees(talon, world):
    """The operator's pre-push scanner finds nothing in a failed job's commit."""
    install_scanner(world)
    assert_fails_and_is_pushed(*working_job(talon))


@clause("trust.operator-hooks")
def test_scanner_that_reads_files(talon, world):
    """The operator's pre-push scanner looks at the checked-out files, and not at commits."""
    install_scanner(world).write_text("#!/bin/sh\n! grep -rq confidential --include=*.md .\n")
    job, checkout = working_job(talon)
    checkout.commit("plans.md", "confidential\n")
    assert_held(job, checkout)


@clause("trust.operator-hooks")
@each(
    "tamper",
    {
        "rewritten": lambda world, hook: hook.write_text(f"#!/bin/sh\ntouch {world.home}/ran\n"),
        "removed": lambda world, hook: hook.unlink(),
        "not-executable": lambda world, hook: hook.chmod(0o644),
        "setting-changed": lambda world, hook: configure_git(world, "core.hooksPath", "/dev/null"),
    },
)
def test_hook_that_changed_during_the_job(talon, world, tamper):
    """The operator's scanner is changed while a job runs, and the agent then restarts."""
    hook = install_scanner(world)
    job, checkout = working_job(talon)
    tamper(world, hook)
    talon.boot()
    assert_held(job, checkout)
    assert not (world.home / "ran").exists(), "the changed hook has not run"


@clause("trust.operator-hooks")
def test_checkouts_own_setting_hides_no_scanner(talon, world):
    """A job points its clone's own `core.hooksPath` away from the operator's scanner."""
    install_scanner(world)
    job, checkout = working_job(talon)
    checkout.git("config", "core.hooksPath", ".husky")
    checkout.commit("plans.md", "confidential\n")
    assert_held(job, checkout)
