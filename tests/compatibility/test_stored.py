"""What a release stored opens, whole."""

import json
import shutil
import tomllib

import pytest

from compatibility import state
from compatibility.record import CHOSEN
from support import cases_in
from talon_conformance._scenario import file
from talon_conformance.vocabulary import REPO, Talon, text_of


def kept_of(found, stored):
    """`found`, less the keys that later releases added."""
    if isinstance(found, dict) and isinstance(stored, dict):
        return {key: kept_of(found[key], stored[key]) for key in found if key in stored}
    if isinstance(found, list) and isinstance(stored, list) and len(found) == len(stored):
        return [kept_of(*pair) for pair in zip(found, stored, strict=True)]
    return found


def test_report_is_converted_whole(cli, tmp_path, record, recorded):
    forms = ("json", "junit", "markdown", "html")
    cli("merge", record / "report.json", *(f"--{form}={form}" for form in forms))
    stored = recorded("report")
    assert kept_of(json.loads((tmp_path / "json").read_bytes()), stored) == stored
    for form in ("junit", "html"):
        assert all(case_id in (tmp_path / form).read_text() for case_id in known_in(record))
    assert f"Known failures ({len(known_in(record))})" in (tmp_path / "markdown").read_text()


def test_report_shows_in_a_matrix(cli, tmp_path, record):
    cli("matrix", record / "report.json", "--json", "matrix")
    rows = json.loads((tmp_path / "matrix").read_bytes())["clauses"]
    assert {case for row in rows for case in row["cells"][0]["failed"]} == known_in(record).keys()
    assert {row["cells"][0]["status"] for row in rows} == {"passed", "known-failure"}


def test_shards_merge(cli, tmp_path, record):
    cli("merge", record / "shard-2.json", record / "shard-1.json", "--json", "whole")
    stored = cases_in(record / "shard-1.json") | cases_in(record / "shard-2.json")
    assert stored.keys() == cases_in(record / "report.json").keys()
    assert kept_of(cases_in(tmp_path / "whole"), stored) == stored


def known_in(record):
    """The reason of each known failure."""
    cases = cases_in(record / "report.json").values()
    return {case["id"]: case["known_because"] for case in cases if case["known_because"]}


def test_baseline_names_its_failures(cli, tmp_path, record):
    cli("run", *CHOSEN, "--baseline", record / "baseline.toml", "--json", "report", exits=1)
    stale = json.loads((tmp_path / "report").read_bytes())["stale_baseline"]
    assert stale == dict.fromkeys(known_in(record), "now passes") != {}


def test_baseline_keeps_its_reasons_when_it_is_rewritten(cli, tmp_path, record):
    path = shutil.copy(record / "baseline.toml", tmp_path / "known.toml")
    cli("run", "--clause", "history.empty", "--write-baseline", path)
    entries = tomllib.loads(path.read_text())["known_failures"]
    reasons = {key: it if isinstance(it, str) else it["reason"] for key, it in entries.items()}
    assert reasons == known_in(record)


def test_explored_scenario_is_read_whole_and_replayed(cli, record):
    stored = tomllib.loads((record / "explored.toml").read_text())
    read = tomllib.loads(file.dumps(file.read(record / "explored.toml")))
    assert read | {"format": stored["format"]} == stored
    assert "The incident is not reproduced." in cli("replay", record / "explored.toml")


def test_agent_boots_on_its_state(world, recorded):
    world.git.provision(REPO)
    state.unpack(world, recorded("agent-state"), replacing=world.agent.directory)
    world.agent.config = None
    talon = Talon(world).boot()
    runs = {run["issue"]: run for run in talon.finished().values()}
    dispositions = {issue: run["disposition"] for issue, run in runs.items()}
    assert dispositions == {1: "completed", 2: "blocked", 3: "unknown", 4: "completed"}
    assert talon.jobs()[runs[3]["job_id"]]["status"] == "cancelled"
    assert "Metres or feet?" in text_of(talon.jobs()[runs[2]["job_id"]])
    assert "own words" in text_of(talon.tool("talon_job_log", job_id=runs[4]["job_id"]))
    assert "paused" in talon.try_claim().error
    talon.tool("talon_resume")
    assert talon.claim().engine.options.max_turns == 61
    assert talon.errors() == []


@pytest.fixture
def operator_runs(world, recorded):
    """The host's own record of the runs comes from telling the story again, in other words."""
    over, *_ = runs = state.operator_story(world, "Retold", model="opus")
    state.unpack(world, recorded("operator-state"), replacing=over.operator.state_root)
    over.operator.boot()
    return runs


def test_operator_host_boots_on_its_state(operator_runs):
    over, unseen, queued = operator_runs
    unseen.reach("succeeded")
    for run, words in ((over, "Stored first"), (unseen, "Stored second")):
        assert run.detail["result"]["disposition"] == "completed"
        assert words in run.get("/logs").text
        assert words in "".join(artifact.text for artifact in run.artifacts().values())
    started = queued.engine().options
    assert (started.issue, started.model) == (3, "sonnet")
