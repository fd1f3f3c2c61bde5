"""Each command once. `make test-lowest` runs this on the oldest dependencies that are allowed."""

import pytest

from support import copy_of_the_reference, edit
from talon_conformance.cli.app import _COMMANDS

pytestmark = pytest.mark.releases
QUICK = ("--clause", "history.empty")


def test_help_lists_each_command(cli):
    assert set(_COMMANDS) <= set(cli("--help").split())
    assert "--baseline" in cli("run", "--help")


def test_folder_is_installed_judged_and_reported(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    feature = copy_of_the_reference(tmp_path)
    edit(feature / "pyproject.toml", '"kestrel-feature-workflows>=0.7,<0.8",', "")
    edit(feature / "talon_reference/jobs/history.py", '"complete": True', '"complete": False')
    run = ("run", "--target", feature, *QUICK)
    cli(*run, "--write-baseline", "known.toml", "--coverage", "--record", "seen.json")
    cli(*run, "--baseline", "known.toml", "--json", "r.json", "--junit", "r.xml")
    cli("merge", "r.json", "--html", "r.html", "--markdown", "r.md")
    assert "history.empty" in cli("matrix", "r.json", "reference", *QUICK)
    assert "complete" in cli("diff", "reference", "seen.json", exits=1)


def test_stories_are_played_and_read_back(cli, tmp_path):
    assert "wakes the agent" in cli("doctor")
    assert "is not reproduced" in cli("replay", "blocked-reported-done", "--html", "page")
    cli("explore", "--steps", 20, "-n", 1)
    (tmp_path / "multi_agent.toml").write_text('[agents.Kite]\ndata_dir = "kite"\n')
    (tmp_path / "kite").mkdir()
    assert "Kite scans no repository" in cli("rehearse", ".", exits=2)
