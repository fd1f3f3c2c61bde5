"""How a job's worktree is found, and what is reported when it cannot be."""

import os
import shutil
from pathlib import Path

import pytest

from talon_conformance.suite.progress.helpers import last_activity, signal_of
from talon_conformance.suite.staging import clause, each, log_of, opinion, working_job
from talon_conformance.vocabulary import PROGRESS, REPO, need

SIGNALS = ("last_activity_at", "files_changed")


@clause("progress.locator", promise="locator")
@each("where", {"elsewhere": "scratch/tree", "odd": "my tree: ü $(x)"})
def test_worktree_is_wherever_the_locator_says(job, world, where):
    """A job's locator names a worktree in an unusual place, and a decoy is in the usual one."""
    job.engine.make_worktree(branch="decoy").write("decoy.txt")
    real = job.engine.begin_work(path=world.root / where)
    real.write("a.txt")
    real.write("b.txt")
    assert signal_of(job, "files_changed") == 2, (
        "files_changed counts the worktree that the locator names"
    )


@clause("progress.locator", promise="locator")
def test_first_line_decides(job, worktree, world):
    """An engine prints a second locator line, for another worktree with a changed file."""
    job.engine.begin_work(branch="second", path=world.root / "second").write("a.txt")
    assert signal_of(job, "files_changed") == 0, (
        "files_changed counts the first worktree, which is unchanged"
    )


def assert_unknown(job, *signals):
    for view in (job.row, job.progress()):
        for name in signals:
            assert view.get(name) == "unknown", (
                f"{name} is unknown, in talon_status and talon_progress"
            )
            assert view.get("progress_unknown", {}).get(name), (
                f"progress_unknown gives a reason for {name}"
            )


@clause("progress.locator", promise="locator")
def test_only_a_line_of_its_own_names_it(job, world):
    """A long log quotes a locator in the middle of a line, before the real locator line."""
    quoted = job.engine.write_locator(job.engine.make_worktree(branch="q", path=world.root / "q"))
    job.engine.print(f"The issue says: Run locator: {quoted}\n" + "Thinking.\n" * 2000)
    assert_unknown(job, *SIGNALS)
    job.engine.begin_work().write("a.txt")
    job.engine.print("Editing.\n" * 50_000)
    assert signal_of(job, "files_changed") == 1, (
        "files_changed counts the worktree of the real locator line"
    )


@clause("progress.locator", promise="locator")
def test_iterate_run_is_located_too(pipeline):
    """A job that iterates on a pull request writes one file in its worktree."""
    job = pipeline.run(mode="iterate", pr=12).job()
    job.engine.begin_work().write("a.txt")
    assert signal_of(job, "files_changed") == 1, "files_changed counts the one file"


def assert_unknown_in(view, *names):
    assert {name: view.get(name) for name in names} == dict.fromkeys(names, "unknown"), (
        "each signal that cannot be observed reads unknown"
    )
    reasons = need(view, "progress_unknown", "the job's progress", dict)
    assert [name for name in names if not reasons.get(name)] == [], (
        "no unknown signal lacks its reason in progress_unknown"
    )


@clause("progress.locator")
@opinion("the README does not speak of a locator's schema, or of relative paths")
@each("values", {"later-schema": {"schema": 2}, "relative-path": {"worktree_path": "."}})
def test_locator_that_cannot_be_understood(job, worktree, values):
    """The locator is the job's own, but of another schema or with a relative path."""
    job.engine.write_locator(worktree, **values)
    assert_unknown_in(job.row, "last_activity_at", "files_changed")


@clause("progress.foreign-locator", promise="own-locator")
@each(
    "foreign",
    {
        "group": {"pgid": 1},
        "repository": {"repo": "other/kite"},
        "issue": {"issue_number": 70},
        "pr-instead": {"issue_number": None, "pr_number": 7},
    },
)
def test_rewritten_by_another_run(job, worktree, foreign):
    """A job's locator is rewritten with another process group, repository or subject."""
    assert signal_of(job, "files_changed") == 0, (
        "files_changed is known, and zero, before the rewrite"
    )
    job.engine.write_locator(worktree, **foreign)
    assert_unknown(job, *SIGNALS)
    assert str(worktree.path) != job.progress().get(PROGRESS["path"]), (
        "talon_progress does not give the path in the foreign locator"
    )


@clause("progress.foreign-locator", promise="own-locator")
def test_locator_of_another_pr(pipeline):
    """The locator of a job on one pull request is rewritten for another."""
    job = pipeline.run(mode="iterate", pr=12).job()
    worktree = job.engine.begin_work()
    assert signal_of(job, "files_changed") == 0, (
        "files_changed is known, and zero, before the rewrite"
    )
    job.engine.write_locator(worktree, pr_number=13)
    assert_unknown(job, *SIGNALS)


@clause("progress.foreign-locator", promise="own-locator")
@pytest.mark.parametrize("key", ["pgid", "repo", "issue_number"])
def test_locator_that_leaves_its_owner_out(job, worktree, key):
    """One of the three values that tie a locator to its job is null."""
    job.engine.write_locator(worktree, **{key: None})
    assert_unknown_in(job.row, "last_activity_at", "files_changed")


@clause("progress.absence", promise="absence")
def test_quiet_run_is_not_unknown(job, worktree):
    """The run has a worktree, and has changed nothing in it."""
    detail = job.progress()
    found = [detail.get(name) for name in ("files_changed", "diffstat", "untracked")]
    assert found == [0, [], []], "files_changed is zero, and diffstat and untracked are empty"
    assert [view.get("progress_unknown") or {} for view in (job.row, detail)] == [{}, {}], (
        "progress_unknown is empty in talon_status and in talon_progress"
    )


@clause("progress.absence", promise="absence")
def test_every_field_of_an_unlocated_worktree_has_its_reason(job):
    """The run has printed no locator yet."""
    parts = ("path", "branch", "base", "diffstat", "untracked")
    assert_unknown_in(job.progress(), *(PROGRESS[part] for part in parts))


@clause("progress.absence", promise="absence")
def test_lists_are_unknown_when_git_fails(job, worktree, world):
    """Every git command exits 128."""
    world.programs.stub("git", 128)
    assert_unknown_in(job.progress(), PROGRESS["diffstat"], PROGRESS["untracked"])


@clause("progress.absence", promise="absence")
def test_base_that_the_run_does_not_know(job, worktree):
    """The locator's base commit is null."""
    job.engine.write_locator(worktree, base_sha=None)
    assert_unknown_in(job.progress(), PROGRESS["base"])


@clause("progress.absence", promise="absence")
def test_lost_log_has_no_last_write(job, worktree):
    """The job's log is deleted."""
    log_of(job).unlink()
    assert_unknown_in(job.progress(), PROGRESS["log"])


@clause("progress.absence", promise="absence")
@each("code, output", {"fails": (2, ""), "prints-nonsense": (0, "what?\n")})
def test_process_is_sampled_or_unknown(job, worktree, world, code, output):
    """`ps` fails or prints nonsense when a job's process is to be sampled."""
    world.programs.stub("ps", code, stdout=output)
    detail = job.progress()
    if world.programs.runs_of("ps"):
        assert_unknown_in(detail, PROGRESS["process"])
    else:
        need(detail.get(PROGRESS["process"]), "state", "the process sample")


@clause("progress.absence", promise="absence")
def test_locator_line_after_the_run_said_that_it_wrote_none(job):
    """The run could not write its locator, and its later output names one all the same."""
    job.engine.print("WARNING: could not write the run locator: no space left\n")
    job.engine.begin_work()
    assert_unknown_in(job.row, "last_activity_at", "files_changed")


@clause("progress.absence", promise="absence")
def test_locator_line_of_a_run_without_a_worktree(talon, world):
    """A run that was dispatched without `--worktree` names a locator all the same."""
    world.settings.set("policy", require_worktree=False)
    job = talon.claim(worktree=False)
    job.engine.print(f"Run locator: {job.engine.write_locator(world.git.workspace(REPO))}\n")
    assert_unknown_in(job.row, "last_activity_at", "files_changed")


def spoil_locator(content):
    def spoil(engine):
        engine.begin_work()
        engine.locator.unlink() if content is None else engine.locator.write_text(content)

    return spoil


@clause("progress.absence", promise="absence")
@each(
    "arrange",
    {
        "not-printed": lambda engine: engine.write_locator(engine.make_worktree()),
        "line-half-written": lambda engine: engine.print("Run locator: /state/run-loc"),
        "could-not-write": lambda engine: engine.print(
            "WARNING: could not write the run locator\n"
        ),
        "file-missing": spoil_locator(None),
        "file-half-written": spoil_locator('{"schema": 1, "worktree_pa'),
        "file-of-another-shape": spoil_locator("[]"),
        "worktree-gone": lambda engine: shutil.rmtree(engine.begin_work().path),
    },
)
def test_unlocatable_worktree_is_unknown(job, arrange):
    """A job's worktree cannot be found from its locator, for one of several reasons."""
    arrange(job.engine)
    assert_unknown(job, *SIGNALS)
    detail = job.progress()
    assert [detail.get(PROGRESS[part]) for part in ("diffstat", "untracked")] == ["unknown"] * 2, (
        "diffstat and untracked are both unknown"
    )


def announce(engine, locator):
    engine.print(f"Run locator: {locator}\n")


@clause("progress.absence", promise="absence")
def test_batch_has_no_single_worktree(talon, world):
    """A batch job prints a locator for the workspace."""
    job = talon.batch()
    clone = world.git.workspace(REPO)
    announce(job.engine, job.engine.write_locator(clone, repo=REPO))
    assert_unknown(job, *SIGNALS)


@clause("progress.absence", promise="absence")
def test_run_without_a_worktree(talon, world):
    """A claim runs without a worktree."""
    world.settings.set("policy", require_worktree=False)
    assert_unknown(talon.claim(worktree=False), *SIGNALS)


@clause("progress.absence", promise="absence")
@each(
    "spoil",
    {
        "no-base": lambda engine, tree: engine.write_locator(tree, base_sha=None),
        "unknown-base": lambda engine, tree: engine.write_locator(tree, base_sha="1" * 40),
        "broken-repository": lambda engine, tree: (tree.path / ".git").write_text(
            "gitdir: /none\n"
        ),
        "git-fails": lambda engine, tree: tree.world.programs.stub("git", 128),
    },
)
def test_failing_git_hides_the_count_only(job, worktree, spoil):
    """Git cannot compare the worktree with its base, for one of several reasons."""
    spoil(job.engine, worktree)
    assert_unknown(job, "files_changed")
    assert last_activity(job) != "unknown", "last_activity_at is still known"


@clause("progress.absence")
@opinion("the README promises a bound on the walk, but not that it is under 250,000 entries")
def test_walk_over_its_bound(job, worktree):
    """A worktree holds 250,000 ignored files, more than any bounded walk may visit."""
    worktree.write(".gitignore", "many/\n")
    for number in range(250):
        directory = worktree.path / "many" / str(number)
        directory.mkdir(parents=True)
        (directory / "0").touch()
        for name in range(1, 1000):
            os.link(f"{directory}/0", f"{directory}/{name}")
    assert_unknown(job, "last_activity_at")
    assert signal_of(job, "files_changed") == 1, (
        "files_changed still counts the one file that is not ignored"
    )


def overwritten(content):
    return lambda job, checkout: job.engine.locator.write_bytes(content)


def restated(**values):
    return lambda job, checkout: job.engine.write_locator(checkout, **values)


def locator_is_a_pipe(job, checkout):
    job.engine.locator.unlink()
    os.mkfifo(job.engine.locator)


def in_git_directory(name, content):
    return lambda job, checkout: Path(
        checkout.git("rev-parse", "--absolute-git-dir"), name
    ).write_bytes(content)


@clause("progress.absence", promise="absence")
@each(
    "damage",
    {
        "locator-binary": overwritten(b"\xff\x00\xfe"),
        "locator-deep": overwritten(b"[" * 60_000),
        "locator-huge-number": overwritten(b'{"schema": ' + b"9" * 5000 + b"}"),
        "locator-a-pipe": locator_is_a_pipe,
        "path-with-nul": restated(worktree_path="/tmp/\0"),
        "path-too-long": restated(worktree_path="/" + "x" * 5000),
        "base-is-a-flag": restated(base_sha="--output=owned"),
        "base-unknown-to-git": restated(base_sha="0" * 39 + "1"),
        "index-corrupt": in_git_directory("index", b"DIRC broken"),
        "dot-git-garbage": lambda job, checkout: (checkout.path / ".git").write_bytes(b"\xff"),
    },
)
def test_one_damaged_run_breaks_no_other(talon, damage):
    """One of two running jobs has its locator or its git files damaged, in one of several ways."""
    (job, checkout), (other, _) = working_job(talon, 7), working_job(talon, 8)
    damage(job, checkout)
    assert (job.row.get("files_changed"), other.row.get("files_changed")) == ("unknown", 1), (
        "files_changed is unknown for the damaged job, and right for the other"
    )
    assert need(job.progress(), "progress_unknown", "talon_progress") != {}, (
        "the damaged job's progress_unknown gives a reason"
    )


@clause("progress.absence", promise="absence")
@each(
    "oddity",
    {
        "pid-out-of-range": restated(pid=1 << 70),
        "mtime-far-away": lambda job, checkout: os.utime(
            checkout.path / "kite.py", (1 << 34, 1 << 34)
        ),
        "name-not-utf-8": lambda job, checkout: checkout.write(os.fsdecode(b"caf\xe9\n.txt")),
        "link-loop": lambda job, checkout: (checkout.path / "loop").symlink_to("loop"),
        "pipe-in-the-worktree": lambda job, checkout: os.mkfifo(checkout.path / "pipe"),
    },
)
def test_oddity_breaks_no_tool(talon, oddity):
    """A running job has something odd in its locator or its worktree."""
    job, checkout = working_job(talon)
    oddity(job, checkout)
    assert (job.status, talon.tool("talon_progress", job_id=job.id).status) == ("running", "ok"), (
        "the job is listed as running, and talon_progress is ok"
    )
