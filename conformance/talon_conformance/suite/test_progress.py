import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from talon_conformance.suite.staging import clause, each, opinion
from talon_conformance.vocabulary import PROGRESS, REPO, need, text_of
from talon_simulator.clock import HOUR, MINUTE

SIGNALS = ("last_activity_at", "files_changed")


@pytest.fixture
def job(talon):
    return talon.claim()


@pytest.fixture
def worktree(job):
    return job.engine.begin_work()


def signal_of(job, name):
    return need(job.row, name, "a running job of talon_status")


def last_activity(job):
    value = signal_of(job, "last_activity_at")
    return value if value == "unknown" else datetime.fromisoformat(value).replace(microsecond=0)


def now(world):
    return world.clock.now.replace(microsecond=0)


def assert_unknown(job, *signals):
    for view in (job.row, job.progress()):
        for name in signals:
            assert view.get(name) == "unknown", (
                f"{name} is unknown, in talon_status and talon_progress"
            )
            assert view.get("progress_unknown", {}).get(name), (
                f"progress_unknown gives a reason for {name}"
            )


@clause("progress.status-signals", promise="status-signals")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_each_running_job_has_its_own_signals(talon, world, restart):
    """Two jobs have worktrees, the second writes one file, and ten minutes pass."""
    jobs = [talon.claim(issue) for issue in (7, 8)]
    jobs[0].engine.begin_work()
    jobs[1].engine.begin_work().write("new.py")
    began = now(world)
    world.advance(10 * MINUTE)
    if restart:
        talon.boot()
    assert [signal_of(job, "files_changed") for job in jobs] == [0, 1], (
        "each job's files_changed counts its own worktree"
    )
    assert [last_activity(job) for job in jobs] == [began, began], (
        "each job's last_activity_at is the time of its last write"
    )
    assert [signal_of(job, "exit_file_present") for job in jobs] == [False, False], (
        "neither job has exit_file_present"
    )
    observed_at = need(talon.status(), "observed_at", "the result of talon_status")
    assert datetime.fromisoformat(observed_at).replace(microsecond=0) == now(world), (
        "talon_status's observed_at is the time of the call"
    )


@clause("progress.status-signals", promise="status-signals")
def test_exit_file_shows_while_a_holder_lingers(job, worktree):
    """An engine exits while a child holds the job's lock."""
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    assert (job.status, signal_of(job, "exit_file_present")) == ("running", True), (
        "the job is running, and has exit_file_present"
    )


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("name", ["kite.py", "a/b/c/deep.txt", ".hidden", "build/.gitignore"])
def test_newest_write_counts(job, worktree, world, name):
    """A file somewhere in the worktree is written an hour in, and another hour passes."""
    world.advance(HOUR, stride=HOUR)
    worktree.write(name)
    written = now(world)
    world.advance(HOUR, stride=HOUR)
    assert last_activity(job) == written, "last_activity_at is the time of that write"


def touch_later(path, world):
    later = (world.clock.now + timedelta(minutes=30)).timestamp()
    os.utime(path, (later, later))


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("decoy", ["dot-git", "nested-dot-git", "linked-file", "linked-directory"])
def test_git_and_link_targets_do_not_count(job, worktree, world, decoy):
    """The newest change is in a `.git`, or behind a symbolic link out of the worktree."""
    outside = world.root / "outside" / "busy.txt"
    outside.parent.mkdir()
    outside.touch()
    (worktree.path / "file-link").symlink_to(outside)
    (worktree.path / "directory-link").symlink_to(outside.parent)
    (worktree.path / "loop").symlink_to(worktree.path)
    nested = worktree.write("vendor/.git/FETCH_HEAD")
    began = now(world)
    for link in ("directory-link", "loop"):
        os.utime(worktree.path / link, (began.timestamp(),) * 2, follow_symlinks=False)
    paths = {"dot-git": worktree.path / ".git", "nested-dot-git": nested, "linked-file": outside}
    touch_later(paths.get(decoy, outside.parent), world)
    world.advance(HOUR, stride=HOUR)
    assert last_activity(job) == began, (
        "last_activity_at is the time of the last write in the worktree itself"
    )


def committed_then_edited(tree):
    tree.commit("kite.py")
    tree.write("kite.py", "again\n")


def committed_then_reverted(tree):
    tree.commit()
    tree.git("revert", "--no-edit", "HEAD")


@clause("progress.files-changed", promise="files-changed")
@each(
    "work, count",
    {
        "modified": (lambda tree: tree.write("kite.py"), 1),
        "deleted": (lambda tree: (tree.path / "kite.py").unlink(), 1),
        "committed": (lambda tree: (tree.commit("a.py"), tree.commit("b.py")), 2),
        "committed-then-edited": (committed_then_edited, 1),
        "committed-then-reverted": (committed_then_reverted, 0),
        "untracked-directory": (lambda tree: [tree.write(f"new/{n}.py") for n in range(3)], 3),
        "odd-names": (lambda tree: [tree.write(n) for n in ("a b", "c\nd", "-e", 'ü"')], 4),
        "odd-names-committed": (lambda tree: [tree.commit(n) for n in ("a\tb", "c\nd")], 2),
    },
)
def test_counts_what_differs_from_the_base(job, worktree, work, count):
    """A job changes its worktree in one of several ways."""
    work(worktree)
    assert signal_of(job, "files_changed") == count, (
        "files_changed is the number of files that differ from the base"
    )


@clause("progress.files-changed", promise="files-changed")
def test_moving_main_changes_nothing(job, worktree, world):
    """A job commits one file, and main then gains two commits."""
    worktree.commit()
    clone = world.git.workspace(REPO)
    for name in ("x.py", "y.py"):
        clone.commit(name)
    clone.push()
    assert signal_of(job, "files_changed") == 1, "files_changed counts only the job's own file"


@clause("progress.detail", promise="progress-detail")
def test_worktree_in_full(job, worktree):
    """A job commits a text change and a binary file, and leaves one file untracked."""
    base = worktree.head
    worktree.commit("kite.py", "span = 1\nspar = 4\nbridle = 5\nreel = 6\n")
    worktree.commit("logo.png", b"\x00\x01\x02")
    worktree.write("notes.txt")
    detail = job.progress()
    found = [detail.get(PROGRESS[part]) for part in ("path", "branch", "base", "untracked")]
    assert found == [str(worktree.path), "issue-7-fix", base, ["notes.txt"]], (
        "talon_progress has the worktree's path, branch, base commit and untracked files"
    )
    diffstat = {row["path"]: row for row in need(detail, PROGRESS["diffstat"], "talon_progress")}
    assert sorted(diffstat) == ["kite.py", "logo.png"], (
        "the paths in the diffstat are the two committed files"
    )
    assert (diffstat["kite.py"].get("added"), diffstat["kite.py"].get("deleted")) == (3, 2), (
        "the text file's diffstat has its lines added and deleted"
    )


@clause("progress.detail", promise="progress-order")
def test_parts_come_in_order_of_reliability(job, worktree):
    """`talon_progress` is called for a job with a worktree."""
    keys = list(job.progress())
    order = [PROGRESS[part] for part in ("path", "diffstat", "untracked", "exit", "process", "log")]
    assert [key for key in keys if key in order] == order, "the keys come in order of reliability"


@clause("progress.detail", promise="progress-detail")
def test_sample_is_of_the_engine(job, worktree):
    """`talon_progress` samples the process of a running job."""
    sample = need(job.progress(), PROGRESS["process"], "talon_progress")
    assert need(sample, "pid", "the process sample") == job.engine.pid, (
        "the sample's pid is the engine's"
    )
    assert {"state", "elapsed_seconds", "cpu_time", "cpu_percent"} - set(sample) == set(), (
        "none of the sample's four measures is missing"
    )


@clause("progress.detail", promise="progress-detail")
def test_logs_last_write_is_marked_least_reliable(job, worktree, world):
    """An engine prints a line, and `talon_progress` is called ten minutes later."""
    world.advance(10 * MINUTE)
    job.engine.print("Iteration 2.\n")
    written = now(world)
    world.advance(10 * MINUTE)
    detail = job.progress()
    at = datetime.fromisoformat(need(detail, PROGRESS["log"], "talon_progress"))
    assert at.replace(microsecond=0) == written, "log_last_line_at is the time of that line"
    assert "least" in text_of(detail).lower(), (
        "the answer marks the log as the least reliable signal"
    )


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


TRAPS = {
    "fsmonitor": "core.fsmonitor",
    "clean-filter": "filter.trap.clean",
    "external-diff": "diff.external",
    "textconv": "diff.trap.textconv",
}


@clause("progress.never-obeys", promise="never-obeys")
@pytest.mark.parametrize("scope", ["repository", "worktree", "user"])
@each("key", TRAPS)
def test_configured_program_is_not_run(job, worktree, world, key, scope):
    """Git's configuration names a program to run, by one of several keys and in each scope."""
    worktree.commit(".gitattributes", "*.py filter=trap diff=trap\n")
    worktree.write("kite.py")
    trap = str(world.programs.stub("trap"))
    worktree.git("config", "extensions.worktreeConfig", "true")
    where = {
        "repository": "--local",
        "worktree": "--worktree",
        "user": f"--file={world.git.user_config}",
    }
    worktree.git("config", where[scope], key, trap)
    counted = (signal_of(job, "files_changed"), job.progress().get("files_changed"))
    assert world.programs.runs_of("trap") == [], (
        "the program that git's configuration names is never run"
    )
    assert counted == (2, 2), "files_changed is right in talon_status and in talon_progress"


def split_index(tree):
    tree.git("config", "core.splitIndex", "true")
    tree.git("update-index", "--split-index")
    tree.commit()


def info_exclude(tree):
    exclude = Path(tree.git("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"))
    exclude.parent.mkdir(exist_ok=True)
    exclude.write_text("*.log\n")
    tree.write("build.log")


def excludes_file(tree):
    (tree.world.home / "my ignores").write_text("*.log\n")
    tree.git("config", "core.excludesFile", "~/my ignores")
    tree.write("build.log")


def default_user_ignore(tree):
    (tree.world.home / ".config/git").mkdir(parents=True)
    (tree.world.home / ".config/git/ignore").write_text("*.log\n")
    tree.write("build.log")


def ignore_case(tree):
    tree.commit(".gitignore", "*.log\n")
    tree.git("config", "core.ignoreCase", "true")
    tree.write("BUILD.LOG")


def mode_change(trusted):
    def change(tree):
        tree.git("config", "core.fileMode", trusted)
        (tree.path / "kite.py").chmod(0o755)

    return change


def line_endings(converted):
    def change(tree):
        tree.git("config", "core.autocrlf", converted)
        tree.write("kite.py", (tree.path / "kite.py").read_bytes().replace(b"\n", b"\r\n"))

    return change


@clause("progress.git-semantics", promise="git-settings")
@each(
    "arrange, count",
    {
        "split-index": (split_index, 1),
        "gitignore": (lambda tree: (tree.write(".gitignore", "*.log\n"), tree.write("a.log")), 1),
        "info-exclude": (info_exclude, 0),
        "excludes-file": (excludes_file, 0),
        "default-user-ignore": (default_user_ignore, 0),
        "ignore-case": (ignore_case, 1),
        "file-mode-on": (mode_change("true"), 1),
        "file-mode-off": (mode_change("false"), 0),
        "autocrlf-on": (line_endings("true"), 0),
        "autocrlf-off": (line_endings("false"), 1),
    },
)
def test_count_is_gits_own(job, worktree, arrange, count):
    """A worktree has changes whose count depends on one of git's settings or ignore files."""
    arrange(worktree)
    assert signal_of(job, "files_changed") == count, "files_changed is what git itself would count"


@clause("progress.git-semantics", promise="git-settings")
def test_sha256_repository(talon, world):
    """A job commits one file and writes another, in a SHA-256 repository."""
    world.git.provision("acme/modern", object_format="sha256")
    job = talon.claim(repo="acme/modern")
    tree = job.engine.begin_work()
    tree.commit()
    tree.write("a.txt")
    assert signal_of(job, "files_changed") == 2, "files_changed counts both files"


@clause("progress.git-semantics", promise="git-settings")
@pytest.mark.parametrize(("change", "count"), [("dirty", 0), ("recorded", 1)])
def test_submodule_compares_by_recorded_commit(job, world, change, count):
    """A submodule has a modified file, with or without a new commit recorded for it."""
    tree = job.engine.make_worktree()
    world.git.publish("acme/string")
    tree.git("submodule", "add", "https://github.com/acme/string.git", "string")
    tree.git("commit", "-m", "Add a submodule")
    job.engine.print(f"Run locator: {job.engine.write_locator(tree)}\n")
    submodule = type(tree)(world, "acme/string", tree.path / "string")
    if change == "recorded":
        submodule.commit()
        tree.git("add", "string")
    submodule.write("kite.py")
    assert signal_of(job, "files_changed") == count, (
        "files_changed counts the submodule only if its recorded commit differs"
    )


@clause("progress.no-index-lock", promise="no-index-lock")
@pytest.mark.parametrize("locked", [False, True], ids=["stale-stat-data", "run-holds-the-lock"])
def test_index_is_left_alone(job, worktree, world, locked):
    """Progress is read while git's index is stale, or while the run holds `index.lock`."""
    git_directory = Path(worktree.git("rev-parse", "--absolute-git-dir"))
    worktree.write("kite.py")
    os.utime(worktree.path / "README.md", (1, 1))  # tempts git to refresh the index
    if locked:
        (git_directory / "index.lock").touch()
    # Taking the lock creates a file here, which would move the directory's mtime.
    os.utime(git_directory, (1, 1))
    before = (git_directory / "index").read_bytes()
    assert (signal_of(job, "files_changed"), job.progress().get("files_changed")) == (1, 1), (
        "files_changed is right in talon_status and in talon_progress"
    )
    assert ((git_directory / "index").read_bytes(), git_directory.stat().st_mtime) == (before, 1), (
        "the index's content and the git directory's mtime are unchanged"
    )


@clause("progress.redaction", promise="redaction")
@pytest.mark.parametrize("place", ["path", "branch", "tracked", "untracked", "log", "reason"])
@each("prefix", {"github": "ghp_", "sk": "sk-"})
def test_secret_never_shows(talon, job, world, prefix, place):
    """A secret is in the worktree's path, its branch, a file's name, the log or an error."""
    body = "Zq7" * 12
    secret = {place: prefix + body}.get
    path = world.root / secret("path", secret("reason", "tree"))
    tree = job.engine.begin_work(branch=f"issue-7/{secret('branch', 'fix')}", path=path)
    tree.commit(secret("tracked", "a.py"))
    tree.write(secret("untracked", "b.py"))
    job.engine.print(f"Using {secret('log', 'nothing')}\n")
    assert signal_of(job, "files_changed") == 2, "files_changed counts both changed files"
    if place == "reason":
        shutil.rmtree(path)
    assert body not in text_of(talon.tool("talon_status")), "talon_status does not show the secret"
    assert body not in text_of(talon.tool("talon_progress", job_id=job.id)), (
        "talon_progress does not show the secret"
    )


def announce(engine, locator):
    engine.print(f"Run locator: {locator}\n")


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
