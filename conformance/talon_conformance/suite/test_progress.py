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
            assert view.get(name) == "unknown"
            assert view.get("progress_unknown", {}).get(name), f"no reason is given for {name}"


@clause("progress.status-signals", promise="status-signals")
@pytest.mark.parametrize("restart", [False, True], ids=["launcher", "next-agent"])
def test_each_running_job_has_its_own_signals(talon, world, restart):
    jobs = [talon.claim(issue) for issue in (7, 8)]
    jobs[0].engine.begin_work()
    jobs[1].engine.begin_work().write("new.py")
    began = now(world)
    world.advance(10 * MINUTE)
    if restart:
        talon.boot()
    assert [signal_of(job, "files_changed") for job in jobs] == [0, 1]
    assert [last_activity(job) for job in jobs] == [began, began]
    assert [signal_of(job, "exit_file_present") for job in jobs] == [False, False]
    observed_at = need(talon.status(), "observed_at", "the result of talon_status")
    assert datetime.fromisoformat(observed_at).replace(microsecond=0) == now(world)


@clause("progress.status-signals", promise="status-signals")
def test_exit_file_shows_while_a_holder_lingers(job, worktree):
    job.engine.spawn_child(holds_identity=True)
    job.engine.finish()
    assert (job.status, signal_of(job, "exit_file_present")) == ("running", True)


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("name", ["kite.py", "a/b/c/deep.txt", ".hidden", "build/.gitignore"])
def test_newest_write_counts(job, worktree, world, name):
    world.advance(HOUR, stride=HOUR)
    worktree.write(name)
    written = now(world)
    world.advance(HOUR, stride=HOUR)
    assert last_activity(job) == written


def touch_later(path, world):
    later = (world.clock.now + timedelta(minutes=30)).timestamp()
    os.utime(path, (later, later))


@clause("progress.last-activity", promise="last-activity")
@pytest.mark.parametrize("decoy", ["dot-git", "nested-dot-git", "linked-file", "linked-directory"])
def test_git_and_link_targets_do_not_count(job, worktree, world, decoy):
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
    assert last_activity(job) == began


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
    work(worktree)
    assert signal_of(job, "files_changed") == count


@clause("progress.files-changed", promise="files-changed")
def test_moving_main_changes_nothing(job, worktree, world):
    worktree.commit()
    clone = world.git.workspace(REPO)
    for name in ("x.py", "y.py"):
        clone.commit(name)
    clone.push()
    assert signal_of(job, "files_changed") == 1


@clause("progress.detail", promise="progress-detail")
def test_worktree_in_full(job, worktree):
    base = worktree.head
    worktree.commit("kite.py", "span = 1\nspar = 4\nbridle = 5\nreel = 6\n")
    worktree.commit("logo.png", b"\x00\x01\x02")
    worktree.write("notes.txt")
    detail = job.progress()
    found = [detail.get(PROGRESS[part]) for part in ("path", "branch", "base", "untracked")]
    assert found == [str(worktree.path), "issue-7-fix", base, ["notes.txt"]]
    diffstat = {row["path"]: row for row in need(detail, PROGRESS["diffstat"], "talon_progress")}
    assert sorted(diffstat) == ["kite.py", "logo.png"]
    assert (diffstat["kite.py"].get("added"), diffstat["kite.py"].get("deleted")) == (3, 2)


@clause("progress.detail", promise="progress-order")
def test_parts_come_in_order_of_reliability(job, worktree):
    keys = list(job.progress())
    order = [PROGRESS[part] for part in ("path", "diffstat", "untracked", "exit", "process", "log")]
    assert [key for key in keys if key in order] == order


@clause("progress.detail", promise="progress-detail")
def test_sample_is_of_the_engine(job, worktree):
    sample = need(job.progress(), PROGRESS["process"], "talon_progress")
    assert need(sample, "pid", "the process sample") == job.engine.pid
    assert {"state", "elapsed_seconds", "cpu_time", "cpu_percent"} - set(sample) == set()


@clause("progress.detail", promise="progress-detail")
def test_logs_last_write_is_marked_least_reliable(job, worktree, world):
    world.advance(10 * MINUTE)
    job.engine.print("Iteration 2.\n")
    written = now(world)
    world.advance(10 * MINUTE)
    detail = job.progress()
    at = datetime.fromisoformat(need(detail, PROGRESS["log"], "talon_progress"))
    assert at.replace(microsecond=0) == written
    assert "least" in text_of(detail).lower()


@clause("progress.locator", promise="locator")
@each("where", {"elsewhere": "scratch/tree", "odd": "my tree: ü $(x)"})
def test_worktree_is_wherever_the_locator_says(job, world, where):
    job.engine.make_worktree(branch="decoy").write("decoy.txt")
    real = job.engine.begin_work(path=world.root / where)
    real.write("a.txt")
    real.write("b.txt")
    assert signal_of(job, "files_changed") == 2


@clause("progress.locator", promise="locator")
def test_first_line_decides(job, worktree, world):
    job.engine.begin_work(branch="second", path=world.root / "second").write("a.txt")
    assert signal_of(job, "files_changed") == 0


@clause("progress.locator", promise="locator")
def test_only_a_line_of_its_own_names_it(job, world):
    quoted = job.engine.write_locator(job.engine.make_worktree(branch="q", path=world.root / "q"))
    job.engine.print(f"The issue says: Run locator: {quoted}\n" + "Thinking.\n" * 2000)
    assert_unknown(job, *SIGNALS)
    job.engine.begin_work().write("a.txt")
    job.engine.print("Editing.\n" * 50_000)
    assert signal_of(job, "files_changed") == 1


@clause("progress.locator", promise="locator")
def test_iterate_run_is_located_too(pipeline):
    job = pipeline.run(mode="iterate", pr=12).job()
    job.engine.begin_work().write("a.txt")
    assert signal_of(job, "files_changed") == 1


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
    assert signal_of(job, "files_changed") == 0
    job.engine.write_locator(worktree, **foreign)
    assert_unknown(job, *SIGNALS)
    assert str(worktree.path) != job.progress().get(PROGRESS["path"])


@clause("progress.foreign-locator", promise="own-locator")
def test_locator_of_another_pr(pipeline):
    job = pipeline.run(mode="iterate", pr=12).job()
    worktree = job.engine.begin_work()
    assert signal_of(job, "files_changed") == 0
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
    assert world.programs.runs_of("trap") == []
    assert counted == (2, 2)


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
    arrange(worktree)
    assert signal_of(job, "files_changed") == count


@clause("progress.git-semantics", promise="git-settings")
def test_sha256_repository(talon, world):
    world.git.provision("acme/modern", object_format="sha256")
    job = talon.claim(repo="acme/modern")
    tree = job.engine.begin_work()
    tree.commit()
    tree.write("a.txt")
    assert signal_of(job, "files_changed") == 2


@clause("progress.git-semantics", promise="git-settings")
@pytest.mark.parametrize(("change", "count"), [("dirty", 0), ("recorded", 1)])
def test_submodule_compares_by_recorded_commit(job, world, change, count):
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
    assert signal_of(job, "files_changed") == count


@clause("progress.no-index-lock", promise="no-index-lock")
@pytest.mark.parametrize("locked", [False, True], ids=["stale-stat-data", "run-holds-the-lock"])
def test_index_is_left_alone(job, worktree, world, locked):
    git_directory = Path(worktree.git("rev-parse", "--absolute-git-dir"))
    worktree.write("kite.py")
    os.utime(worktree.path / "README.md", (1, 1))  # tempts git to refresh the index
    if locked:
        (git_directory / "index.lock").touch()
    # Taking the lock creates a file here, which would move the directory's mtime.
    os.utime(git_directory, (1, 1))
    before = (git_directory / "index").read_bytes()
    assert (signal_of(job, "files_changed"), job.progress().get("files_changed")) == (1, 1)
    assert ((git_directory / "index").read_bytes(), git_directory.stat().st_mtime) == (before, 1)


@clause("progress.redaction", promise="redaction")
@pytest.mark.parametrize("place", ["path", "branch", "tracked", "untracked", "log", "reason"])
@each("prefix", {"github": "ghp_", "sk": "sk-"})
def test_secret_never_shows(talon, job, world, prefix, place):
    body = "Zq7" * 12
    secret = {place: prefix + body}.get
    path = world.root / secret("path", secret("reason", "tree"))
    tree = job.engine.begin_work(branch=f"issue-7/{secret('branch', 'fix')}", path=path)
    tree.commit(secret("tracked", "a.py"))
    tree.write(secret("untracked", "b.py"))
    job.engine.print(f"Using {secret('log', 'nothing')}\n")
    assert signal_of(job, "files_changed") == 2
    if place == "reason":
        shutil.rmtree(path)
    assert body not in text_of(talon.tool("talon_status"))
    assert body not in text_of(talon.tool("talon_progress", job_id=job.id))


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
    arrange(job.engine)
    assert_unknown(job, *SIGNALS)
    detail = job.progress()
    assert [detail.get(PROGRESS[part]) for part in ("diffstat", "untracked")] == ["unknown"] * 2


@clause("progress.absence", promise="absence")
def test_batch_has_no_single_worktree(talon, world):
    job = talon.batch()
    clone = world.git.workspace(REPO)
    announce(job.engine, job.engine.write_locator(clone, repo=REPO))
    assert_unknown(job, *SIGNALS)


@clause("progress.absence", promise="absence")
def test_run_without_a_worktree(talon, world):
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
    spoil(job.engine, worktree)
    assert_unknown(job, "files_changed")
    assert last_activity(job) != "unknown"


@clause("progress.absence")
@opinion("the README promises a bound on the walk, but not that it is under 250,000 entries")
def test_walk_over_its_bound(job, worktree):
    """The bound is the target's to choose. A quarter of a million entries must exceed it."""
    worktree.write(".gitignore", "many/\n")
    for number in range(250):
        directory = worktree.path / "many" / str(number)
        directory.mkdir(parents=True)
        (directory / "0").touch()
        for name in range(1, 1000):
            os.link(f"{directory}/0", f"{directory}/{name}")
    assert_unknown(job, "last_activity_at")
    assert signal_of(job, "files_changed") == 1
