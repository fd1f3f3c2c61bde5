"""A target is judged by its code as it is now, wherever that code lives."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from local_projects import by_url, project, said_by
from support import call, committed
from talon_conformance.targets.resolve import resolve
from talon_simulator.errors import TargetUnusable

pytestmark = pytest.mark.releases


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))


def wheel_of(folder):
    call(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder / "dist", folder)
    return next((folder / "dist").glob("*.whl"))


def by_source(name, **keys):
    source = ", ".join([f'path = "../the {name}"', *(f"{k} = {v}" for k, v in keys.items())])
    known_as = f"talon-test-{name}"
    return f'dependencies = ["{known_as}"]\n[tool.uv.sources]\n{known_as} = {{ {source} }}'


WAYS = {
    "url": lambda at, lib: project(at, "top", by_url("lib", lib.as_uri())),
    "source": lambda at, lib: project(at, "top", by_source("lib")),
    "editable": lambda at, lib: project(at, "top", by_source("lib", editable="true")),
    "two-deep": lambda at, lib: project(
        at, "top", by_url("middle", project(at, "middle", by_source("lib")).as_uri())
    ),
    "from-a-wheel": lambda at, lib: wheel_of(project(at, "top", by_url("lib", lib.as_uri()))),
    "wheel": lambda at, lib: project(at, "top", by_url("lib", wheel_of(lib).as_uri())),
    "branch": lambda at, lib: project(at, "top", by_url("lib", committed(lib))),
}


@pytest.mark.parametrize("way", WAYS)
def test_change_in_a_local_dependency_is_judged(tmp_path, way):
    lib = project(tmp_path, "lib")
    spec = str(WAYS[way](tmp_path, lib))
    before = resolve(spec)
    assert said_by(before, "lib.word") == "old"
    (lib / "lib" / "word.py").write_text("print('new')\n")
    {"wheel": wheel_of, "branch": committed}.get(way, str)(lib)
    after = resolve(spec)
    assert said_by(after, "lib.word") == "new"
    assert after.identity.digest != before.identity.digest


def test_dependency_is_installed_again_only_when_it_changes(tmp_path):
    lib = project(tmp_path, "lib")
    spec, notes = str(WAYS["url"](tmp_path, lib)), []
    assert resolve(spec) == resolve(spec, notify=notes.append)
    assert notes == []
    (lib / "lib" / "word.py").unlink()
    assert said_by(resolve(spec), "lib.word") == ""
    shutil.rmtree(lib)
    with pytest.raises(TargetUnusable, match="cannot install"):
        resolve(spec)


def test_new_environment_takes_no_earlier_build(tmp_path):
    lib = project(tmp_path, "lib")
    resolve(spec := str(WAYS["url"](tmp_path, lib)))
    shutil.rmtree(tmp_path / "cache")
    (lib / "lib" / "word.py").write_text("print('new')\n")
    assert said_by(resolve(spec), "lib.word") == "new"


def test_digest_is_of_the_code_and_not_of_its_place(tmp_path):
    digests = set()
    for place in (tmp_path / "here", tmp_path / "there"):
        top = WAYS["editable"](place, lib := project(place, "lib"))
        (lib / "report.json").write_text(str(place))
        digests.add(resolve(str(top)).identity.digest)
    assert len(digests) == 1


@pytest.mark.parametrize("editable", [[], ["--editable"]])
def test_digest_covers_a_second_package_and_an_undeclared_one(tmp_path, editable):
    top = project(tmp_path, "top", '[tool.setuptools]\npackages = ["top", "second"]')
    shutil.copytree(top / "top", top / "second")
    lib, python = project(tmp_path, "lib"), tmp_path / "venv" / "bin" / "python"
    call(find_uv_bin(), "venv", "--python", sys.executable, tmp_path / "venv")
    digests = set()
    for changed in (top / "top", top / "second", lib / "lib"):
        (changed / "word.py").write_text("print('new')\n")
        wanted = [*editable, top, *editable, lib]
        call(find_uv_bin(), "pip", "install", "--python", python, "--reinstall", *wanted)
        digests.add(resolve(str(python)).identity.digest)
    assert len(digests) == 3


NEWER = f"3.{sys.version_info.minor + 1}"


@pytest.mark.parametrize("kind", ["folder", "wheel", "sdist", "git", "requirement", "dependency"])
def test_target_gets_the_newer_python_that_it_requires(tmp_path, monkeypatch, kind):
    found = subprocess.run([find_uv_bin(), "python", "find", f">={NEWER}"], capture_output=True)
    if found.returncode:
        pytest.skip(f"needs Python {NEWER} or later on PATH")
    requires = f'requires-python = ">={NEWER}"'
    if kind == "dependency":
        requires = by_url("lib", project(tmp_path, "lib", requires).as_uri())
    top = project(tmp_path, "top", requires)
    specs = {
        "wheel": wheel_of(top),
        "sdist": top / "dist/talon_test_top-1.tar.gz",
        "git": committed(top),
    }
    if kind == "requirement":
        monkeypatch.setenv("UV_FIND_LINKS", (top / "dist").as_uri())
    target = resolve(str({**specs, "requirement": "talon-test-top==1"}.get(kind, top)))
    minor = call(target.installation.python, "-c", "import sys; print(sys.version_info.minor)")
    assert int(minor) > sys.version_info.minor


def test_message_names_the_python_that_is_missing(cli, tmp_path):
    top = project(tmp_path, "top", 'requires-python = ">=3.99"')
    said = cli("doctor", "--target", top, exits=3)
    assert ">=3.99" in said
    assert "Put a Python that it accepts on PATH" in said
