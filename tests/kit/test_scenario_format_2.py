import json
import tomllib

import jsonschema
import pytest

from support import copy_of_the_reference, edit
from talon_conformance._scenario import file
from talon_conformance._scenario.replay import outcome_of, replay
from talon_conformance._scenario.schema import schema
from talon_conformance.errors import BadInput
from talon_conformance.targets.resolve import in_place
from talon_simulator.simulator import Simulator

HEAD = 'format = 2\ntitle = "t"\nclauses = ["job.status"]\n'
CLAIMED = '{do="boot"}, {do="claim", issue=7}'
RAN = '{do="boot", mode="autonomous"}, {do="run", issue=7}'
# Steps, then an expectation with a gap, a value that holds there and one that does not.
STORIES = {
    "other-repository": (
        '{do="add-repository", name="acme/sail"}, {do="boot", mode="autonomous"},'
        '{do="run", issue=7}, {do="run", repo="acme/sail", issue=7},'
        '{do="finish", repo="acme/kite"}, {do="finish", ci="failure"}, {do="advance", by="40m"}',
        'expect="run", issue=7, status="completed", repo="%s"', "acme/kite", "acme/sail",
    ),
    "other-agent": (
        f'{{do="add-agent", name="Gull"}}, {CLAIMED}, {{do="boot", agent="Gull"}},'
        '{do="pause", agent="Gull"}, {do="claim", issue=8}, {do="status", agent="Gull"}',
        'expect="job", issue=7, status="running", agent="%s"', "Kite", "Gull",
    ),
    "policy": (
        f'{{do="set", table="policy", key="allow_background_jobs", value=false}}, {CLAIMED}',
        'expect="refusal", issue=7, mentions="%s"', "allow_background_jobs", "lane",
    ),
    "raw-output": (
        f'{CLAIMED}, {{do="print", text="Boom", stderr=true}}, {{do="exit", code=3}}',
        'expect="job-log", issue=7, lacks="%s"', "Bang", "Boom",
    ),
    "push": (
        f'{CLAIMED}, {{do="require-token"}}, {{do="work"}}, {{do="exit", code=1}},'
        '{do="advance", by="3m"}',
        'expect="pushed", issue=7, value=%s', "true", "false",
    ),
    "grants": (
        '{do="grant", allow=["workflow_list*"]}, {do="boot", mode="autonomous"}',
        'expect="log", level="error", mentions="%s"', "workflow_define", "workflow_run",
    ),
    "consent": (
        '{do="configure", key="pipeline_mode", value="consent"}, {do="boot", consent="granted"},'
        '{do="run", issue=7}',
        'expect="engines", count=%s', "1", "0",
    ),
    "checks": (
        f'{RAN}, {{do="finish", ci="none"}},'
        '{do="require-checks", issue=7, checks=["scan"], by="ruleset"},'
        '{do="check", issue=7, name="scan", as_status=true}, {do="advance", by="10m"}',
        'expect="run", status="%s"', "completed", "failed",
    ),
    "own-body": (
        f'{RAN}, {{do="github-fails", path="check-runs", status=200, body="<html>", during="2h"}},'
        '{do="finish"}, {do="advance", by="40m"}',
        'expect="run", status="%s"', "failed", "completed",
    ),
    "any-tool": (
        '{do="add-repository", name="acme/sail", workspace=false}, {do="boot"},'
        '{do="tool", name="talon_setup_workspace", arguments={repo="acme/sail"}, approve=true},'
        '{do="claim", repo="acme/sail", issue=7}, {do="batch"},'
        '{do="stop"}, {do="upgrade"}, {do="status"}',
        'expect="result", status="ok", data={running=%s}', "2", "1",
    ),
    "operator": (
        '{do="boot-console"}, {do="launch", issue=7}, {do="control", action="cancel"}',
        'expect="operator-run", state="%s"', "cancelled", "succeeded",
    ),
    "request": (
        '{do="boot-console"}, {do="launch", issue=7}, {do="request", path="/runs/{run}"}',
        'expect="response", status=%s', "200", "404",
    ),
}  # fmt: skip


@pytest.fixture
def written(tmp_path):
    def write(steps, head=HEAD):
        (path := tmp_path / "s.toml").write_text(f"{head}step = [{steps}]")
        return path

    return write


@pytest.mark.parametrize(("steps", "expectation", "right", "wrong"), STORIES.values(), ids=STORIES)
def test_only_the_wrong_expectation_shows(world, written, steps, expectation, right, wrong):
    path = written(
        f'{steps}, {{{expectation % right}}}, {{{expectation % wrong}, clause="job.sources"}}'
    )
    scenario = file.read(path)
    assert [it.clause for it in replay(scenario, world)] == ["job.sources"]
    jsonschema.validate(tomllib.loads(path.read_text()), schema())
    path.write_text(file.dumps(scenario))
    assert file.read(path).steps == scenario.steps


def test_schema_takes_the_incidents_and_refuses_a_stranger():
    validator = jsonschema.Draft202012Validator(json.loads(json.dumps(schema())))
    for path in file.incidents().values():
        validator.validate(document := tomllib.loads(path.read_text()))
    document["step"][0]["isue"] = 7
    assert not validator.is_valid(document)


def test_all_errors_come_at_once(written):
    steps = (
        '{do="claime"}, {do="claim", isue=7, at="x"}, {do="boot", agent="Gull"},'
        '{do="upgrade", release="./mine"}, {do="variable", name="LD_PRELOAD", value="x"},'
        '{do="set", table="runtime", key="engine_executable", value="/bin/rm"}'
    )
    with pytest.raises(BadInput) as raised:
        file.read(written(steps, 'format = 2\nclauses = ["job.statu"]\n'))
    causes = [
        "`title`",
        "job.statu",
        "claime",
        "isue",
        "`at`",
        "`issue`",
        "./mine",
        "`name`",
        "a path",
        "Gull",
    ]
    lines = str(raised.value).splitlines()
    assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [True] * 10


@pytest.mark.parametrize(
    "step",
    [
        '{do="status", at=2}',
        '{do="finish", detail="Why?"}',
        '{do="finish", status="blocked", ci="failure"}',
        '{do="pull", issue=7, action="ready", delete_branch=true}',
        '{do="github-fails", headers={Retry-After="1"}}',
        '{do="grant", allow=[]}',
    ],
)
def test_key_without_effect_is_an_error_in_format_2_and_a_warning_in_1(written, step):
    with pytest.raises(BadInput, match=r"step 2: .* has no effect"):
        file.read(written(f'{{do="boot"}}, {step}'))
    (warning,) = file.read(written(f'{{do="boot"}}, {step}', HEAD.replace("2", "1"))).warnings
    assert "has no effect" in warning


@pytest.mark.parametrize(
    "fault",
    [
        '{do="github-fails", path="typo"}',
        '{do="status", fault="crash", at=99}',
        '{do="damage"}',
        '{do="kill"}',
        '{do="fail-sync", at=99}',
    ],
)
def test_file_can_demand_that_its_faults_fire(world, written, fault):
    path = written(f'{{do="boot"}}, {fault}', f"{HEAD}faults_must_fire = true\n")
    assert "demands that its faults fire" in outcome_of(file.read(path), world).not_staged


def test_feature_that_cannot_boot_is_not_blamed_unless_its_state_is_the_cause(
    cli, written, tmp_path
):
    project = copy_of_the_reference(tmp_path)
    hook = "    async def initialize(self) -> None:\n"
    state = "__import__('pathlib').Path(self.agent.storage_path).parent.rglob('jobs.json')"
    loads = f"        [__import__('json').loads(it.read_text()) for it in {state}]\n"
    edit(project / "talon_reference/feature.py", hook, hook + loads)
    damaged = f'{CLAIMED}, {{do="damage"}}, {{do="boot"}}'
    refused = '{do="boot"}, {do="configure", key="colour", value=1}, {do="boot"}'
    outcomes = []
    with Simulator() as simulator:
        for steps in (damaged, refused):
            with simulator.world(in_place(project)) as world:
                outcomes.append(outcome_of(file.read(written(steps)), world))
    assert [it.word for it in outcomes] == ["shows", "cannot be staged"], outcomes
    said = cli("replay", written(refused), "--html", "page", exits=125)
    assert "job.status" not in said + (tmp_path / "page").read_text()
