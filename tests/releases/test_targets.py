"""Every kind of target, and the kit itself installed in the ways that users install it."""

import os
import sys

import pytest
from uv import find_uv_bin

from checkout import ROOT, release
from support import call, committed, copy_of_the_reference, edit
from talon_conformance.targets.resolve import resolve

pytestmark = pytest.mark.releases
QUICK = ("--clause", "history.empty")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The reference, less the host that it requires, which takes long to install."""
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    copy = copy_of_the_reference(tmp_path)
    edit(copy / "pyproject.toml", '"kestrel-feature-workflows>=0.7,<0.8",', "")
    return copy


def test_folder_is_never_judged_stale(cli, project):
    cli("run", "--target", project, *QUICK)
    edit(project / "talon_reference/jobs/history.py", '"complete": True', '"complete": False')
    said = cli("run", "--target", project, *QUICK, exits=1)
    assert all(
        part in said for part in ("clause:", "expected:", "observed:", "last events:", "rerun:")
    )


def test_wheel_and_git_url(cli, project, tmp_path):
    url = committed(project)
    call(find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, project)
    for target in (url, *tmp_path.glob("*.whl")):
        assert "ok  wakes the agent" in cli("doctor", "--target", target)


def test_interpreter(cli):
    python = resolve(release("0.3.1")).installation.python
    assert "kestrel-feature-talon 0.3.1" in cli("run", "--target", python, *QUICK)
    assert "no installed distribution" in cli("run", "--target", sys.executable, exits=3)


def test_target_that_cannot_be_installed_or_imported_exits_3(cli, project):
    assert "99.9" in cli("run", "--target", release("99.9"), exits=3)
    (project / "talon_reference/tools/jobs.py").write_text("import nowhere\n")
    assert "No module named 'nowhere'" in cli("run", "--target", project, *QUICK, exits=3)


def test_unsupported_sovereign_exits_3(cli):
    said = cli("run", "--target", release("0.2.0"), "--host", "sovereign", *QUICK, exits=3)
    assert "the target has 0.52.0" in said


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_kit_works_installed_outside_the_checkout(tmp_path, source):
    uv, environment = find_uv_bin(), tmp_path / "venv"
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(uv, "build", "--out-dir", tmp_path, ROOT)
        (wanted,) = tmp_path.glob("*.whl")
    call(uv, "venv", "--python", sys.executable, environment)
    call(uv, "pip", "install", "--python", environment, "-c", ROOT / "constraints.txt", wanted)
    clean = {"cwd": tmp_path, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    command = environment / "bin" / "talon-conformance"
    assert "Conforms in" in call(command, "run", *QUICK, "--html", "page", **clean)
    assert "is not reproduced" in call(command, "replay", "wedged-engine", **clean)
    groups = "from importlib.metadata import entry_points as e; print(e().groups)"
    assert "kestrel_sovereign." not in call(environment / "bin" / "python", "-c", groups, **clean)
