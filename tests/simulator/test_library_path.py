"""A Python from actions/setup-python may need LD_LIBRARY_PATH in order to start."""

import sys
from dataclasses import replace

from talon_conformance.vocabulary import Talon
from talon_simulator.simulator import Simulator


def test_python_that_needs_it_runs_a_host(talon_installation, tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = /opt/needed ] && exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/needed")
    installation = replace(talon_installation, python=python)
    with Simulator() as simulator, simulator.world(installation) as world:
        assert Talon(world).boot().jobs() == {}
        assert world.agent.environment["LD_LIBRARY_PATH"] == "/opt/needed"
