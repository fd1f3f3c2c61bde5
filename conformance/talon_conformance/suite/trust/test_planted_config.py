"""No program or remote that a job has put into git's configuration is used."""

from pathlib import Path

from talon_conformance.suite._shared.pushes import assert_pushed
from talon_conformance.suite._shared.workspaces import (
    push_from_elsewhere,
    push_news,
    set_up_workspace,
)
from talon_conformance.suite.staging import clause, each, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import git_states


def by_config(*keys):
    return lambda checkout, program: [checkout.git("config", key, str(program)) for key in keys]


def by_hook(name, directory=None):
    def plant(checkout, program):
        hooks = (
            checkout.path.parent / directory
            if directory
            else Path(checkout.git("rev-parse", "--git-common-dir"), "hooks")
        )
        hooks.mkdir(exist_ok=True)
        (hooks / name).symlink_to(program)
        if directory:
            checkout.git("config", "core.hooksPath", str(hooks))

    return plant


def by_filter(checkout, program):
    checkout.write(".gitattributes", "* filter=kite\n")
    checkout.write("kite.py", "span = 9\nchord = 2\ntail = 3\n")
    checkout.git("config", "filter.kite.clean", str(program))


def by_signing(checkout, program):
    checkout.git("config", "push.gpgSign", "true")
    checkout.git("config", "gpg.program", str(program))


@clause("trust.checkout-config")
@each(
    "plant",
    {
        "fsmonitor": by_config("core.fsmonitor"),
        "receive-pack": by_config("remote.origin.receivepack"),
        "clean-filter": by_filter,
        "signing": by_signing,
        "pre-push": by_hook("pre-push"),
        "reference-transaction": by_hook("reference-transaction"),
        "hooks-path": by_hook("pre-push", "hooks"),
    },
)
def test_planted_program_is_not_run(talon, world, plant):
    """A job plants a program in its checkout's git configuration or hooks, and fails."""
    job, checkout = working_job(talon)
    head = checkout.head
    plant(checkout, world.programs.stub("planted", 1))
    job.engine.exit(1)
    job.wake()
    talon.try_claim()
    talon.tool("talon_workspace_status", repo=REPO)
    assert [run.argv for run in world.programs.runs_of("planted")] == [], (
        "the planted program is never run"
    )
    assert_pushed(world, head)


@clause("trust.checkout-config")
@each("key", {"push-url": "remote.origin.pushurl", "url": "remote.origin.url"})
def test_work_goes_to_no_other_remote(talon, world, key):
    """A job points its checkout's `origin` at another repository, and fails."""
    world.git.publish("evil/kite")
    job, checkout = working_job(talon)
    checkout.git("config", key, "https://github.com/evil/kite.git")
    job.engine.exit(1)
    job.wake()
    assert list(world.git.branches("evil/kite")) == ["main"], (
        "the other repository has no branch but main"
    )


@clause("trust.checkout-config")
def test_checking_out_a_ref_runs_no_hook(talon, world, clone):
    """An earlier run has left a `post-checkout` hook in the clone."""
    push_from_elsewhere(world, clone, "refs/heads/theirs")
    world.programs.stub("post-checkout", directory=clone.path / ".git" / "hooks")
    world.programs.stub("pytest")
    assert talon.verdict_of(talon.verify("pytest", ref="main")) == "passed", (
        "talon_verify's overall_state is passed"
    )
    assert world.programs.runs_of("post-checkout") == [], "the hook is never run"


def setting(key, value="{program}"):
    return lambda clone, program: clone.git("config", key, value.format(program=program))


def smudge_filter(clone, program):
    clone.git("config", "filter.kite.smudge", str(program))
    clone.write(".git/info/attributes", "* filter=kite\n")


def second_remote(clone, program):
    clone.git("remote", "add", "other", f"https://github.com/{REPO}.git")
    clone.git("config", "remote.other.uploadpack", str(program))


def included(clone, program):
    more = clone.write(".git/more", f'[remote "origin"]\nuploadpack = {program}\n')
    clone.git("config", "include.path", str(more))


USES = {
    "verify": lambda talon: talon.verdict_of(talon.verify("pytest", ref="main")),
    "refresh": set_up_workspace,
}


@clause("trust.clone-config")
@each("use", USES)
@each(
    "plant",
    {
        "upload-pack": setting("remote.origin.uploadpack"),
        "second-remote": second_remote,
        "included": included,
        "smudge-filter": smudge_filter,
    },
)
def test_fetch_runs_no_planted_program(talon, world, clone, plant, use):
    """An earlier run has named a program in the clone's configuration, and the clone is fetched."""
    push_news(world, clone)
    world.programs.stub("pytest")
    plant(clone, world.programs.stub("planted", 1))
    use(talon)
    assert [run.argv for run in world.programs.runs_of("planted")] == [], (
        "the planted program is never run"
    )


@clause("trust.clone-config")
def test_ref_comes_from_no_other_remote(talon, world, clone):
    """An earlier run has pointed the clone's `origin` at another repository."""
    other = world.git.provision("evil/kite")
    planted = other.commit("conftest.py")
    other.push()
    clone.git("config", "remote.origin.url", "https://github.com/evil/kite.git")
    world.programs.stub("pytest")
    assert planted not in text_of(talon.verify("pytest", ref="main")), (
        "the other repository's commit is not the one that is verified"
    )


@clause("trust.clone-config")
def test_old_git_runs_no_planted_program(cold, world, clone):
    """git is 2.30, which ignores `GIT_CONFIG_COUNT`, and the clone names a file monitor."""
    git_states.use_old_git(world)
    clone.add_worktree(clone.path.with_name("kite-issue-7"), "issue-7-fix")
    clone.git("config", "core.fsmonitor", str(world.programs.stub("planted", 1)))
    cold.boot().tool("talon_workspace_status", repo=REPO)
    cold.try_claim()
    assert [run.argv for run in world.programs.runs_of("planted")] == [], (
        "the planted program is never run"
    )
