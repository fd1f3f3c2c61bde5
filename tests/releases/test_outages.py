"""`bisect`, `capture` and `rehearse`, on published releases and a real Sovereign."""

import json
import os
import re
import shlex
import shutil

import pytest

from bench.sample_project import Project
from checkout import release
from projects import PLAYED_MISTAKES
from support import call, committed, copy_of_the_reference, edit
from talon_conformance._project.project import Project as Files
from talon_conformance._rehearse.rehearsal import Rehearsal
from talon_conformance.targets.resolve import resolve
from talon_simulator._kernel.zygote import SEALED_ENVIRONMENT
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases
ANSWERS = {
    "runs": {"total_count": 1, "check_runs": [{"name": "test", "conclusion": "success"}]},
    "rules": [
        {
            "type": "required_status_checks",
            "parameters": {"required_status_checks": [{"context": "security"}]},
        }
    ],
}


def test_release_without_the_pipeline_cannot_stage_its_stories(cli):
    for name in ("ruleset-missing-check", "long-job-fails-its-run"):
        said = cli("replay", name, "--target", release("0.2.6"), exits=125)
        assert ("cannot be staged" in said, "Clauses" in said) == (True, False)


def test_bisect_names_the_release_that_mended_the_silent_dispatch(cli):
    said = cli("bisect", "silent-dispatch-23-days", release("0.2.2"), release("0.2.13"))
    *_, command, conclusion = [it for it in said.splitlines() if not it.startswith("Installing")]
    assert conclusion == (
        "Fixed in kestrel-feature-talon 0.2.7: the incident silent-dispatch-23-days is "
        "reproduced before it, but not there."
    )
    cli(*shlex.split(command.partition(": talon-conformance ")[2]), exits=1)


def test_bisect_of_a_case_on_a_repository_skips_a_broken_commit(cli, tmp_path):
    project = copy_of_the_reference(tmp_path)
    committed(project)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    hook = "    async def initialize(self) -> None:\n"
    commits = {
        "Break the boot": ("feature.py", hook, f"{hook}        raise KeyError\n"),
        "Mend the boot": ("feature.py", "        raise KeyError\n", ""),
        "Forget to pause": ("tools/jobs.py", "await self.talon.pause_dispatch()", "pass"),
    }
    for message, (name, old, new) in commits.items():
        edit(project / "talon_reference" / name, old, new)
        call("git", *author, "commit", "-am", message, cwd=project)
    said = cli(
        "bisect", "dispatch.pause/*", f"{project}@HEAD~3", f"{project}@HEAD", "--html", "page"
    )
    assert "Break the boot: skipped: the feature does not boot" in said
    assert re.search(
        r"(?m)^Broken in commit \w+ Forget to pause: the case dispatch.pause/\* ", said
    )
    assert "Forget to pause" in (tmp_path / "page").read_text()
    url = f"git+{project.as_uri()}"
    assert "No change" in cli("bisect", "wedged-engine", f"{url}@HEAD~1", f"{url}@HEAD", exits=1)


def test_matrix_takes_scenarios_and_cases(cli, tmp_path):
    targets = (release("0.2.6"), release("0.3.1"), "reference")
    case = "package.health/*"
    cli("matrix", *targets, "--scenario", "ruleset-missing-check", "--case", case, "--json", "m")
    matrix = json.loads((tmp_path / "m").read_text())
    assert matrix["scenarios"][0]["outcomes"] == ["cannot be staged", "shows", "does not show"]
    assert [row["id"] for row in matrix["clauses"]] == ["package.health"]


@pytest.mark.parametrize(
    ("incident", "version"),
    [
        ("forgotten-pipeline-mode", "0.3.1"),
        ("blocked-reported-done", "0.2.7"),
        ("wedged-engine", "0.3.1"),
        ("ruleset-missing-check", "0.3.1"),
        ("token-under-another-name", "0.3.1"),
    ],
)
def test_round_trip(cli, tmp_path, incident, version):
    def violations(said):
        return [
            re.sub(r"[0-9a-f]{32}", "ID", it) for it in re.findall(r"(?m)(?:✗|^Clauses:) .*", said)
        ]

    played = cli("replay", incident, "--target", release(version), "--keep-world", exits=1)
    kept = shutil.move(re.search(r"kept in (\S+)", played)[1], tmp_path / "kept")
    (tmp_path / "answers").mkdir()
    for name, body in ANSWERS.items() if "ruleset" in incident else ():
        (tmp_path / "answers" / name).write_text(f"HTTP/2.0 200 OK\n\n{json.dumps(body)}")
    cli("capture", kept, "--answers", "answers", "-o", "captured.toml")
    again = cli("replay", "captured.toml", "--target", release(version), exits=1)
    assert violations(again) == violations(played)
    cli("replay", "captured.toml")


def test_project_of_sovereigns_own_set_up_would_dispatch(cli, tmp_path):
    python = resolve("reference", "sovereign").installation.python
    (root := tmp_path / "project").mkdir()
    places = {"HOME": str(tmp_path), "KESTREL_HOME": str(root), "PATH": os.defpath}
    guarded = (
        "import sys\n"
        "def guard(event, _):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'): raise OSError('sealed')\n"
        "sys.addaudithook(guard)\n"
        "from kestrel_sovereign.cli import main\n"
        "sys.exit(main())"
    )
    for step in ("keys", "agent"):
        words = ("setup", step, "--quickstart", "--test")
        call(python, "-c", guarded, *words, cwd=root, env=SEALED_ENVIRONMENT | places)
    Project(tmp_path, ["Kestrel"])
    for host in ("simulated", "sovereign"):
        assert "Kestrel would dispatch" in cli("rehearse", root, "--host", host)


@pytest.fixture(scope="module")
def real_host():
    installation = resolve("reference", "sovereign").installation
    with Simulator("sovereign") as simulator:
        simulator.warm_up(installation)
        yield simulator, installation


@pytest.mark.parametrize(("plant", "named"), PLAYED_MISTAKES.values(), ids=PLAYED_MISTAKES)
def test_real_host_agrees_on_each_mistake(real_host, tmp_path, plant, named):
    plant(project := Project(tmp_path))
    files = Files(project.root)
    answer = Rehearsal(files, *real_host).answer(files.agents[0])
    said = [f"In the files: {it}" for it in answer.in_files]
    said += [f"On this machine: {it}" for it in answer.on_machine]
    assert answer.verdict == "would not dispatch"
    assert named.format(root=project.root) in "\n".join(said)
