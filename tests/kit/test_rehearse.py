import re
import shutil
from pathlib import Path

import pytest

from bench.sample_project import REPO, SECRET, Project, append
from projects import PLAYED_MISTAKES, replace
from talon_conformance._project.project import Project as Files
from talon_conformance._rehearse.rehearsal import Rehearsal

OWN_KEYS = 'allow_triggers = true\ntrigger_variables = ["NPM_*"]\n'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def fleet(tmp_path):
    return Project(tmp_path, ["Emma", "Nell", "Otto"])


def own_settings(project, name, *, extra="", parent="projects"):
    path = project.root / f"{name}.toml"
    path.write_text(project.settings.read_text().replace("srv/projects", f"srv/{parent}") + extra)
    replace(project.toml(name), "talon.toml", path.name)


def test_project_by_the_docs_would_dispatch_and_is_only_read(cli, project, tmp_path):
    append(project.settings, f'[talon.policy]\napi_key = "{SECRET}"\n{OWN_KEYS}')
    project.store([{}])
    before = project.files()
    said = cli("rehearse", project.root, "--keep-world")
    assert "Emma would dispatch, provided that these exist" in said
    assert "7 days of 7" in said
    assert re.findall(r"a grant for (\w+)", said) == [
        *("talon_get_config", "workflow_define", "workflow_list_definitions", "workflow_run"),
        "talon_coordinator_feature",
    ]
    assert "a schedule for signal_dispatch" in said
    assert project.files() == before
    kept = Path(re.search(r"kept in (\S+)", said)[1])
    contents = [path.read_bytes() for path in kept.rglob("*") if path.is_file()]
    assert list(kept.glob("*/files/agents/Emma/talon_jobs/jobs.json"))
    shutil.rmtree(kept)
    assert not any(SECRET.encode() in content for content in [*contents, said.encode()])


@pytest.mark.parametrize(("plant", "named"), PLAYED_MISTAKES.values(), ids=PLAYED_MISTAKES)
def test_mistake_is_named(talon_simulator, talon_installation, project, plant, named):
    plant(project)
    files = Files(project.root)
    answer = Rehearsal(files, talon_simulator, talon_installation).answer(files.agents[0])
    said = [f"In the files: {it}" for it in answer.in_files]
    said += [f"On this machine: {it}" for it in answer.on_machine]
    assert answer.verdict == "would not dispatch"
    assert named.format(root=project.root) in "\n".join(said)
    assert bool(answer.on_machine) != bool(answer.in_files)


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("multi_agent.toml", 'features = ["WorkflowsFeature"]', "add TalonCoordinatorFeature"),
        (
            "kestrel.toml",
            '[features]\ndisabled = ["SchedulerFeature"]',
            "features.disabled: remove",
        ),
        (".env", "KESTREL_DISABLED_FEATURES=A, WorkflowsFeature", "remove WorkflowsFeature"),
        ("talon.toml", '[talon.policy]\ndispatcher = "Ema"', "the nearest is 'Emma'"),
        ("talon.toml", "[", "talon.toml: not valid TOML"),
        ("agent_data/Emma/kestrel.toml", "#" * (1 << 20), "kestrel.toml: larger than the limit"),
        (
            "agent_data/Emma/STRATEGY.yaml",
            f"a: b: {SECRET}",
            "STRATEGY.yaml: not valid YAML, at line 3",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_what_the_files_alone_decide_needs_no_target(cli, project, file, text, named):
    append(project.root / file, text)
    said = cli("rehearse", project.root, "--target", "./no-such-target", exits=1)
    assert named in said
    assert SECRET not in said


def test_value_that_the_feature_quotes_is_masked(cli, project, tmp_path):
    append(project.settings, '[talon.policy]\nallow_triggers = "hunter2-hunter2"\n')
    said = cli("rehearse", project.root, "--html", tmp_path / "page.html", exits=1)
    assert "allow_triggers" in said
    assert "hunter2" not in said + (tmp_path / "page.html").read_text()


def test_conflict_fails_its_owners_and_writes_nothing_of_theirs(cli, fleet):
    own_settings(fleet, "Nell", extra="[talon.policy]\nallow_api_billing = true\n")
    shutil.copytree(fleet.machine / "projects", fleet.machine / "others")
    own_settings(fleet, "Otto", parent="others")
    said = cli("rehearse", fleet.root, "--keep-world", exits=1)
    kept = Path(re.search(r"kept in (\S+)", said)[1])
    played = [path.name.partition("-")[0] for path in kept.iterdir()]
    shutil.rmtree(kept)
    assert played == ["Otto"]
    assert said.count("talon.policy.allow_api_billing: Emma, Nell have one project_parent") == 2
    assert "1 of 3 agents" in said
    assert "share one lane" in cli("rehearse", fleet.root, "--agent", "nell", exits=1)


def test_agent_that_is_not_the_dispatcher_orders_the_work(cli, fleet):
    append(fleet.settings, '[talon.policy]\ndispatcher = "Otto"\n')
    assert "sends a work order to Otto" in cli("rehearse", fleet.root, "--agent", "Emma")


def test_one_workspace_of_two_is_enough_and_the_other_is_named(cli, project):
    replace(project.agent() / "STRATEGY.yaml", f"[{REPO}]", f"[initech/tps, {REPO}]")
    assert "On this machine: initech/tps" in cli("rehearse", project.root)


def test_name_that_fits_no_agent_or_two_is_refused_first(cli, tmp_path):
    project = Project(tmp_path, ["Emma", "emma"])
    words = ("rehearse", project.root, "--target", "./no-such-target", "--agent")
    assert "ambiguous" in cli(*words, "EMMA", exits=2)
    assert "unknown agent 'Otto'" in cli(*words, "Otto", exits=2)


def test_nothing_to_scan_or_no_project_exits_2(cli, project):
    (project.agent() / "STRATEGY.yaml").unlink()
    assert "no agent has repositories" in cli("rehearse", project.root, exits=2)
    (project.root / "multi_agent.toml").unlink()
    assert "multi_agent.toml: No such file" in cli("rehearse", project.root, exits=2)


def test_files_as_people_save_them_read_alike(cli, project):
    clean = cli("rehearse", project.root)
    for path in project.root.rglob("*"):
        if path.is_file():
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    said = cli("rehearse", project.root)
    assert said.startswith(clean)
    assert said.count("byte-order mark") == 3
