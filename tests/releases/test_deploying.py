"""Follows docs/deploying/deploy.md on a real agent in virtual time, leaving out each step."""

import re
import shlex
import tomllib

import pytest
import yaml

from deployment_page import STEPS, block_in
from talon_conformance.targets.resolve import SOVEREIGN, resolve
from talon_conformance.vocabulary import REPO, Talon, succeeded
from talon_simulator.clock import HOUR, MINUTE
from talon_simulator.events import StageLeft
from talon_simulator.simulator import Simulator

pytestmark = pytest.mark.releases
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
    """Steps 1 and 2 are done, and nothing else."""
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
    name, value = block_in(text, talon.world).strip().split("=")
    talon.agent.environment[name] = value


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
    approved(talon, "talon_setup_workspace", repo=block_in(text, talon.world).split()[-1])


def restart(talon, text):
    assert re.search("kestrel (re)?start", text)
    talon.boot()


ACTIONS = {
    3: (write_settings, "talon.toml"),
    4: (configure_agent, "kestrel.toml"),
    5: (set_token, "GITHUB_TOKEN"),
    6: (list_repositories, "scan_repos"),
    8: (restart, None),
    10: (type_commands, "workflow_list_definitions"),
    11: (type_commands, "signal_dispatch"),
    12: (clone, "talon_setup_workspace"),
    13: (restart, "restart"),
}
"""For each step: how it is done, and a word by which health must name it."""


def deploy(talon, leaving_out=None):
    for number, (action, _) in ACTIONS.items():
        if number != leaving_out:
            action(talon, STEPS[number])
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


@pytest.mark.parametrize("step", [number for number, (_, word) in ACTIONS.items() if word])
def test_health_names_a_step_that_was_left_out(talon, step):
    assert ACTIONS[step][1] in deploy(talon, leaving_out=step).as_read
    assert engines_after_the_morning(talon.world) == []
