"""What an implementer is told: the pages on the interfaces, the example, `--help` and `doctor`."""

import inspect
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from rich.console import Console

import interface_examples
from checkout import ROOT
from manual import anchors_of
from support import edit
from talon_conformance.cli import doctor
from talon_conformance.targets.resolve import in_place
from talon_conformance.vocabulary import PROGRESS, REPO, Talon
from talon_simulator._host.console.catalog import PolicyCatalog
from talon_simulator._host.console.lifecycle import Lifecycle
from talon_simulator._host.console.runs import Runs
from talon_simulator.engine import _arguments
from talon_simulator.events import HostToolCalled, ProgramRan

EXAMPLE = ROOT / "docs" / "examples" / "feature"


def page(name):
    return (interface_examples.FOLDER / name).read_text()


@pytest.fixture(scope="module")
def examples(talon_simulator, talon_installation):
    return interface_examples.collect(talon_simulator, talon_installation)


@pytest.mark.parametrize("name", interface_examples.PAGES)
def test_page_shows_what_a_run_gives(name, examples):
    assert interface_examples.SLOT.search(page(name))
    assert page(name) == interface_examples.filled(page(name), examples), "run `make docs`"


def test_every_example_is_shown_once(examples):
    pages = "".join(map(page, interface_examples.PAGES))
    assert sorted(it["name"] for it in interface_examples.SLOT.finditer(pages)) == sorted(examples)


def test_every_parameter_is_explained():
    explained = interface_examples.SLOT.sub("", page("tools.md"))
    schemas = json.loads((ROOT / "fixtures" / "tool-schemas.json").read_bytes())
    names = {name for schema in schemas.values() for name in schema["parameters"]}
    assert [it for it in {*names, *PROGRESS.values()} if f"`{it}`" not in explained] == []


@pytest.mark.parametrize("service", [PolicyCatalog, Runs, Lifecycle])
def test_every_method_of_the_operators_services_is_listed(service):
    for name, method in inspect.getmembers(service, inspect.isfunction):
        if not name.startswith("_"):
            parameters = list(inspect.signature(method).parameters.values())[1:]
            words = [it.name + "=" * (it.kind is it.KEYWORD_ONLY) for it in parameters]
            assert f"`{name}({', '.join(words)})`" in page("operator-api.md")


@pytest.mark.parametrize("mode", ["autonomous", "consent"])
def test_stored_spec_is_what_the_reference_defines(world, mode):
    Talon(world).boot(mode)
    (define,) = world.trace.of(HostToolCalled, tool="workflow_define")
    assert define.arguments["spec"] == interface_examples.stored_spec(mode)


def test_variants_differ_as_the_page_says():
    consent = interface_examples.stored_spec("consent")
    shortened = consent | {key: consent[key][1:] for key in ("stages", "edges")}
    assert shortened == interface_examples.stored_spec("autonomous")


def test_hash_on_the_page_is_the_hosts(world):
    (code,) = re.findall(r"```python\n(import hashlib.*?)```", page("pipeline.md"), re.DOTALL)
    exec(code, defined := {})
    (row,) = Talon(world).boot("consent").definitions()
    matches = [
        defined["spec_hash"](interface_examples.stored_spec(mode), row) == row["spec_hash"]
        for mode in ("consent", "autonomous")
    ]
    assert matches == [True, False]


def output_of(talon, command):
    """Has the reference run a program, as any feature in the world could."""
    call = talon.agent.start_tool("talon_verify", commands=command, repo=REPO)
    talon.agent.decide(approve=True)
    (result,) = talon.agent.result(call).data["results"]
    assert result["exit_code"] == 0, result
    return result["stdout_tail"]


def test_git_commands_on_the_page_push_to_a_remote_that_wants_the_token(talon, world):
    (with_token,) = re.findall(r"```sh\ngit (.*) fetch\n```", page("jobs.md"), re.DOTALL)
    (push,) = re.findall(r"\| Push \| `git (.*)`", page("jobs.md"))
    clone = world.git.workspace(REPO)
    head = clone.commit()
    clone.git("config", "remote.origin.mirror", "true")
    world.git.require_token(helper=False)

    options = with_token.replace("\\\n", "")
    output_of(talon, f"env GH_TOKEN={world.github.token} git {options} {push}")

    assert world.git.branches(REPO).get("BRANCH") == head


@pytest.mark.parametrize(
    ("command", "needs"),
    [
        ("claim", ["--repo=a/b", "--issue=1"]),
        ("iterate", ["--repo=a/b", "--pr=1"]),
        ("batch", ["--prd=file"]),
    ],
)
def test_help_lists_the_flags_that_are_accepted_and_is_no_run(talon, world, command, needs):
    accepted = vars(_arguments.parse([command, *needs])).keys() - {"command"}
    # Every run has these options, so that a case can read them of any.
    always = {"repo", "issue", "pr", "resume", "resume_branch"}
    text = output_of(talon, f"{world.engine.executable} {command} --help")
    listed = {it.replace("-", "_") for it in re.findall(r"^  --([\w-]+)", text, re.MULTILINE)}

    assert listed | always == accepted
    assert ("issue" in listed, "pr" in listed) == (command == "claim", command == "iterate")
    assert [it.argv for it in world.trace.of(ProgramRan)] == [[command, "--help"]]
    assert world.engine.runs == []


def test_plain_help_is_the_one_on_the_page(talon, world):
    text = output_of(talon, f"{world.engine.executable} --help")
    assert "--worktree-base" in text
    assert text in page("engine.md")


def visit_the_doctor(simulator, project):
    passed = io.StringIO()
    with simulator.world(in_place(project)) as world:
        return doctor.first_problem(world, Console(file=passed)), passed.getvalue()


def test_example_passes_doctor_as_the_tutorial_shows(talon_simulator):
    problem, passed = visit_the_doctor(talon_simulator, EXAMPLE)
    assert problem is None
    assert passed in page("tutorial.md")


@pytest.mark.releases
def test_example_can_be_installed(cli, project, tmp_path, monkeypatch):
    monkeypatch.setenv("TALON_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    assert "ok  reads the disposition" in cli("doctor", "--target", project)


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "feature")


@pytest.mark.parametrize(
    ("old", "new", "check", "said"),
    [
        ('"--issue"', '"--ticket"', "launches the engine", "required: --issue"),
        ('"--worktree", ', "", "gives the engine its command line", "--worktree"),
        ("str(workspace),", "str(parent),", "gives the engine its command line", "--repo-dir"),
        ('"--worktree-base"', '"--codex-model"', "gives the engine its command line", "-base"),
        ("PROCESSING SUMMARY", "SUMMARY", "reads the disposition", "unknown"),
    ],
)
def test_doctor_finds_the_mistake(talon_simulator, project, old, new, check, said):
    (module,) = (it for it in project.rglob("*.py") if old in it.read_text())
    edit(module, old, new)
    problem, _ = visit_the_doctor(talon_simulator, project)
    assert problem.startswith(f"failed: {check}\n")
    assert said in problem.partition("Last events")[0]
    assert "docs/implementing/engine.md#" in problem.splitlines()[-1]


def test_every_hint_names_a_section_that_exists(world):
    for check in doctor.checks(Talon(world)):
        name, _, anchor = check.page.partition("#")
        assert anchor in anchors_of(page(name)), check.page


def test_doctor_shows_the_targets_traceback_log_and_output(project):
    bug = (
        'print("printed by it"); __import__("logging").getLogger(__name__).info("logged by it")\n'
        "        {}['no-such-key']\n"
        "        rows = ["
    )
    edit(project / "my_talon" / "feature.py", "rows = [", bug)
    program = (
        "from pathlib import Path\n"
        "from talon_conformance import _files\n"
        "from talon_conformance.cli.app import main\n"
        f"_files.REFERENCE = Path({str(project)!r})\n"  # so that nothing needs installing
        "main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "doctor"], capture_output=True, text=True)
    assert done.returncode == 3
    facts = ["failed: lists the job", "in talon_status", "INFO logged by it", "printed by it"]
    assert [fact for fact in facts if fact not in done.stderr] == [], done.stderr
