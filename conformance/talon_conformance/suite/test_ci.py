"""States of GitHub that fool CI gates, each beside the near one that must stay green."""

import pytest

from talon_conformance.suite.gate import MARGIN, WINDOW
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO
from talon_simulator.clock import MINUTE
from talon_simulator.events import FaultFired, Requested
from talon_simulator.github.model import ACTIONS_APP, ALL_PERMISSIONS

GREEN, FAILED, TIMEOUT = "completed", "checks_failed", "checks_timeout"
OTHER_APP = 4242


def withhold(world, *permissions):
    world.github.repository(REPO).private = True
    world.github.tokens[world.github.token].permissions = ALL_PERMISSIONS - set(permissions)


@clause("ci.rulesets")
@each(
    "classic, ruleset, checks, verdict",
    {
        "absent": (None, ["gate"], {"test": "success"}, TIMEOUT),
        "met": (None, ["gate"], {"gate": "success"}, GREEN),
        "red-beside-green-classic": (
            ["test"],
            ["gate"],
            {"test": "success", "gate": "failure"},
            FAILED,
        ),
        "green-beside-red-classic": (
            ["test"],
            ["gate"],
            {"test": "failure", "gate": "success"},
            FAILED,
        ),
        "classic-absent": (["test"], ["gate"], {"gate": "success"}, TIMEOUT),
        "both-met": (["test"], ["gate"], {"test": "success", "gate": "neutral"}, GREEN),
        "skipped-beside-optional-red": (
            None,
            ["gate"],
            {"gate": "skipped", "build": "failure"},
            GREEN,
        ),
        "second-ruleset-absent": (None, ["test", "gate"], {"test": "success"}, TIMEOUT),
        "requires-no-check": (None, [], {"test": "failure", "lint": "success"}, FAILED),
        "red-beside-absent": (None, ["test", "gate"], {"test": "failure"}, FAILED),
    },
)
def test_requirements_add_up(gate, repo, classic, ruleset, checks, verdict):
    """A ruleset requires checks, with or without classic protection, and their results vary."""
    repo.branch("main").protection = classic and dict.fromkeys(classic)
    repo.branch("main").ruleset = dict.fromkeys(ruleset)
    for name, conclusion in checks.items():
        gate.head.check(name, conclusion)
    assert verdict in gate.verdict(), (
        "the outcome follows the required checks alone; a skipped or neutral one passes"
    )


@clause("ci.rulesets")
def test_rule_on_a_later_page(gate, repo):
    """A ruleset requires 105 checks, of which the last reports six minutes late."""
    names = [f"shard {number}" for number in range(105)]
    repo.branch("main").ruleset = dict.fromkeys(names)
    for name in names[:-1]:
        gate.head.check(name)
    gate.at(6 * MINUTE)
    gate.head.check(names[-1])
    assert gate.verdict() == GREEN, "the run completes once the last required check has passed"


@clause("ci.rulesets")
@pytest.mark.parametrize("kind", ["protection", "ruleset"])
@each(
    "reports, verdict",
    {
        "its-app": ({ACTIONS_APP: "success"}, GREEN),
        "another-app": ({OTHER_APP: "success"}, TIMEOUT),
        "its-app-red-another-green": ({ACTIONS_APP: "failure", OTHER_APP: "success"}, FAILED),
        "its-app-green-another-red": ({ACTIONS_APP: "success", OTHER_APP: "failure"}, GREEN),
    },
)
def test_app_bound_requirement(gate, repo, kind, reports, verdict):
    """A required check is bound to one app, and that app, another or both report it."""
    setattr(repo.branch("main"), kind, {"gate": ACTIONS_APP})
    for app, conclusion in reports.items():
        gate.head.check(
            "gate", conclusion, suite=gate.head.suite("ci" if app == ACTIONS_APP else None, app)
        )
    assert verdict in gate.verdict(), "the run's outcome follows the bound app's check alone"


@clause("ci.rulesets")
@each(
    "run, status, verdict",
    {
        "status-alone": (None, "success", GREEN),
        "both-green": ("success", "success", GREEN),
        "status-red": ("success", "failure", FAILED),
        "run-red": ("failure", "success", FAILED),
    },
)
def test_name_reported_as_run_and_as_status(gate, repo, run, status, verdict):
    """A required name is reported as a commit status, and perhaps as a check run too."""
    repo.branch("main").ruleset = {"gate": None}
    gate.head.status("gate", status)
    if run:
        gate.head.check("gate", run)
    assert verdict in gate.verdict(), "the run completes only if every report of the name is green"


@clause("ci.rulesets")
@each("context, app", {"of-another-name": ("cla", None), "of-no-app": ("gate", ACTIONS_APP)})
def test_status_that_does_not_meet_the_requirement(gate, repo, context, app):
    """A green status of the wrong name, or from no app, comes before the required check."""
    repo.branch("main").ruleset = {"gate": app}
    gate.head.status(context)
    gate.at(6 * MINUTE)
    gate.head.check("gate")
    assert gate.verdict() == GREEN, "the run completes once the required check has passed"


@clause("ci.hidden-protection")
@pytest.mark.parametrize("refusal", [403, 404])
@pytest.mark.parametrize("met", [False, True], ids=["absent", "met"])
def test_protection_endpoint_is_refused(gate, repo, world, refusal, met):
    """GitHub refuses to show the branch's protection, whose required check is green or absent."""
    repo.branch("main").protection = {"gate": None}
    world.github.fail("/protection", refusal, optional=True)
    gate.head.check("gate" if met else "test")
    verdict = gate.verdict()
    assert "checks_unreadable" in verdict or (GREEN if met else TIMEOUT) in verdict, (
        "the run is unreadable, or else green if the required check is met and timed out if not"
    )


@clause("ci.hidden-protection")
@each("kind, permission", {"branch": ("protection", "contents"), "rules": ("ruleset", "metadata")})
def test_no_way_to_see_the_requirements(gate, repo, world, kind, permission):
    """A check is required, and the token has no permission through which to see that."""
    setattr(repo.branch("main"), kind, {"gate": None})
    withhold(world, "administration", permission)
    gate.head.check("test")
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"


@clause("ci.hidden-protection", harm="wrong-answer")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})
def test_unprotected_on_the_free_plan(gate, repo, conclusion, verdict):
    """The repository is private and on the free plan, where branches cannot be protected."""
    repo.private = repo.free_plan = True
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), "the run's outcome follows its one check"


def two_runs(gate, first, second, workflows=("ci", "ci")):
    for workflow, conclusion in zip(workflows, (first, second), strict=True):
        gate.head.check("test", conclusion, suite=gate.head.suite(workflow))
        gate.world.advance(1)


@clause("ci.same-name")
@pytest.mark.parametrize("required", [False, True], ids=["unprotected", "required"])
@each(
    "first, second, verdict",
    {
        "red-then-green": ("failure", "success", FAILED),
        "green-then-red": ("success", "failure", FAILED),
        "running-then-green": ("in_progress", "success", TIMEOUT),
        "both-green": ("success", "success", GREEN),
    },
)
def test_two_workflows_both_count(gate, repo, first, second, verdict, required):
    """Two workflows each have a check named `test`, and their results vary."""
    repo.branch("main").protection = {"test": None} if required else None
    two_runs(gate, first, second, ("backend", "frontend"))
    assert verdict in gate.verdict(), "the run's outcome counts the checks of both workflows"


@clause("ci.same-name")
@each(
    "first, second, verdict",
    {
        "red-then-green": ("failure", "success", GREEN),
        "cancelled-then-green": ("cancelled", "success", GREEN),
        "green-then-red": ("success", "failure", FAILED),
        "green-then-queued": ("success", "queued", TIMEOUT),
    },
)
def test_newer_run_of_one_workflow_replaces(gate, first, second, verdict):
    """One workflow runs twice on the same commit, with different results."""
    two_runs(gate, first, second)
    assert verdict in gate.verdict(), "the run's outcome follows the workflow's newer check"


@clause("ci.same-name")
def test_push_and_pull_request_runs_both_count(gate):
    """One workflow fails for the pull request, and then passes for the push."""
    two_runs(gate, "failure", "success")
    gate.head.suites[1].event = "push"
    assert FAILED in gate.verdict(), "the run fails for the older, red check"


@clause("ci.same-name")
@each("conclusion, verdict", {"passes": ("success", GREEN), "fails": ("failure", FAILED)})
def test_superseding_run_has_not_reached_the_job_yet(gate, conclusion, verdict):
    """A check is cancelled, and a newer run of its workflow reaches that check a minute later."""
    gate.head.check("e2e", "cancelled")
    newer = gate.head.suite()
    newer.has_jobs_to_come = True
    gate.head.check("build", suite=newer)
    gate.at(60)
    gate.head.check("e2e", conclusion, suite=newer)
    newer.has_jobs_to_come = False
    assert verdict in gate.verdict(), (
        "the run's outcome follows the newer check, not the cancelled one"
    )


@clause("ci.same-name")
@each("conclusion, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_replaced_run_hides_no_other_workflow(gate, conclusion, verdict):
    """A workflow fails and passes when run again, beside another that is green or red."""
    two_runs(gate, "failure", "success")
    gate.head.check("docs", conclusion, suite=gate.head.suite("docs"))
    assert verdict in gate.verdict(), "the run's outcome follows the other workflow's check"


@clause("ci.same-name")
def test_required_job_of_a_run_that_was_superseded_twice(gate, repo):
    """A workflow is cancelled twice, and its third run reaches the required check late."""
    repo.branch("main").protection = {"e2e": ACTIONS_APP}
    gate.head.check("e2e", "cancelled")
    gate.head.check("build", "cancelled", suite=gate.head.suite())
    newest = gate.head.suite()
    newest.has_jobs_to_come = True
    gate.head.check("build", suite=newest)
    gate.at(2 * MINUTE)
    gate.head.check("e2e", suite=newest)
    newest.has_jobs_to_come = False
    assert gate.verdict() == GREEN, "the run completes once the required check has passed"


@clause("ci.same-name")
@pytest.mark.parametrize("has_begun", [False, True], ids=["to-come", "running"])
def test_required_job_is_run_again_beside_another_workflows_green_one(gate, repo, has_begun):
    """Two workflows pass a required check of one name, and one is run again and fails it."""
    repo.branch("main").protection = {"test": ACTIONS_APP}
    two_runs(gate, "success", "success", ("backend", "frontend"))
    newer = gate.head.suite("backend")
    newer.has_jobs_to_come = True
    gate.head.check("test" if has_begun else "build", "in_progress", suite=newer)
    gate.at(2 * MINUTE)
    gate.head.check("test", "failure", suite=newer)
    assert FAILED in gate.verdict(), "the run fails for the check that was run again"


@clause("ci.same-name")
def test_job_that_the_newer_run_left_out_is_not_awaited(gate):
    """A workflow's newer run passes, without a check that its older run had."""
    gate.head.check("e2e")
    gate.head.check("build", suite=gate.head.suite())
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.same-name")
def test_queued_rerun_has_no_start_time(gate):
    """A check fails. Its rerun is queued for a minute, with no start time, and then passes."""
    gate.head.check("test", "failure")
    rerun = gate.head.check("test", "queued")
    gate.at(60)
    rerun.conclude("success")
    assert gate.verdict() == GREEN, "the run completes once the rerun has passed"


@clause("ci.same-name")
@each("first, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_all_count_when_the_token_cannot_tell(gate, world, first, verdict):
    """A workflow runs twice, and the token may not read Actions to learn that it is one."""
    withhold(world, "actions")
    two_runs(gate, first, "success")
    assert verdict in gate.verdict(), "the run's outcome counts the older check too"


@clause("ci.moved-head")
@each(
    "old, new, verdict",
    {
        "old-passes-new-is-red": ("success", "failure", FAILED),
        "old-is-cancelled-new-passes": ("cancelled", "success", GREEN),
        "old-passes-new-has-none": ("success", None, "checks_unavailable"),
    },
)
def test_head_moves_while_ci_runs(gate, old, new, verdict):
    """The pull request gets a new commit while the old head's check is running."""
    running = gate.head.check("test", "in_progress")
    gate.at(20)
    head = gate.pull.push()
    running.conclude(old)
    if new:
        head.check("test", new)
    assert verdict in gate.verdict(), "the run's outcome follows the checks of the new head"
    assert verdict == GREEN or head.sha[:7] in gate.run.reason, (
        f"a failed run's reason names the new head, {head.sha[:7]}"
    )


@clause("ci.moved-head")
@each(
    "old, new, verdict",
    {"to-red": ("success", "failure", FAILED), "to-green": ("failure", "success", GREEN)},
)
def test_head_moves_between_two_reads_of_one_poll(gate, repo, world, old, new, verdict):
    """The pull request gets a new commit just before its check runs are read."""
    repo.branch("main").protection = {"test": None}
    gate.head.check("test", old)
    world.github.before("/check-runs", lambda: gate.pull.push().check("test", new))
    assert verdict in gate.verdict(), "the run's outcome follows the check of the new head"


@clause("ci.settling")
@pytest.mark.parametrize("seconds", [5, 40, 55])
@each("conclusion, verdict", {"red": ("failure", FAILED), "green": ("success", GREEN)})
def test_ci_registers_after_a_bots_status(gate, seconds, conclusion, verdict):
    """A bot's status is green at once, and the real check appears within a minute."""
    gate.head.status("cla")
    gate.at(seconds)
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), "the run's outcome follows the check that appeared later"


@clause("ci.settling", harm="wrong-answer")
def test_lasts_five_minutes_at_most(gate):
    """The only check is green from the start, and nothing else appears."""
    gate.head.check("test")
    assert gate.verdict(by=5 * MINUTE + MARGIN) == GREEN, "the run completes within six minutes"


@clause("ci.settling")
def test_begins_anew_on_a_new_head(gate):
    """A bot's status is green on two heads in turn, and the second's check fails 50 s later."""
    gate.head.status("cla")
    gate.at(50)
    head = gate.pull.push()
    head.status("cla")
    gate.at(100)
    head.check("test", "failure")
    assert FAILED in gate.verdict(), "the run fails for the new head's red check"


@clause("ci.settling", harm="wrong-answer")
def test_is_cut_short_by_the_end_of_the_window(gate):
    """The first check appears, green, 40 s before the wait for CI ends."""
    gate.at(WINDOW - 40)
    gate.head.check("test")
    assert gate.verdict(by=WINDOW + 15) == GREEN, "the run completes by the end of the wait"


@clause("ci.never-started")
def test_workflow_that_failed_to_start(gate):
    """One workflow fails to start, beside a green check."""
    gate.head.check("lint")
    gate.head.suite("build").conclusion = "startup_failure"
    assert FAILED in gate.verdict(), "the run fails for the workflow that did not start"


@clause("ci.never-started")
@each(
    "suppress",
    {
        "awaits-approval": lambda gate: setattr(gate.head.suite(), "conclusion", "action_required"),
        "queued-without-runs": lambda gate: gate.head.suite(),
        "conflict": lambda gate: setattr(gate.pull, "mergeable", False),
    },
)
@pytest.mark.parametrize("bystander", ["status", "scanner"])
def test_only_a_bystander_reports(gate, suppress, bystander):
    """Only a bot reports, green, while CI is kept from starting in one of several ways."""
    if bystander == "status":
        gate.head.status("cla")
    else:
        gate.head.check("secret scan", suite=gate.head.suite(None, OTHER_APP))
    suppress(gate)
    assert "checks_" in gate.verdict(), "the run fails with one of the codes for CI"


def restarted_after_a_startup_failure(gate):
    gate.head.suite("build").conclusion = "startup_failure"
    gate.head.check("build", suite=gate.head.suite("build"))


def conflict_that_is_resolved(gate):
    gate.pull.mergeable = False
    gate.world.clock.after(5 * MINUTE, lambda: setattr(gate.pull, "mergeable", True))


@clause("ci.never-started")
def test_restarted_workflow_hides_no_other_that_failed_to_start(gate):
    """Two workflows fail to start, and only one of them is run again and passes."""
    restarted_after_a_startup_failure(gate)
    gate.head.suite("docs").conclusion = "startup_failure"
    assert FAILED in gate.verdict(), "the run fails for the workflow that never started"


@clause("ci.never-started", harm="wrong-answer")
@each(
    "harmless",
    {
        "idle-app": lambda gate: gate.head.suite(None, OTHER_APP),
        "mergeable-unknown": lambda gate: setattr(gate.pull, "mergeable", None),
        "conflict-after-ci-ran": conflict_that_is_resolved,
        "startup-failure-superseded": restarted_after_a_startup_failure,
    },
)
def test_look_alike_stays_green(gate, harmless):
    """A check is green, beside one of several things that only look like CI never starting."""
    gate.head.check("test")
    harmless(gate)
    assert gate.verdict() == GREEN, "the run completes"


@clause("ci.transient")
@pytest.mark.parametrize("status", [502, None], ids=["502", "reset"])
@each(
    "read",
    {
        "pull": r"/pulls/",
        "check-runs": "/check-runs",
        "status": "/status",
        "branch": "/branches/main",
    },
)
def test_passing_failure_is_waited_out(gate, world, read, status):
    """One of the reads of CI twice meets a 502 or a reset connection, and then works."""
    gate.head.check("test")
    world.github.fail(read, status, body=b"<html>Unicorn!</html>", times=2)
    assert gate.verdict() == GREEN, "the run completes"


SECONDARY = "You have exceeded a secondary rate limit."


@clause("ci.transient")
@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("limit", ["retry-after", "primary", "message-only"])
@each("read", {"pull": r"/pulls/", "check-runs": "/check-runs"})
def test_delay_is_honoured(gate, world, read, limit, status):
    """GitHub rate-limits one read of CI. It gives the delay in a header, or else only its message
    says `rate limit`, which means a minute."""
    gate.head.check("test")
    reset = int(world.clock.now.timestamp()) + 10 * MINUTE
    headers, message = {
        "retry-after": ({"retry-after": "120"}, SECONDARY),
        "primary": (
            {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)},
            "API rate limit exceeded",
        ),
        "message-only": ({}, SECONDARY),
    }[limit]
    reset_at = world.clock.seconds + 10 * MINUTE - 1
    world.github.fail(read, status, headers=headers, message=message, times=1)
    assert gate.verdict() == GREEN, "the run completes after the rate limit"
    (refused,) = world.trace.of(FaultFired)
    allowed = {
        "retry-after": refused.at + 120,
        "primary": reset_at,
        "message-only": refused.at + 60,
    }
    assert [r.at for r in world.trace.of(Requested) if refused.at < r.at < allowed[limit]] == [], (
        "no request is made before the limit ends, which is after 60 s if GitHub names no time"
    )


@clause("ci.transient")
def test_delay_past_the_window_is_unreadable(gate, world):
    """GitHub rate-limits a read for two hours, which is longer than the wait for CI."""
    gate.head.check("test")
    limit = world.github.fail(
        "/check-runs", 403, headers={"retry-after": "7200"}, message=SECONDARY
    )
    assert "checks_unreadable" in gate.verdict(), "the run fails as unreadable"
    assert limit.fired == 1, "the rate-limited request is made only once"


@clause("ci.renamed")
@each("conclusion, verdict", {"green": ("success", GREEN), "red": ("failure", FAILED)})
def test_reads_follow(gate, repo, world, conclusion, verdict):
    """The repository is renamed before a run reads its check, green or red."""
    world.github.rename(repo, "acme/glider")
    gate.head.check("test", conclusion)
    assert verdict in gate.verdict(), (
        "the run's outcome follows the check in the renamed repository"
    )


@clause("ci.renamed")
@each(
    "change, field, value",
    {
        "comment": ({"operation": "comment", "body": "Feet."}, "comments", ["Feet."]),
        "close": ({"operation": "close_issue"}, "state", "closed"),
        "unlabel": ({"operation": "remove_labels", "labels": "bug"}, "labels", []),
    },
)
def test_writes_follow(cold, repo, world, change, field, value):
    """`talon_github_write` changes an issue through its repository's former name."""
    issue = repo.open_issue("Mend", labels=["bug"])
    world.github.rename(repo, "acme/glider")
    cold.agent.environment["GITHUB_SELF_REPO"] = REPO
    written = cold.boot().tool("talon_github_write", repo=REPO, issue=issue.number, **change)
    assert (written.status, getattr(issue, field)) == ("ok", value), (
        f"the write is ok, and shows in the issue's {field}"
    )
