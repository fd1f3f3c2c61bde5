"""What is judged is what a build of the folder gives, whatever the cache has been through."""

import shutil
import subprocess
import sys

import pytest

from local_projects import by_url, project, said_by
from support import call, committed, copy_of_the_reference, edit
from talon_conformance.targets.resolve import resolve

pytestmark = pytest.mark.releases
HATCH = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
PACKS = HATCH + '[tool.hatch.build.targets.wheel]\npackages = ["{}"]'


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))


def packed(target, package):
    root = target.code.with_name(package)
    files = (it for it in root.rglob("*") if it.is_file() and it.suffix != ".pyc")
    return {str(it.relative_to(root)): (it.read_text(), it.stat().st_mode & 0o100) for it in files}


@pytest.mark.parametrize("name", ["top", "lib"])
def test_hidden_files_and_modes_are_part_of_the_code(tmp_path, name):
    lib = project(tmp_path, "lib", PACKS.format("lib"))
    top = project(tmp_path, "top", f"{by_url('lib', lib.as_uri())}\n{PACKS.format('top')}")
    with (top / "pyproject.toml").open("a") as recipe:
        recipe.write("[tool.hatch.metadata]\nallow-direct-references = true\n")
    package = tmp_path / f"the {name}" / name
    (package / ".deep").mkdir()
    hidden, digests = package / ".deep/.rules", {resolve(str(top)).identity.digest}
    for change, expected in (
        (lambda: hidden.write_text("old"), ("old", 0)),
        (lambda: hidden.write_text("new"), ("new", 0)),
        (lambda: hidden.chmod(0o755), ("new", 0o100)),
    ):
        change()
        target = resolve(str(top))
        assert packed(target, name)[".deep/.rules"] == expected
        digests.add(target.identity.digest)
        del target
    assert len(digests) == 4
    (package.parent / ".gitignore").write_text(".deep\n")
    assert ".deep/.rules" not in packed(resolve(str(top)), name)


def test_folder_called_dist_counts_if_the_backend_packs_it(tmp_path):
    top = project(
        tmp_path, "top", PACKS.format("top") + '\nforce-include = {"dist" = "top/assets"}'
    )
    with (top / "pyproject.toml").open("a") as recipe:
        recipe.write('[tool.hatch.build.targets.sdist]\nforce-include = {"dist" = "dist"}\n')
    (top / "dist").mkdir()
    for name, text in (("a.js", "old"), ("a.js", "new"), ("b.js", "more")):
        (top / "dist" / name).write_text(text)
        assert packed(resolve(str(top)), "top")[f"assets/{name}"] == (text, 0)


def test_build_code_sees_every_edit(tmp_path):
    top = project(tmp_path, "top")
    (top / "setup.py").write_text(
        "import pathlib, setuptools\n"
        "word = pathlib.Path('top/word.py')\n"
        "word.write_text(word.read_text().replace('rude', 'polite'))\n"
        "setuptools.setup()\n"
    )
    resolve(str(top))
    (top / "top/word.py").write_text("print('rude')\n")
    assert said_by(resolve(str(top)), "top.word") == "polite"


def test_version_from_git_follows_a_tag(tmp_path):
    backend = HATCH.replace('"hatchling"', '"hatchling", "hatch-vcs"')
    source = '\n[tool.hatch.version]\nsource = "vcs"'
    top = project(tmp_path, "top", PACKS.format("top").replace(HATCH, backend) + source)
    edit(top / "pyproject.toml", 'version = "1"', 'dynamic = ["version"]')
    committed(top)
    resolve(str(top))
    call("git", "tag", "v7.1", cwd=top)
    assert resolve(str(top)).identity.version == "7.1"


@pytest.mark.parametrize("name", ["top", "lib"])
def test_target_in_use_never_changes(tmp_path, name):
    project(tmp_path, "lib")
    source = '[tool.uv.sources]\ntalon-test-lib = { path = "../the lib", editable = true }'
    top = project(tmp_path, "top", f'dependencies = ["talon-test-lib"]\n{source}')
    first = resolve(str(top))
    (tmp_path / f"the {name}" / name / "word.py").write_text("print('new')\n")
    second = resolve(str(top))
    assert [said_by(it, f"{name}.word") for it in (first, second)] == ["old", "new"]


def rewrite(paths, text):
    for path in [it for it in paths if it.is_file() and not it.is_symlink()]:
        path.unlink()  # it may be a hard link into uv's own cache
        if text is not None:
            path.write_text(text)


DAMAGE = {
    "own-file": lambda cache: rewrite(cache.rglob("top/word.py"), "print('bad')\n"),
    "stray-file": lambda cache: (next(cache.rglob("site-packages/top")) / "more.py").touch(),
    "dependency": lambda cache: rewrite(cache.rglob("idna/core.py"), None),
    "metadata": lambda cache: rewrite(cache.rglob("entry_points.txt"), ""),
    "records": lambda cache: rewrite(cache.rglob("*.json"), '{"'),
    "environment": lambda cache: rewrite(cache.rglob("pyvenv.cfg"), None),
    "support": lambda cache: shutil.rmtree(next(cache.rglob("respx"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_cache_entry_is_built_again(tmp_path, damage, steady_index):
    def state():
        target = resolve(str(top))
        has_support = (target.installation.support / "respx/__init__.py").exists()
        return target.identity, said_by(target, "idna, top.word"), has_support

    top = project(tmp_path, "top", 'dependencies = ["idna"]')
    before = state()
    DAMAGE[damage](tmp_path / "cache")
    assert state() == before == (before[0], "old", True)


def test_damaged_cache_does_not_fail_the_reference(cli, tmp_path):
    cli("run", "--clause", "history.empty")
    for path in (it for it in (tmp_path / "cache").rglob("*") if it.is_file()):
        path.write_bytes(b"\xff\0")
    cli("run", "--clause", "history.empty")


def test_unreadable_folder_beside_the_code_is_left_alone(tmp_path):
    top = project(tmp_path, "top", PACKS.format("top"))
    (top / ".gitignore").write_text("volume\n")
    (top / "volume").mkdir(mode=0)
    # Root could read it all the same.
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    readable = subprocess.run(["ls", top / "volume"], capture_output=True).returncode == 0
    script = f"from talon_conformance.targets.resolve import resolve; resolve({str(top)!r})"
    for _ in range(2):
        call(*powerless * readable, sys.executable, "-c", script)


@pytest.fixture
def feature(tmp_path):
    copy = copy_of_the_reference(tmp_path)
    edit(copy / "pyproject.toml", '"kestrel-feature-workflows>=0.7,<0.8",', "")
    return copy


def test_tracebacks_point_into_the_folder(cli, feature, tmp_path):
    module, hook = feature / "talon_reference/feature.py", "def initialize(self) -> None:\n"
    edit(module, hook, f"{hook}        1 / 0\n")
    words = ("run", "--target", feature, "--clause", "history.empty", "--watchdog", 3)
    said = [cli(*words, "-s", exits=1)]
    edit(module, "1 / 0", "while True: pass")
    said.append(cli(*words, exits=1))
    module.write_text("1 / 0\n")
    said.append(cli(*words, exits=3))
    for text in said:
        assert (str(module) in text, "site-packages/talon_ref" in text) == (True, False), text


def test_run_on_an_interpreter_gives_no_verdict_if_its_code_is_edited(cli, feature):
    """The kit cannot take a snapshot there."""
    with (feature / "talon_reference/feature.py").open("a") as module:
        module.write("with open(__file__, 'a') as own:\n    own.write('#')\n")
    target = resolve(str(feature))
    words = ("run", "--target", target.installation.python, "--clause", "history.empty")
    assert "changed during the run" in cli(*words, exits=3)
