import json
import shutil

import pytest

from bench.sample_project import REPO, SECRET, Project, append
from projects import replace
from talon_conformance._capture import answers
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import replay
from talon_simulator.engine.summary import HEADER, Outcome, summary

PRIVATE = f"{SECRET} /home/emma Emma {REPO}"
LIVE = {"status": "running", "returncode": None, "completed_at": None}
PULL = f"https://github.com/{REPO}/pull/55"
ENDINGS = [
    {"log": summary(Outcome(4100, "blocked", PRIVATE))},
    {"log": summary(Outcome(4101, "failed", PRIVATE)), "status": "failed", "returncode": 1},
    {"log": summary(Outcome(4102)) + PRIVATE},
    {"log": f"{HEADER}{PRIVATE}\n  #4103: completed\n    Error: {PRIVATE}\n"},
    {"log": PRIVATE, "status": "cancelled", "returncode": None},
    {"log": "", "status": "failed", "returncode": 137},
    {"log": summary(Outcome(4106, pr_url=PULL)), "workflow_run_id": "r", "repo": "initech/tps"},
    {"issue": None, "prd": "/home/emma/prd.json", "log": PRIVATE},
    LIVE,
]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, ["Emma", "Nell"])


def saved(path, body, status="200 OK", headers=""):
    path.write_bytes(
        f"HTTP/2.0 {status}\nServer: github.com\r\n{headers}\r\n{json.dumps(body)}".encode()
    )
    return path


def runs(**conclusions):
    return {"check_runs": [{"name": name, "conclusion": it} for name, it in conclusions.items()]}


def captured(cli, project, *words):
    path = project.root.parent / f"captured-{len(project.files())}.toml"
    cli("capture", project.root, "-o", path, *words)
    return file.read(path)


def verbs(scenario):
    return [step.verb for step in scenario.steps]


def test_every_ending_is_told_with_nothing_private(cli, project, world):
    append(project.settings, f'[talon.preference]\nmax_turns = 9\ndefault_model = "{SECRET}"\n')
    project.store(ENDINGS)
    project.store([{}], "Nell")
    before = project.files()
    said = cli("capture", project.root)
    text, _, warnings = said.partition("warning: ")
    assert project.files() == before
    for word in (*PRIVATE.split(), "initech", "Nell", "410", "2026", str(project.root)):
        assert word not in text
    assert "the log of job 6" in warnings
    scenario = captured(cli, project)
    assert {"add-agent", "add-repository", "print", "cancel", "kill", "run", "wedge"} <= {
        *verbs(scenario)
    }
    assert "preference.default_model, which may be private" in scenario.account
    assert scenario.clauses[0] == "supervision.wedged-evicted"
    assert replay(scenario, world) == []


@pytest.mark.parametrize(
    "setting", ['dispatcher = "Nell"', "allow_background_jobs = false", "archive_after_days = 1"]
)
def test_healthy_history_replays_clean_under_todays_settings(cli, project, world, setting):
    append(project.settings, f"[talon.policy]\n{setting}\n")
    (project.machine / "projects/.talon-lane.json").write_text('{"size": 1}')
    overlapping = {"completed_at": "2026-03-04T08:00:00+00:00", "workflow_run_id": "r"}
    again = {"issue": 4102, "workflow_run_id": "s"}
    project.store([overlapping, overlapping, {}, again, again])
    scenario = captured(cli, project)
    assert "lane" in verbs(scenario)
    assert replay(scenario, world) == []


def test_two_engines_on_one_issue_are_left_to_the_invariant(cli, project, world):
    project.store([{"completed_at": "2026-03-02T00:00:00Z"}, ENDINGS[0] | {"issue": 4100}])
    scenario = captured(cli, project)
    assert ("state.one-claim-per-issue" in scenario.clauses, replay(scenario, world)) == (True, [])


def test_selection_by_job_and_by_time(cli, project):
    project.store([LIVE | {"log": "working"}, *[{}] * 30])

    def claims(*words):
        return verbs(captured(cli, project, *words)).count("claim")

    assert claims() == 21
    assert claims("--job", "TALON:1F") == 2
    assert claims("--since", "2026-03-01T12:00+01:00", "--until", "2026-03-01 13:30") == 4
    assert "must match exactly one" in cli("capture", project.root, "--job", "1", exits=2)
    assert "--since takes a time" in cli("capture", project.root, "--since", "May", exits=2)


def test_copy_with_files_as_people_save_them_reads_alike(cli, project, tmp_path):
    append(project.settings, "[talon.preference]\nself_review = false\n")
    project.store(ENDINGS[:4])
    clean = cli("capture", project.root)
    copy = shutil.move(project.root, tmp_path / "copy")
    for path in copy.rglob("*"):
        if path.is_file():
            ends = b"\r\n" if path.suffix == ".log" else b"\r\n\r\n"
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", ends))
    assert cli("capture", copy) == clean


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"a": 1}', b"\xff", None])
def test_damaged_or_huge_registry_is_named(cli, project, content):
    project.store([{}])
    with (project.agent() / "talon_jobs/jobs.json").open("wb") as registry:
        registry.write(content) if content else registry.truncate(1 << 30)
    assert "Emma/talon_jobs/jobs.json: " in cli("capture", project.root, exits=2)


def test_without_jobs_the_story_is_of_the_dispatch(cli, project):
    replace(project.root / ".env", "GITHUB_TOKEN", "GITHUB_PAT")
    assert captured(cli, project).clauses == ["host.obstacles-named"]
    replace(project.toml(), 'pipeline_mode = "autonomous"', "")
    assert captured(cli, project).clauses == ["definition.absence-visible"]


def test_earlier_file_is_not_written_over(cli, project):
    assert "it exists" in cli("capture", project.root, "-o", project.settings, exits=2)


@pytest.mark.parametrize(
    ("bodies", "state"),
    [
        ([runs(test="success")], "success"),
        ([runs(test="success", lint="failure")], "failure"),
        ([runs(test="success"), runs(test="failure")], "red-twin"),
        ([runs(test=None)], "in_progress"),
        ([runs(), []], "none"),
        ([{"statuses": [{"context": "ci", "state": "error"}]}], "failure"),
        ([runs(test="success"), {"contexts": ["scan"]}], "protection-unmet"),
        ([{"number": 55, "head": {}}], None),
    ],
)
def test_saved_answers_give_a_state(tmp_path, bodies, state):
    for number, body in enumerate(bodies):
        saved(tmp_path / f"{number}.txt", body)
    assert answers.read([tmp_path]).ci == state


def test_saved_error_keeps_only_what_tells_how_to_retry(cli, project, tmp_path, world):
    project.store([ENDINGS[6] | {"issue": 4106}])
    headers = f"Retry-After: 60\r\nSet-Cookie: {SECRET}\r\n"
    answer = saved(tmp_path / "pull.txt", {"message": PRIVATE}, "403 Forbidden", headers)
    scenario = captured(cli, project, "--answers", answer)
    assert '403, path = "pulls", headers = { retry-after = "60" } }' in file.dumps(scenario)
    assert (scenario.clauses, replay(scenario, world)) == (["ci.transient"], [])
    answer.write_text("{}")
    assert "pull.txt: it has no status line" in cli(
        "capture", project.root, "--answers", answer, exits=2
    )
