"""The reference's verdict on generated GitHub states, against rules stated on the model itself."""

import asyncio
import os
from pathlib import Path
from unittest import mock

import httpx
import respx
from hypothesis import HealthCheck, given, settings

from talon_conformance.examples import SCANNER_APP
from talon_conformance.strategies import ci_states
from talon_reference.checks.gate import _Reader
from talon_reference.github.client import GitHub as Client
from talon_simulator.clock import Clock
from talon_simulator.github._ci_state import ci_state
from talon_simulator.github._merging import mergeable_state
from talon_simulator.github.api import GitHub
from talon_simulator.github.http import Request
from talon_simulator.github.model import ACTIONS_APP
from talon_simulator.trace import Trace

COLOURS = {
    **dict.fromkeys(("success", "skipped", "neutral"), "passed"),
    **dict.fromkeys(("failure", "cancelled", "timed_out", "error"), "failed"),
    **dict.fromkeys(("queued", "in_progress", "pending"), "pending"),
}


def newest(statuses):
    return {name: (name, app, COLOURS[word]) for name, word, app in statuses}.values()


def jobs_of(suites):
    """Each job that stands, as its workflow, name, app and word; and whose newest run goes on."""
    standing, is_running = {}, {}
    for number, (workflow, runs) in enumerate(suites):
        app = ACTIONS_APP if workflow else SCANNER_APP
        whole = run_colour(runs)
        added = []
        is_running[workflow] = whole == "pending"
        for key, results in standing.items():
            # An earlier run's job is not final while a later run of its workflow may get to it.
            for result in results if workflow is not None and key[0] == workflow else []:
                result[1] = True
        for name in {name[0] for name, _ in runs}:
            *earlier, last = (word for each, word in runs if each[0] == name)
            # From outside, only a good run shows that an earlier result of a name was rerun.
            earlier = [word for word in earlier if COLOURS[word] != "passed" and whole != "passed"]
            words = [last, *(["pending"] * len(earlier) if whole == "pending" else earlier)]
            key, kept = (workflow or number, name, app), []
            if all(word == "skipped" for each, word in runs if each[0] == name):
                kept = [it for it in standing.get(key, []) if COLOURS[it[0]] == "failed"]
            standing[key] = kept + [[word, False, False] for word in words]
            added += standing[key][len(kept) :]
            for result in kept:
                result[2] = True
        # A job that was skipped beside a red one may have needed it.
        has_red = workflow and any(COLOURS[result[0]] == "failed" for result in added)
        for result in added:
            result.append(bool(has_red) and result[0] == "skipped")
    jobs = [
        (
            line,
            name,
            app,
            "pending" if is_older and is_running[line] else "error" if is_red else word,
        )
        for (line, name, app), results in standing.items()
        for word, is_older, was_skipped_since, is_red in results
        # A cancelled job that the finished later run does not have at all is gone.
        if not (word == "cancelled" and is_older and not is_running[line] and not was_skipped_since)
    ]
    return jobs, {workflow for workflow, running in is_running.items() if workflow and running}


def run_colour(runs):
    colours = {COLOURS[word] for word in dict(runs).values()}
    return next(each for each in ("pending", "failed", "passed") if each in colours)


def audit_colour(suites):
    runs = [runs for workflow, runs in suites if workflow == "audit"]
    return run_colour(runs[-1]) if runs else "pending"


def oracle(state):
    if state.life == "closed":
        return "closed"
    jobs, running = jobs_of(state.suites)
    is_counted = lambda line: line != "manual" or not state.requirements  # noqa: E731
    on_head = [(name, app, COLOURS[word]) for line, name, app, word in jobs if is_counted(line)]
    on_head += newest(state.statuses)
    # Of a pull request that was merged before anyone looked, the test merge cannot be found.
    is_untried = state.life == "merged" or state.has_conflict
    on_test_merge = [] if is_untried else list(newest(state.on_test_merge))
    colours = []
    for wanted, by in state.requirements:
        head, merge = (
            [colour for name, app, colour in reports if name == wanted and by in (None, app)]
            for reports in (on_head, on_test_merge)
        )
        colours += head + merge
        if not (merge if on_test_merge else head):
            colours.append("pending")
    if not state.requirements:
        colours = [colour for *_, colour in on_head + on_test_merge] + ["pending" for _ in running]
    if state.requires_audit:
        colours.append(audit_colour(state.suites))
    if state.life == "draft" and any(word in ("skipped", "error") for *_, word in jobs):
        colours.append("pending")
    if state.life == "open" and state.is_behind and state.requirements:
        colours.append("pending")
    if state.life != "merged" and (colours or state.has_conflict):
        # While a review is missing or it is a draft, GitHub does not show that a rule is met.
        is_hidden = state.scanning is not None and (state.needs_review or state.life == "draft")
        if state.has_conflict or state.scanning is False or is_hidden:
            colours.append("pending" if colours else "absent")
    return next((worst for worst in ("failed", "pending", "passed") if worst in colours), "absent")


def staged(state):
    clock = Clock()
    github = GitHub(clock, Trace(clock, Path("/world/0")), 0)
    pull = github.add_repository("acme/kite").open_pull("fix", number=1)
    state.arrange(pull)
    return github, pull


class TheJobs:
    """A pull request that is the job's own, and has all its work."""

    repo, number = "acme/kite", 1
    refuse_another_repository = refuse_a_strangers = missing_work = mock.AsyncMock(
        return_value=None
    )
    workflows_due = workflows_renamed = mock.AsyncMock(return_value={})


async def verdicts_on(github):
    """Two polls, of which the second gets nothing but 304s."""

    def answer(request):
        found = github.handle(Request(request.method, str(request.url), dict(request.headers)))
        return httpx.Response(found.status, headers=found.headers, content=found.body)

    # A directory of certificates is not read in advance, as the usual file is for each client.
    environment = {"GH_TOKEN": github.token, "SSL_CERT_DIR": "/"}
    with respx.mock() as routes, mock.patch.dict(os.environ, environment, clear=True):
        routes.route().mock(side_effect=answer)
        async with Client() as client:
            reader = _Reader(client, TheJobs())
            first, used = await reader.verdict(), github.tokens[github.token].used
            second = await reader.verdict()
            assert github.tokens[github.token].used == used
            return first.state, second.state


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=list(HealthCheck),
)
@given(ci_states())
def test_verdict_agrees_with_the_oracle(state):
    github, pull = staged(state)
    expected = oracle(state)
    assert asyncio.run(verdicts_on(github)) == (expected, expected)
    assert expected != "passed" or ci_state(pull) == "success"
    if expected == "passed" and state.life == "open":
        pull.reviews["octocat"] = "APPROVED"
        assert mergeable_state(pull) in ("clean", "unstable")
