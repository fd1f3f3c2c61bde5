"""The reference's verdict on generated GitHub states, against rules stated on the model itself."""

import asyncio
import os
from pathlib import Path
from unittest import mock

import httpx
import respx
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from talon_reference.checks.snapshot import read_pull, read_snapshot
from talon_reference.checks.verdict import judge
from talon_reference.github.client import GitHub as Client
from talon_simulator.clock import Clock
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import Request
from talon_simulator.github.model import ACTIONS_APP
from talon_simulator.trace import Trace

SCANNER = 7
COLOURS = {
    **dict.fromkeys(("success", "skipped", "neutral"), "passed"),
    **dict.fromkeys(("failure", "cancelled", "timed_out", "error"), "failed"),
    **dict.fromkeys(("queued", "in_progress", "pending"), "pending"),
}
NAMES = st.sampled_from("abc")
STATES = st.just("success") | st.sampled_from(sorted(COLOURS.keys() - {"error", "pending"}))
SUITES = st.tuples(
    st.sampled_from(["build", "lint", None]),
    st.lists(st.tuples(NAMES, STATES), min_size=1, max_size=3),
)
STATUSES = st.tuples(NAMES, st.sampled_from(["success", "pending", "failure", "error"]))
REQUIRED = st.none() | st.dictionaries(
    NAMES, st.sampled_from([None, ACTIONS_APP, SCANNER]), max_size=2
)


def oracle(suites, statuses, requirements):
    standing, is_running = {}, {}
    for number, (workflow, runs) in enumerate(suites):
        app = ACTIONS_APP if workflow else SCANNER
        is_running[workflow] = any(COLOURS[state] == "pending" for state in dict(runs).values())
        for key in standing:
            # An earlier run's job is not final while a later run of its workflow may get to it.
            standing[key][1] |= workflow is not None and key[0] == workflow
        for name, state in runs:
            standing[workflow or number, name, app] = [COLOURS[state], False]
    checks = [
        (name, app, "pending" if is_older and is_running[line] else colour)
        for (line, name, app), (colour, is_older) in standing.items()
    ]
    checks += [(name, "status", COLOURS[state]) for name, state in dict(statuses).items()]
    colours = []
    for wanted, by in requirements:
        met = [colour for name, app, colour in checks if name == wanted and by in (None, app)]
        colours += met or ["pending"]
    if not requirements:
        colours = [colour for *_, colour in checks]
        colours += ["pending" for workflow, running in is_running.items() if workflow and running]
    return next((worst for worst in ("failed", "pending", "passed") if worst in colours), "absent")


async def verdict_on(github):
    def answer(request):
        found = github.handle(Request(request.method, str(request.url), dict(request.headers)))
        return httpx.Response(found.status, headers=found.headers, content=found.body)

    # A directory of certificates is not read in advance, as the usual file is for each client.
    environment = {"GH_TOKEN": github.token, "SSL_CERT_DIR": "/"}
    with respx.mock() as routes, mock.patch.dict(os.environ, environment, clear=True):
        routes.route().mock(side_effect=answer)
        async with Client() as client:
            pull = await read_pull(client, "acme/kite", 1)
            return judge(await read_snapshot(client, "acme/kite", pull)).state


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(SUITES, max_size=4), st.lists(STATUSES, max_size=2), REQUIRED, REQUIRED)
def test_verdict_agrees_with_the_oracle(suites, statuses, protection, ruleset):
    clock = Clock()
    github = GitHub(clock, Trace(clock, Path("/world/0")), 0)
    repository = github.add_repository("acme/kite")
    repository.branch("main").protection, repository.branch("main").ruleset = protection, ruleset
    head = repository.open_pull("fix", number=1).head
    for workflow, runs in suites:
        suite = head.suite(workflow, ACTIONS_APP if workflow else SCANNER)
        for name, state in runs:
            head.check(name, state, suite=suite)
    for name, state in statuses:
        head.status(name, state)
    requirements = [*(protection or {}).items(), *(ruleset or {}).items()]
    assert asyncio.run(verdict_on(github)) == oracle(suites, statuses, requirements)
