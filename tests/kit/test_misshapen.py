"""What a target gets told about each kind of misshapen answer, command line and request."""

import json

import pytest

from mutants.judge import PACKAGE, edited_copy
from talon_conformance.vocabulary import REPO, Talon
from talon_simulator.errors import SimulatorError, TargetFault
from talon_simulator.github.http import API, Request
from talon_simulator.simulator import Simulator

# One copy serves every test: each boot runs the change that its environment holds.
PATCHABLE = """
import asyncio, os, subprocess
from kestrel_sdk.tools.result import ToolResult
from talon_reference.pipeline import spec

def answers(owner, name, make):
    async def method(*_, **__):
        return make()
    method.__dict__.update(getattr(owner, name).__dict__)
    setattr(owner, name, method)

def status_is(make):
    answers(TalonCoordinatorFeature, "talon_status", make)

def option_is(flag, *value):
    start = subprocess.Popen.__init__
    def changed(self, args, **named):
        if flag in args:
            at = args.index(flag)
            args = [*args[:at], *([flag, *value] if value else []), *args[at + 2:]]
        start(self, args, **named)
    subprocess.Popen.__init__ = changed

def throw(error):
    raise error

class Unprintable:
    __repr__ = lambda self: throw(RuntimeError("no"))

def begin(self, agent, original=TalonCoordinatorFeature.__init__):
    exec(os.environ["CHANGE"], globals())
    original(self, agent)
TalonCoordinatorFeature.__init__ = begin
"""


@pytest.fixture(scope="module")
def talon_installation():
    with edited_copy({"feature.py": (PACKAGE / "feature.py").read_text() + PATCHABLE}) as target:
        yield target.installation


@pytest.fixture(scope="module")
def talon_simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def changed(world):
    def boot(change, mode=None):
        world.git.provision(REPO)
        world.agent.environment["CHANGE"] = change
        return Talon(world).boot(mode)

    return boot


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("ToolResult.ok('x', data={'jobs': None})", "'jobs' in the result .* to be a list"),
        ("ToolResult.ok('x', data={'jobs': [{'id': []}]})", "'id' in a job .* to be a str"),
        ("ToolResult.ok('x', data={(1, 2): 3})", "cannot be written as JSON: .*keys must be"),
        ("ToolResult.ok('x', data={'a': Unprintable()})", "cannot be written as JSON"),
        ("ToolResult.ok('x', data=(d := {}).setdefault('a', d))", "its answer is circular"),
        ("ToolResult.ok('x', data={'a': ['x' * 10**6] * 10**6})", "holds more than"),
        ("[1]", r"the tool returned \[1\], not a ToolResult"),
        ("throw(SystemExit(4))", "it raised SystemExit: 4"),
        ("throw(asyncio.CancelledError())", "it raised CancelledError"),
    ],
)
def test_misshapen_answer_is_named(changed, answer, said):
    talon = changed(f"status_is(lambda: {answer})")
    with pytest.raises(TargetFault, match=said):
        talon.jobs()
    assert talon.tool("talon_health").status == "ok"


def test_poll_that_returns_none_fails_whoever_asks(changed):
    job = changed("answers(WaitProvider, 'poll', lambda: None)").claim()
    with pytest.raises(TargetFault, match="its answer is None, not an object"):
        job.poll()
    with pytest.raises(TargetFault, match=r"the answer of poll\(\) is None"):
        job.wake()


def test_endless_status_in_a_poll_is_no_hang(changed):
    endless = "__import__('functools').reduce(lambda it, _: [it, it], range(60), [])"
    status = "__import__('kestrel_sdk.tools.waitable', fromlist='*').WaitStatus"
    answer = f"{status}('done', 'x', dict(status={endless}))"
    job = changed(f"answers(WaitProvider, 'poll', lambda: {answer})").claim()
    with pytest.raises(TargetFault, match=r"the status in the answer of poll\(\) is \[\["):
        job.wake()


def test_generator_exit_from_a_task_of_the_target_is_its_failure(changed):
    change = """
async def leave(): raise GeneratorExit
async def active_handles(self): await asyncio.create_task(leave())
WaitProvider.active_handles = active_handles
"""
    with pytest.raises(TargetFault, match="it raised GeneratorExit"):
        changed(change).world.advance(60)


def test_stage_that_is_cancelled_fails_its_run_at_once(changed):
    change = "answers(Stages, 'dispatch', lambda: throw(asyncio.CancelledError()))"
    talon = changed(change, "autonomous")
    with pytest.raises(TargetFault, match=r"the stage talon_run .* it raised CancelledError"):
        talon.run()


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("'--repo-dir'", "--repo-dir on the engine's command line"),
        ("'--worktree-base'", "--worktree-base on the engine's command line"),
        ("'--repo', 'acme/none'", "--repo to name a repository on GitHub"),
        ("'--repo-dir', 'nowhere'", "--repo-dir to name a git clone"),
        ("'--repo-dir', '.'", "--repo-dir to name a git clone"),
        ("'--issue', '9' * 400", "the number of an issue"),
    ],
)
def test_engine_names_what_its_command_line_lacks(changed, option, said):
    job = changed(f"option_is({option})").claim()
    with pytest.raises(TargetFault, match=said):
        job.engine.begin_work()


def test_engine_writes_nothing_outside_its_world(changed, tmp_path):
    job = changed(f"option_is('--worktree-base', {str(tmp_path)!r})").claim()
    with pytest.raises(TargetFault, match="a path in the simulated world"):
        job.engine.begin_work()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("stages=[]", "the spec cannot have the stages []"),
        ("stages=None", "the spec cannot have the stages None"),
    ],
)
def test_misshapen_spec_is_refused(changed, damage, said):
    change = f"spec.build = lambda *given, build=spec.build: build(*given) | dict({damage})"
    assert said in "".join(changed(change, "autonomous").errors())


def test_spec_that_the_runner_does_not_model_is_refused_when_it_is_run(changed):
    circle = "edges=[dict(kind='sequential', from_stage='verify_ci', to_stage='verify_ci')]"
    change = f"spec.build = lambda *given, build=spec.build: build(*given) | dict({circle})"
    assert "circle" in changed(change, "autonomous").try_run().error


@pytest.mark.parametrize("broken", ["first_stage", "next_stage"])
def test_bug_in_the_simulated_host_is_the_kits(changed, broken):
    host = "__import__('sys').modules['talon_simulator._host.simulated.spec']"
    talon = changed(f"{host}.{broken} = lambda *_: throw(KeyError('a bug'))", "autonomous")
    with pytest.raises(SimulatorError, match=r"(?s)the simulated host failed.*a bug"):
        talon.run()


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/issues", {"title": "Mend", "labels": [{"name": "bug"}]}, 201),
        ("/issues", {"title": "Mend", "labels": 5}, 422),
        ("/issues", {"title": ["Mend"]}, 422),
        ("/issues/1/labels", [[]], 422),
        ("/issues/1/labels", ["\ud800"], 422),
        ("/issues/1/comments", {"body": {"a": 1}}, 422),
        pytest.param("/issues", b"[" * 100_000, 400, id="nested"),
        pytest.param(f"/issues/{'9' * 5000}/comments", {"body": "x"}, 414, id="long"),
    ],
)
def test_github_refuses_a_misshapen_request(world, path, body, status):
    world.github.add_repository(REPO).open_issue("Sags", number=1)
    headers = {"User-Agent": "x", "Authorization": f"Bearer {world.github.token}"}
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = Request("POST", f"{API}/repos/{REPO}{path}", headers, content)
    assert world.github.handle(request).status == status


def test_bug_in_github_is_the_kits_even_if_the_request_swallows_it(world):
    world.github.before("GET", lambda: {}["a bug"])
    with pytest.raises(KeyError):
        world.github.handle(Request("GET", API, {}))
    with pytest.raises(SimulatorError, match="a bug"):
        world.verify()
