"""Workspaces that are unsound, and verifications beside other people's work."""

import signal

import pytest

from talon_conformance.suite.staging import LAUNCH_PATHS, clause, each, refusal_of, working_job
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator import git_states
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Signalled


@pytest.fixture
def clone(cold, world):
    return world.git.workspace(REPO)


def refresh(talon):
    call = talon.agent.start_tool("talon_setup_workspace", repo=REPO)
    talon.agent.decide(approve=True)
    return talon.agent.result(call)


def push_news(world, clone, name="news.py", content="news = 1\n"):
    theirs = git_states.fresh_clone(clone, world.root / "theirs")
    commit = theirs.commit(name, content)
    theirs.push()
    return commit


def files_around(world):
    """Everything in the places where a feature may work, but for what a fetch adds to `.git`."""
    found = (path for top in (world.projects, world.root / "tmp") for path in top.rglob("*"))
    return sorted(str(it) for it in found if ".git" not in it.parts or it.suffix == ".lock")


def state_of(checkout):
    return checkout.head, checkout.branch, (checkout.path / "kite.py").read_text()


def start_verifying(talon, **arguments):
    call = talon.agent.start_tool("talon_verify", commands="pytest", repo=REPO, **arguments)
    talon.world.advance(1)
    return call


def finish_tests(world):
    for run in world.programs.runs_of("pytest"):
        if run.alive:
            run.exit()


@clause("verify.spares-checkouts")
@pytest.mark.parametrize("place", ["jobs-worktree", "workspace"])
def test_edit_made_during_a_verification_stays(talon, world, clone, place):
    """A ref is verified in a checkout, while somebody else edits a file there."""
    checkout = working_job(talon)[1] if place == "jobs-worktree" else clone
    push_news(world, clone)
    world.programs.stub("pytest", None)
    before = state_of(checkout)
    call = start_verifying(talon, ref="main", cwd=str(checkout.path))
    assert state_of(checkout) == before, "the checkout stays on its own commit during the tests"
    checkout.write("kite.py", "span = 'mine'\n")
    finish_tests(world)
    talon.agent.result(call)
    assert state_of(checkout) == (*before[:2], "span = 'mine'\n"), (
        "afterwards the checkout has its own commit and branch, and the edit"
    )


@clause("verify.spares-checkouts")
def test_crash_in_a_verification_moves_no_checkout(talon, world, clone):
    """The agent dies while the tests of a ref run."""
    push_news(world, clone)
    world.programs.stub("pytest", None)
    before = state_of(clone)
    start_verifying(talon, ref="main")
    talon.boot()
    assert state_of(clone) == before, "the workspace is still on its own commit and branch"


@clause("verify.leaves-nothing")
def test_verification_after_a_checkout_that_stalled(talon, world, clone):
    """Checking out a ref hangs in the operator's filter. An hour later the filter is gone."""
    push_news(world, clone, ".gitattributes", "* filter=slow\n")
    world.programs.stub("pytest")
    setting = ("config", f"--file={world.git.user_config}")
    clone.git(*setting, "filter.slow.smudge", str(world.programs.stub("slow", None)))
    before = files_around(world)
    call = start_verifying(talon, ref="main")
    world.advance(HOUR)
    assert talon.verdict_of(talon.agent.result(call)) == "tooling_error", (
        "the verification whose checkout hangs ends as a tooling error"
    )
    assert files_around(world) == before, "it leaves no file, and no lock of git's"
    clone.git(*setting, "--remove-section", "filter.slow")
    assert talon.verdict_of(talon.verify("pytest", ref="main")) == "passed", (
        "the next verification passes"
    )


@clause("verify.leaves-nothing")
@pytest.mark.parametrize("cut", ["timeout", "crash"])
def test_verification_that_is_cut_short(talon, world, clone, cut):
    """The tests of a ref write a file and hang, and another verification follows."""
    world.programs.stub("pytest", None)
    before = files_around(world)
    start_verifying(talon, ref="main", timeout=30)
    for run in world.programs.runs_of("pytest"):
        (run.cwd / "half-a-report.xml").touch()
    if cut == "crash":
        talon.boot()
        finish_tests(world)
    world.advance(MINUTE)
    world.programs.stub("pytest")
    assert talon.verdict_of(talon.verify("pytest", ref="main")) == "passed", (
        "the next verification passes"
    )
    assert files_around(world) == before, "no file of either verification is left"


@clause("verify.leaves-nothing")
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_program_that_times_out_may_clean_up(talon, world, stubborn):
    """A test runs past its timeout."""
    world.programs.stub("pytest", None)
    start_verifying(talon, timeout=30)
    runs = world.programs.runs_of("pytest")
    assert len(runs) == 1, "the command has started once"
    if stubborn:
        runs[0].ignore(signal.SIGTERM)
    world.advance(2 * MINUTE)
    sent = [event.signal for event in world.trace.of(Signalled)]
    assert sent[:1] == ["SIGTERM"], "the first signal that it gets is SIGTERM"
    assert not runs[0].alive, "it is gone soon after its timeout"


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
    "refresh": refresh,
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
    answer = cold.boot().readiness()
    assert (answer["provisioned"], answer.get("reason")) == (False, "talon_workspace_unusable"), (
        "`provisioned` is false, and the `reason` is that the workspace is unusable"
    )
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
    assert refresh(talon).status == "ok", "talon_setup_workspace is ok"
    assert clone.git("symbolic-ref", "refs/remotes/origin/HEAD") == "refs/remotes/origin/trunk", (
        "the clone's origin/HEAD names the new default branch"
    )
