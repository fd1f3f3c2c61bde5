"""The kit in one environment with Sovereign, which brings a pytest plugin of its own."""

import os
import shutil
import sys

import pytest

from checkout import ROOT, release
from support import call
from talon_conformance.targets.resolve import resolve

pytestmark = pytest.mark.releases

# Loaded before Sovereign's plugin, whose imports it watches.
GUARD = """
import os, sys
attempts, environment = [], dict(os.environ)

def refuse(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        attempts.append(host)
        raise OSError("no network")

sys.addaudithook(refuse)
"""
OWN_TEST = """
import os, guard

def test_both_plugins_serve_one_test(talon, world, mock_agent, pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("kestrel")
    assert talon.claim().engine.environment.get("OF_THE_PROJECT") is None
    assert guard.attempts == []
    assert os.environ.get("GITHUB_TOKEN") == guard.environment.get("GITHUB_TOKEN")
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Sees both the kit and 0.3.1 with its Sovereign, and installs nothing into either."""
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    theirs = call(resolve(release("0.3.1")).installation.python, "-c", where).strip()
    environment = tmp_path_factory.mktemp("both")
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    ours = [it for it in sys.path if it and not it.startswith(sys.base_prefix + "/lib")]
    site = environment / call(python, "-c", where).strip()
    (site / "both.pth").write_text("\n".join([theirs, *ours]))
    return python


@pytest.fixture
def in_a_project(python, tmp_path):
    (tmp_path / ".env").write_text("GITHUB_TOKEN=of-the-project\nOF_THE_PROJECT=1\n")
    sealed = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    environment = os.environ | sealed | {"PYTHONDONTWRITEBYTECODE": "1"}
    return lambda *words: call(python, "-m", *words, cwd=tmp_path, env=environment)


def test_own_tests_pass_with_its_plugin_loaded(in_a_project, tmp_path):
    shutil.copy(ROOT / "docs" / "examples" / "test_my_feature.py", tmp_path)
    (tmp_path / "guard.py").write_text(GUARD)
    (tmp_path / "test_both.py").write_text(OWN_TEST)
    assert "2 passed" in in_a_project("pytest", "-q", "-p", "guard", "-p", "no:cacheprovider")


def test_run_never_loads_its_plugin(in_a_project, tmp_path):
    # Found first, in place of the plugin.
    trap = tmp_path / "kestrel_sovereign" / "testing" / "__init__.py"
    trap.parent.mkdir(parents=True)
    (trap.parents[1] / "__init__.py").touch()
    trap.write_text("raise SystemExit('the plugin was loaded')")
    with pytest.raises(AssertionError, match="the plugin was loaded"):
        in_a_project("pytest", "--collect-only", "-p", "no:cacheprovider")

    chosen = ("--clause", "history.empty", "-n", 2)  # each worker is a pytest of its own
    assert "Conforms" in in_a_project("talon_conformance", "run", *chosen)
