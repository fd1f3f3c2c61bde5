"""Random git operations on an attempt. A fresh clone of the remote says what would be lost.

The oracle knows no rule of the reference's. Each piece of work is a file with a content of its
own, and it asks only whether a fresh clone has every content that this machine still has.
"""

import contextlib
import itertools
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from talon_conformance.vocabulary import REPO, Talon
from talon_simulator import git_states
from talon_simulator.errors import UnexpectedState

MARK = b"work-"


class Attempt:
    def __init__(self, world, issue):
        self.world, self.branch = world, f"issue-{issue}-kite"
        clone = world.git.workspace(REPO)
        clone.git("stash", "clear")
        self.checkout = clone.add_worktree(clone.path.with_name(f"kite-issue-{issue}"), self.branch)
        self.git = self.checkout.git
        self._numbers = itertools.count(1000 * issue)

    def new(self):
        return f"work-{next(self._numbers)}"

    def create(self):
        self.checkout.write(name := self.new(), name)

    def edit(self):
        self.checkout.write("kite.py", self.new())

    def commit(self):
        self.checkout.commit(name := self.new(), name)

    def amend(self):
        self.create()
        self.git("add", "--all")
        self.git("commit", "--amend", "--no-edit")

    def stage_and_delete(self):
        path = self.checkout.write(name := self.new(), name)
        self.git("add", name)
        path.unlink()

    def hide_an_edit(self):
        self.git("update-index", "--assume-unchanged", "README.md")
        self.checkout.write("README.md", self.new())

    def stash(self):
        self.git("stash", "--include-untracked")

    def pop(self):
        self.git("stash", "pop")

    def discard_edits(self):
        self.git("reset", "--hard")
        self.git("clean", "-fd")

    def detach(self):
        self.git("switch", "--detach")

    def switch_back(self):
        self.git("switch", self.branch)

    def push(self):
        self.git("push", "--force", "origin", self.branch)

    def push_elsewhere(self):
        self.git("push", "origin", f"HEAD:refs/heads/spare-{next(self._numbers)}")

    def push_as_a_tag(self):
        self.git("push", "origin", f"HEAD:refs/tags/spare-{next(self._numbers)}")

    def fetch(self):
        self.git("fetch", "--prune")

    def delete_on_the_remote(self):
        git_states.delete_branch(self.world, REPO, self.branch)

    def squash(self):
        self.push()
        git_states.merge_on_github(self.checkout, self.branch, "squash")
        self.delete_on_the_remote()

    def pause_a_rebase(self):
        pause = "sequence.editor=sed -i 1ibreak"
        self.git("-c", pause, "rebase", "--interactive", "--autostash", "origin/main")

    def continue_the_rebase(self):
        self.git("rebase", "--continue")

    def held_here(self):
        """In the files, the index, the head, the branch, and any stash."""
        files = (path for path in self.checkout.path.rglob("*") if path.is_file())
        found = {content for path in files if (content := path.read_bytes()).startswith(MARK)}
        tips = ["HEAD", self.branch, *self.git("stash", "list", "--format=%H").split()]
        with contextlib.suppress(UnexpectedState):
            autostash = self.git("rev-parse", "--git-path", "rebase-merge/autostash")
            tips += [self.git("rev-parse", "--verify", read(self.checkout.path / autostash))]
        return found | contents(self.checkout, *tips, self.git("write-tree"))

    def recoverable(self):
        fresh = git_states.fresh_clone(self.checkout, self.world.root / "fresh", "--mirror")
        found = contents(fresh, "--all")
        shutil.rmtree(fresh.path)
        return found


def read(path):
    return path.read_text().strip() if path.exists() else ""


def contents(checkout, *tips):
    objects = checkout.git("rev-list", "--objects", "--no-object-names", *tips)
    blobs = subprocess.run(
        ["git", "cat-file", "--batch"],
        input=objects.encode(),
        cwd=checkout.path,
        capture_output=True,
        check=True,
    ).stdout
    return {line for line in blobs.split(b"\n") if line.startswith(MARK)}


MAKING = ["create", "edit", "commit", "commit", "amend", "stage_and_delete", "hide_an_edit"]
MOVING = ["stash", "pop", "discard_edits", "detach", "switch_back", "fetch"]
MOVING += ["pause_a_rebase", "continue_the_rebase", "delete_on_the_remote"]
SAVING = ["push", "push", "push_elsewhere", "push_as_a_tag", "squash"]


@pytest.mark.parametrize("ending", [MAKING + MOVING, SAVING], ids=["anyhow", "with-a-push"])
def test_claim_is_refused_exactly_if_a_fresh_clone_lacks_something(world, ending):
    world.git.provision(REPO)
    talon, issues, answers = Talon(world).boot(), itertools.count(1), set()

    @settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=HealthCheck)
    @given(st.lists(st.sampled_from(MAKING + MOVING + SAVING), max_size=7), st.sampled_from(ending))
    def check(operations, last):
        attempt = Attempt(world, issue := next(issues))
        for operation in [*operations, last]:
            # git refuses some in some states, as it would refuse an engine.
            with contextlib.suppress(UnexpectedState):
                getattr(attempt, operation)()
        at_risk = attempt.held_here() - attempt.recoverable()
        result = talon.try_claim(issue)
        for engine in world.engine.runs:
            engine.finish() if engine.alive else None
        assert (result.status == "error") == bool(at_risk), (at_risk, result.error)
        answers.add(result.status)

    check()
    assert answers == {"ok", "error"}
