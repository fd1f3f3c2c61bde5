"""An edit to a folder target is judged at once, by the cases that can see it, and never stale."""

import json
import queue
import signal
import subprocess
import sys
import threading
from importlib.metadata import distributions

import pytest

from local_projects import by_url, project, said_by
from support import cases_in, copy_of_the_reference, edit
from talon_conformance._run.runner import all_cases
from talon_conformance.targets.resolve import resolve

pytestmark = pytest.mark.releases
PAUSE = ("--clause", "dispatch.pause")
SELECTION = (*PAUSE, "--case", "job.status/log_gives_the_last_lines")
LOG_BUG = ("job.log_tail, lines)", "job.log_tail, lines + 1)")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))


def after(top, change):
    """The target, and the first word of each slow step that readying it took."""
    resolve(str(top))
    change()
    notes = []
    return resolve(str(top), notify=notes.append), [note.split()[0] for note in notes]


def test_edit_needs_no_build_and_leaves_no_old_byte_code(tmp_path):
    top = project(tmp_path, "top")
    before = resolve(str(top)).identity
    for word in ("one", "two", "old"):
        target, steps = after(top, lambda: (top / "top/word.py").write_text(f"print('{word}')\n"))  # noqa: B023
        python = [target.installation.python, "-Ec", "import top.word"]
        assert (subprocess.check_output(python, text=True), steps) == (f"{word}\n", [])
        assert (target.identity == before) == (word == "old")
        del target  # or its environment would have to stay as it is


@pytest.mark.parametrize("name", ["baseline.toml", "report.json", "notes/today.md"])
def test_edit_beside_the_code_needs_nothing(tmp_path, name):
    top = project(tmp_path, "top", '[tool.setuptools]\npackages = ["top"]')
    (top / "notes").mkdir()
    (top / name).write_text("old")
    assert after(top, lambda: (top / name).write_text("new"))[1] == []


def test_new_or_removed_module_needs_only_a_build(tmp_path):
    top = project(tmp_path, "top")
    target, steps = after(top, lambda: (top / "top/word.py").rename(top / "top/other.py"))
    assert (said_by(target, "top.word"), said_by(target, "top.other")) == ("", "old")
    assert steps == ["Building"]
    del target
    target, steps = after(top, lambda: (top / "top/other.py").write_text("print('new')"))
    assert (said_by(target, "top.other"), steps) == ("new", [])


@pytest.mark.parametrize(
    ("source", "file", "text"),
    [('attr = "top.NUMBER"', "top/__init__.py", 'NUMBER = "{}"'), ('file = "N"', "N", "{}")],
)
def test_version_that_a_build_reads_is_kept_true(tmp_path, source, file, text):
    top = project(tmp_path, "top", f"[tool.setuptools.dynamic]\nversion = {{ {source} }}")
    edit(top / "pyproject.toml", 'version = "1"', 'dynamic = ["version"]')
    (top / file).write_text(text.format("1.5"))
    target, _ = after(top, lambda: (top / file).write_text(text.format("1.6")))
    assert target.identity.version == "1.6"


def test_code_that_a_build_generates_is_generated_again(tmp_path):
    top = project(tmp_path, "top")
    (top / "setup.py").write_text(
        "import pathlib, setuptools, setuptools.command.build_py as usual\n"
        "class Shouting(usual.build_py):\n"
        "    def run(self):\n"
        "        super().run()\n"
        "        for path in pathlib.Path(self.build_lib).rglob('w*.py'):\n"
        "            path.write_text(path.read_text().replace(')', '.upper())'))\n"
        "setuptools.setup(cmdclass={'build_py': Shouting})\n"
    )
    target, _ = after(top, lambda: (top / "top/word.py").write_text("print('new')\n"))
    assert said_by(target, "top.word") == "NEW"


def test_dependencies_follow_the_project(tmp_path):
    top, needs = project(tmp_path, "top"), by_url("lib", project(tmp_path, "lib").as_uri())
    target, _ = after(top, lambda: edit(top / "pyproject.toml", '"1"', f'"1"\n{needs}'))
    assert said_by(target, "lib.word") == "old"
    target, _ = after(top, lambda: edit(top / "pyproject.toml", needs, ""))
    places = list(map(str, target.installation.python.parents[1].glob("lib/*/site-packages")))
    assert {it.name for it in distributions(path=places)} == {"talon-test-top"}


def break_the_log(feature):
    edit(feature / "talon_reference/tools/jobs.py", *LOG_BUG)


def test_changed_runs_what_can_see_an_edit(cli, tmp_path):
    feature = copy_of_the_reference(tmp_path)

    def changed(*words, exits=0):
        words = ("run", "--target", feature, "--changed", "--json", "r.json", *SELECTION, *words)
        return cli(*words, exits=exits), set(cases_in(tmp_path / "r.json"))

    said, everything = changed()
    assert "since no whole run has recorded" in said
    assert "partial" not in said
    said, ran = changed()
    assert ran == set()
    assert f"partial: {len(everything)} unaffected cases left out" in said

    break_the_log(feature)
    assert changed(exits=1)[1] == {SELECTION[-1]}
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert report["unaffected"] == len(everything) - 1
    assert report["selection"] == {"profiles": [], "clauses": [], "cases": [SELECTION[-1]]}

    (feature / "talon_reference/notes.md").write_text("A data file.")
    said, ran = changed(exits=1)
    assert ("a data file" in said, ran) == (True, everything)
    # Mended and broken again, it is as it was recorded, and it failed then.
    edit(feature / "talon_reference/tools/jobs.py", *reversed(LOG_BUG))
    assert changed()[1] == {SELECTION[-1]}
    break_the_log(feature)
    assert changed(exits=1)[1] == {SELECTION[-1]}

    cli("run", "--target", feature, *SELECTION, "--write-baseline", "known.toml")
    assert changed("--baseline", "known.toml")[1] == set()
    assert "since the seed changed" in changed("--seed", 1, exits=1)[0]


def test_case_that_starts_a_python_sees_every_edit(cli, tmp_path):
    feature = copy_of_the_reference(tmp_path)
    case = next(it for it in all_cases() if it.startswith("triggers.timeout/"))
    words = ("run", "--target", feature, "--changed", "--json", "r.json", *PAUSE, "--case", case)
    cli(*words)
    break_the_log(feature)
    cli(*words)
    assert set(cases_in(tmp_path / "r.json")) == {case}


def test_watch_judges_each_save_and_outlives_a_broken_one(tmp_path):
    feature = copy_of_the_reference(tmp_path)
    report, lines = feature / "report.json", queue.Queue()
    words = ["run", "--target", str(feature), "--watch", "--json", str(report), *SELECTION]
    watcher = subprocess.Popen(
        [sys.executable, "-um", "talon_conformance", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    threading.Thread(target=lambda: [*map(lines.put, watcher.stdout)], daemon=True).start()

    def next_run():
        said = ""
        while "Waiting for the next save" not in said:
            said += lines.get(timeout=300)
        return said

    try:
        assert "Conforms" in next_run()
        break_the_log(feature)
        assert f"FAILED {SELECTION[-1]}" in next_run()
        edit(feature / "talon_reference/tools/jobs.py", LOG_BUG[1], "???")
        assert "SyntaxError" in next_run()
        assert report.read_text() == ""
        edit(feature / "talon_reference/tools/jobs.py", "???", LOG_BUG[0])
        assert "Conforms" in next_run()
        assert set(cases_in(report)) == {SELECTION[-1]}
    finally:
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(60) == 130


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--changed --shard 1/2", "--shard cannot be used with --changed"),
        ("--watch --write-baseline b.toml", "--write-baseline cannot be used with"),
        ("--watch --target kestrel-feature-talon==0.3.1", "needs code in a folder"),
    ],
)
def test_what_cannot_be_combined(cli, words, said):
    assert said in cli("run", *words.split(), exits=2)
