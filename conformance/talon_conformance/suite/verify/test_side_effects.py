"""A verification disturbs no checkout, and leaves no file or process behind."""

import signal

import pytest

from talon_conformance.suite._shared.workspaces import finish_tests, push_news
from talon_conformance.suite.staging import clause, working_job
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import Signalled


def state_of(checkout):
    return checkout.head, checkout.branch, (checkout.path / "kite.py").read_text()


def start_verifying(talon, **arguments):
    call = talon.agent.start_tool("talon_verify", commands="pytest", repo=REPO, **arguments)
    talon.world.advance(1)
    return call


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


def files_around(world):
    """Everything in the places where a feature may work, but for what a fetch adds to `.git`."""
    found = (path for top in (world.projects, world.root / "tmp") for path in top.rglob("*"))
    return sorted(str(it) for it in found if ".git" not in it.parts or it.suffix == ".lock")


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


@clause("verify.leaves-nothing")
@pytest.mark.parametrize("stubborn", [False, True], ids=["obeys", "ignores-sigterm"])
def test_command_ends_with_its_agent(talon, world, stubborn):
    """The agent is killed while a test command runs."""
    world.programs.stub("pytest", None)
    talon.tool("talon_status")
    helpers = world.processes().keys()  # such as a pool's workers, which outlive any agent
    talon.agent.start_tool("talon_verify", commands="pytest", repo=REPO)
    world.advance_until(lambda: world.programs.runs_of("pytest"), "the tests to start", within=15)
    if stubborn:
        world.programs.runs_of("pytest")[0].ignore(signal.SIGTERM)
        world.settle()
    talon.agent.crash()
    world.advance(MINUTE)
    left = {pid: group for pid, group in world.processes().items() if pid not in helpers}
    assert left == {}, "a minute later, no process of the verification is left"
