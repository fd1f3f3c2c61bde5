"""Follows docs/deploying/reference.md#deploying on a real Sovereign, from default permissions."""

import json
import re
import shlex
import textwrap
import tomllib

import pytest
import yaml

from checkout import ROOT
from talon_conformance.targets.resolve import SOVEREIGN, resolve
from talon_conformance.vocabulary import REPO, Talon, succeeded
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import StageLeft
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases
SECTION = (
    (ROOT / "docs/deploying/reference.md").read_text().split("## Deploying")[1].split("\n## ")[0]
)
STEPS = {int(n): text for n, text in re.findall(r"(?m)^(\d)\. (.*\n(?:(?:   .*)?\n)*)", SECTION)}
COMMANDS = {
    "!security-set": ("set_permission", "feature_name", "tool_name", "level"),
    "!schedule add": ("schedule_add", "cron_expression", "task_name"),
}


@pytest.fixture(scope="module")
def simulator():
    with Simulator("sovereign") as simulator:
        yield simulator


@pytest.fixture
def talon(simulator):
    """Step 1 is done, and nothing else."""
    installation = resolve("reference", "sovereign", sovereign=SOVEREIGN).installation
    simulator.warm_up(installation)
    with simulator.world(installation) as world:
        world.settings.path.unlink()
        world.agent.config, world.agent.setup.grants = None, []
        del world.agent.environment["GITHUB_TOKEN"]
        world.git.publish(REPO)
        world.github.repository(REPO).open_issue("Mend", labels=["agent-ready"])
        yield Talon(world)
        world.verify()


def block_in(text, world):
    block = textwrap.dedent(re.search(r"(?s)```\w+\n(.*?) *```", text)[1])
    ours = {
        "/etc/kestrel/talon.toml": world.settings.path,
        "/opt/talon/bin/kestrel-talon": world.engine.executable,
        "/srv/projects": world.projects,
        "/srv/kestrel": world.source,
    }
    for theirs, path in ours.items():
        block = block.replace(json.dumps(theirs), json.dumps(str(path)))
    return block


def approved(talon, tool, **arguments):
    call = talon.agent.start_tool(tool, **arguments)
    for _ in range(3):
        talon.world.advance(1)
        talon.agent.decide(approve=True)
    return talon.agent.result(call)


def write_settings(talon, text):
    talon.world.settings.path.write_text(block_in(text, talon.world))


def configure_agent(talon, text):
    talon.agent.config = tomllib.loads(block_in(text, talon.world))["features"]["talon"]["config"]


def set_token(talon, text):
    talon.agent.environment[re.search(r"`(\w+)`", text)[1]] = talon.world.github.token


def list_repositories(talon, text):
    strategy = yaml.safe_load(block_in(text, talon.world))
    talon.agent.setup.scan_repos = strategy["morning_signal_config"]["scan_repos"]


def type_commands(talon, text):
    for line in block_in(text, talon.world).splitlines():
        (prefix,) = filter(line.startswith, COMMANDS)
        tool, *names = COMMANDS[prefix]
        arguments = dict(zip(names, shlex.split(line.removeprefix(prefix)), strict=True))
        succeeded(approved(talon, tool, **arguments), line)


def clone(talon, text):
    approved(talon, re.search(r"`(\w+)`", text)[1], repo=REPO)


def restart(talon, text):
    assert text.startswith("Restart")
    talon.boot()


ACTIONS = {
    2: (write_settings, "talon.toml"),
    3: (configure_agent, "kestrel.toml"),
    4: (set_token, "GITHUB_TOKEN"),
    5: (list_repositories, "scan_repos"),
    6: (type_commands, "workflow_list_definitions"),
    7: (type_commands, "signal_dispatch"),
    8: (clone, "talon_setup_workspace"),
    9: (restart, "restart"),
}
"""For each step: how it is done, and a word by which health must name it."""


def deploy(talon, leaving_out=None):
    assert list(STEPS) == [1, *ACTIONS]
    for number, (action, _) in ACTIONS.items():
        if number != leaving_out:
            action(talon, STEPS[number])
        if "Then restart the agent" in STEPS[number]:
            talon.boot()
    return approved(talon, "talon_health")


def engines_after_the_morning(world):
    world.advance_to(8 * HOUR + 4 * MINUTE, stride=2 * HOUR)
    world.advance(3 * MINUTE)
    return world.engine.runs


def test_daily_dispatch_goes_to_green_ci(talon):
    health = deploy(talon)
    assert (health.status, health.data["warnings"]) == ("ok", [])
    (engine,) = engines_after_the_morning(talon.world)
    pull = engine.open_pull()
    pull.head.check("test")
    engine.finish(pull=pull)
    talon.world.advance(8 * MINUTE)
    assert [it.error for it in talon.world.trace.of(StageLeft, stage="verify_ci")] == [None]


@pytest.mark.parametrize("step", ACTIONS)
def test_health_names_a_step_that_was_left_out(talon, step):
    assert ACTIONS[step][1] in deploy(talon, leaving_out=step).as_read
    assert engines_after_the_morning(talon.world) == []
