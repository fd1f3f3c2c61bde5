import signal
import subprocess
import sys

import pytest

from checkout import ROOT
from talon_conformance.targets.resolve import resolve


@pytest.fixture(scope="session")
def talon_installation():
    return resolve("reference").installation


@pytest.fixture
def steady_index(monkeypatch):
    """For a test that compares two installations, between which the index may get a release."""
    monkeypatch.setenv("UV_CONSTRAINT", (ROOT / "constraints.txt").as_uri())


@pytest.fixture
def cli(tmp_path):
    """Runs the command in the test's directory. No command may ever show a traceback."""

    def run(*words, exits=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "talon_conformance", *map(str, words)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            **options,
        )
        said = done.stdout + done.stderr
        assert "Traceback" not in said, said
        assert done.returncode == exits, said
        return said

    return run


@pytest.fixture(scope="session", autouse=True)
def _children_can_be_interrupted():
    """A shell starts its background jobs with SIGINT ignored, and children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
