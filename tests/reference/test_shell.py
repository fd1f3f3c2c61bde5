"""`talon-reference`, on the state that an agent keeps."""

import json
import os
import signal

import pytest

from kestrel_project import Project
from support import HOSTILE
from talon_conformance.operating import Operator
from talon_conformance.vocabulary import Talon


@pytest.fixture
def project(talon):
    return Project(talon.world)


@pytest.fixture
def plain_engine(talon):
    """A simulated engine answers only while the test drives the world, and health runs it."""
    talon.world.engine.executable.write_text("#!/bin/sh\necho 1.0\n")


def outcomes(project, *words, **options):
    return {job["id"]: job["outcome"] for job in project.json("jobs", *words, **options)["jobs"]}


def registry_of(talon):
    return talon.agent.directory / "talon_jobs" / "jobs.json"


def edit_registry(talon, change):
    talon.agent.crash()
    records = json.loads(registry_of(talon).read_text())
    change(records)
    registry_of(talon).write_text(json.dumps(records))


def test_jobs_says_how_each_stands_while_the_agent_is_down_and_writes_nothing(talon, project):
    asking, killed, running = (talon.claim(issue) for issue in (1, 2, 3))
    talon.agent.crash()
    asking.engine.finish("blocked", "Metres or feet?")
    killed.engine.kill_group()
    before = talon.agent.state_files()
    assert outcomes(project) == {
        asking.id: "blocked",
        killed.id: "finished_unknown",
        running.id: "running",
    }
    [line] = [it for it in project.run("jobs").splitlines() if asking.id[:8] in it]
    assert all(word in line for word in ("Kite", "blocked", "acme/kite#1", "Metres or feet?"))
    assert list(outcomes(project, "--running")) == [running.id]
    assert talon.agent.state_files() == before


def test_limit_leaves_out_only_older_jobs_that_have_ended(talon, project):
    running, *ended, latest = (talon.claim(issue) for issue in (1, 2, 3, 4))
    for job in ended:
        job.engine.finish()
    talon.world.advance(120)
    assert outcomes(project, "--limit", 1).keys() == {running.id, ended[1].id, latest.id}
    assert "1 older" in project.run("jobs", "--limit", 1)


def test_every_agent_and_the_console_are_listed(talon):
    other = Talon(talon.world, talon.world.add_agent("Wren")).boot()
    project, operator = Project(talon.world, other.agent), Operator(talon.world).boot()
    project.write_roster(**operator.console.setup.talon)
    run = operator.launch(issue=1)
    mine, theirs = talon.claim(2), other.claim(3)
    owners = {job["id"]: job["agent"] for job in project.json("jobs")["jobs"]}
    assert owners == {run.id: "(console)", mine.id: "Kite", theirs.id: "Wren"}
    assert list(outcomes(project, "--agent", "wren")) == [theirs.id]
    assert "Kite, Wren" in project.run("jobs", "--agent", "Lark", exits=2)


def test_consoles_run_shows_a_cancel_from_the_shell(talon, project):
    operator = Operator(talon.world).boot()
    project.write_roster(**operator.console.setup.talon)
    run = operator.launch()
    project.run("cancel", run.id[:10])
    talon.world.settle_after_input()
    run.reach("failed")
    assert operator.listed("?outcome=cancelled") == [run.id]


def test_project_is_found_as_sovereign_finds_it(talon, project, tmp_path):
    expected = {talon.claim().id: "running"}
    (below := project.directory / "logs" / "old").mkdir(parents=True)
    assert outcomes(project, cwd=below) == expected
    assert outcomes(project, cwd=tmp_path, KESTREL_HOME=str(project.directory)) == expected
    assert outcomes(project, "--project", project.directory, cwd=tmp_path) == expected
    assert "--project" in project.run("jobs", "--project", tmp_path, exits=2)
    (project.directory / "multi_agent.toml").rename(moved := below / "roster.toml")
    assert outcomes(project, KESTREL_MULTI_AGENT_CONFIG=str(moved)) == expected
    assert outcomes(project, KESTREL_DB_PATH=str(talon.agent.directory)) == expected


@pytest.mark.parametrize("roster", ["agents = 3", "[agents.Kite]\ndata_dir = 3", "[agents"])
def test_broken_roster_is_named(project, roster):
    (project.directory / "multi_agent.toml").write_text(roster)
    assert "multi_agent.toml" in project.run("jobs", exits=1)


def test_damage_is_an_error_and_hides_no_other_job(talon, project):
    good, bad = talon.claim(1), talon.claim(2)
    edit_registry(talon, lambda records: records[bad.id].update(started_at="soon"))
    answer = project.json("jobs", exits=1)
    assert [job["id"] for job in answer["jobs"]] == [good.id]
    assert bad.id in answer["problems"][0]
    registry_of(talon).write_text("{")
    assert "not valid JSON" in project.run("jobs", exits=1)


def test_start_of_an_id_must_fit_one_job(talon, project):
    job = talon.claim()
    job.engine.print("Planning\n")
    edit_registry(talon, lambda records: records.update({job.id[:6] + "twin": records[job.id]}))
    assert project.run("log", f"talon:{job.id[:7].upper()}").endswith("Planning\n")
    assert job.id in project.run("cancel", job.id[:6], exits=2)
    assert "no job" in project.json("cancel", "zz", exits=2)["error"]
    project.run("cancel", "", exits=2)
    assert job.engine.alive


def test_log_is_masked_and_cannot_drive_the_terminal(talon, project):
    job, token = talon.claim(), talon.world.github.token
    (project.directory / ".env").write_text("SHOP_PASSWORD=correct-horse-battery\n")
    job.engine.print(f"one\ntwo {token} correct-horse-battery\n{HOSTILE}\x9b2J\x1b]0;x\x07\n")
    job.engine.finish("failed", f"{token} \x1b[2J\x9b2J")
    for said in (project.run("log", job.id), project.run("jobs")):
        assert "[REDACTED]" in said
        assert [it for it in (token, "horse", "\x1b", "\x9b", "\0", "\u202e") if it in said] == []
    assert "two [REDACTED] [REDACTED]" in project.json("log", job.id)["content"]


def test_log_gives_as_many_lines_as_asked_for(talon, project):
    job = talon.claim()
    lines = [f"line {number} of the run\n" for number in range(9000)]
    job.engine.print("".join(lines))
    assert project.run("log", job.id, "--lines", 2) == "".join(lines[-2:])
    assert project.run("log", job.id, "--lines", 8999) == "".join(lines[1:])
    assert "at least 1" in project.run("log", job.id, "--lines", 0, exits=2)


def test_follow_masks_a_secret_that_comes_in_halves_and_ends_with_the_job(talon, project):
    job, token = talon.claim(), talon.world.github.token
    job.engine.print(f"Planning\nkey {token[:12]}")
    with project.start("log", job.id, "--follow", "--lines", 2) as follower:
        try:
            assert follower.stdout.readline() == "Planning\n"
            job.engine.print(f"{token[12:]}\nlast words")
            assert follower.stdout.readline() == "key [REDACTED]\n"
            job.engine.exit(1)
            assert follower.communicate(timeout=60)[0] == "last words"
        finally:
            follower.kill()
    assert follower.returncode == 0


def test_interrupted_follow_leaves_the_job_alone(talon, project):
    job = talon.claim()
    job.engine.print("Planning\n")
    with project.start("log", job.id, "-f", "-n", 1) as follower:
        try:
            follower.stdout.readline()
            follower.send_signal(signal.SIGINT)
            assert (follower.communicate(timeout=60), follower.returncode) == (("", ""), 130)
        finally:
            follower.kill()
    assert job.engine.alive


@pytest.mark.parametrize("is_down", [False, True], ids=["up", "down"])
@pytest.mark.breaks("nothing-foreign-is-signalled")  # the trace cannot see the command
def test_cancel_stops_one_job_and_the_agent_agrees(talon, project, is_down):
    job, other = talon.claim(1), talon.claim(2)
    if is_down:
        talon.agent.crash()
    assert project.json("cancel", job.id[:8])["cancelled"] is True
    talon.world.settle_after_input()
    assert (job.engine.alive, other.engine.alive) == (False, True)
    if is_down:
        talon.boot()
    assert talon.tool("talon_progress", job_id=job.id).data["status"] == "cancelled"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
def test_cancel_as_another_user_is_refused_since_it_would_lock_the_agent_out(talon, project):
    job = talon.claim()
    os.chown(registry_of(talon).parent, 12345, -1)
    assert "as that user" in project.run("cancel", job.id, exits=1)
    assert job.engine.alive


@pytest.mark.usefixtures("plain_engine")
def test_health_gives_the_tools_verdict_with_an_exit_code(talon, project):
    talon.agent.crash()
    assert project.run("health").startswith("Kite: Talon is ready.")
    assert "schedule" in project.json("health")["not_checked"]
    with talon.world.settings.path.open("a") as settings:
        settings.write("\n[talon.polcy]\n")
    assert "talon.polcy" in project.run("health", exits=3)
    talon.world.settings.path.write_text("[talon")
    [report] = project.json("health", exits=1)["agents"]
    assert report["error"] == talon.boot().tool("talon_health").data["error"]


@pytest.mark.usefixtures("plain_engine")
def test_health_reads_the_agents_toml_before_its_first_start_and_notices_an_edit(talon, project):
    talon.agent.crash()
    declared = talon.agent.directory / "kestrel.toml"
    original = declared.read_text()
    declared.write_text('[features.talon.config]\nconfig_path = "/moved.toml"\n')
    assert "next start" in project.run("health", exits=3)
    declared.write_text(original)
    (talon.agent.directory / "talon_feature_config.toml").unlink()
    assert "Talon is ready." in project.run("health")
