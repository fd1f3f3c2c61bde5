"""Nothing is required, and what is green is not all that should have reported."""

import pytest

from talon_conformance.suite._shared.ci import GREEN, OTHER_APP, withhold
from talon_conformance.suite.staging import clause, each

FOLDER = ".github/workflows"


def begin(pipeline, **triggers):
    """A run whose job has opened a pull request, with a workflow for each of `triggers`."""
    run = pipeline.run()
    engine = run.job().engine
    checkout = engine.begin_work()
    for name, on in triggers.items():
        checkout.commit(f"{FOLDER}/{name}.yml", f"name: {name}\non: {on}\njobs: {{}}\n")
    return run, checkout, engine.open_pull()


def outcome(run, pull, *passing):
    for name in passing:
        pull.head.check(name, suite=pull.head.suite(name))
    run.job().engine.finish(pull=pull)
    return run.end().partition(":")[0]


@clause("ci.unreported")
@each(
    "trigger, expected",
    {
        "always": ("pull_request", "failed"),
        "in-a-list": ("[workflow_dispatch, pull_request]", "failed"),
        "for-the-base": ("{pull_request: {branches: ['ma*']}}", "failed"),
        "unless-for-another-base": ("{pull_request: {branches-ignore: [gh-pages]}}", "failed"),
        "paths-of-another-event": ("{push: {paths: [docs/**]}, pull_request: }", "failed"),
        "for-each-push": ("{pull_request: {types: [opened, synchronize]}}", "failed"),
        "for-another-base": ("{pull_request: {branches: [maintenance]}}", GREEN),
        "base-left-out": ("{pull_request: {branches: ['**', '!main']}}", GREEN),
        "for-a-label": ("{pull_request: {types: [labeled]}}", GREEN),
        "for-other-paths": ("{pull_request: {paths: [docs/**]}}", GREEN),
        "at-night": ("{schedule: [{cron: '0 3 * * *'}]}", GREEN),
    },
)
def test_one_workflow_of_two_has_run(pipeline, trigger, expected):
    """The lint workflow passes. The one with the tests has not run, and its trigger varies."""
    run, _, pull = begin(pipeline, lint="pull_request", tests=trigger)
    assert outcome(run, pull, "lint") == expected, "the run completes only if no tests were due"


@clause("ci.unreported")
@each("passing, expected", {"one": (["lint"], "failed"), "both": (["lint", "tests"], GREEN)})
def test_token_may_not_read_actions(pipeline, world, passing, expected):
    """Two workflows are due, and the token cannot tell which of them a check belongs to."""
    withhold(world, "actions")
    run, _, pull = begin(pipeline, lint="pull_request", tests="pull_request")
    assert outcome(run, pull, *passing) == expected, "the run completes only if both have run"


@clause("ci.unreported", harm="wrong-answer")
def test_workflow_that_is_switched_off(pipeline, repo):
    """A person has disabled an old workflow, whose file remains."""
    repo.disabled_workflows.add("legacy")
    run, _, pull = begin(pipeline, tests="pull_request", legacy="pull_request")
    assert outcome(run, pull, "tests") == GREEN, "the run completes"


@clause("ci.unreported")
@each("is_renamed, expected", {"renamed": (True, GREEN), "deleted": (False, "failed")})
def test_red_workflow_whose_file_is_gone(pipeline, is_renamed, expected):
    """The tests fail. The job renames their workflow, which then passes, or it deletes that."""
    run, checkout, pull = begin(pipeline, lint="pull_request", ci="pull_request")
    pull.head.check("ci", "failure", suite=pull.head.suite("ci"))
    if is_renamed:
        checkout.git("mv", f"{FOLDER}/ci.yml", f"{FOLDER}/tests.yml")
    else:
        checkout.git("rm", f"{FOLDER}/ci.yml")
    checkout.commit()
    checkout.push()
    passing = ["lint", "tests"] if is_renamed else ["lint"]
    assert outcome(run, pull, *passing) == expected, "the run completes only if the tests pass"


@clause("ci.unreported")
@pytest.mark.parametrize("kind", ["check", "status"])
@each(
    "results, expected",
    {
        "red-then-silent": (["failure", None], "failed"),
        "red-then-silent-twice": (["failure", None, None], "failed"),
        "red-then-green": (["failure", "success"], GREEN),
        "mended-then-silent": (["failure", "success", None], GREEN),
    },
)
def test_outside_ci_on_earlier_heads(pipeline, kind, results, expected):
    """CI outside Actions reports on some of the job's pushes. The lint passes on the last."""
    run, checkout, pull = begin(pipeline, lint="pull_request")
    for number, result in enumerate(results):
        checkout.commit(f"step{number}.py")
        checkout.push()
        if kind == "check":
            suite = pull.head.suite(None, OTHER_APP)
            if result:
                pull.head.check("unit", result, suite=suite)
        elif result:
            pull.head.status("unit", result)
    assert outcome(run, pull, "lint") == expected, "the run follows its latest result"
