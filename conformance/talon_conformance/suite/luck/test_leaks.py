"""The same work is done again and again, and what the host holds is counted."""

from talon_conformance.suite._shared import recovery
from talon_conformance.suite._shared.oracles import ROUNDS, assert_level, assert_level_at_each_point
from talon_conformance.suite._shared.rounds import jobs
from talon_conformance.suite._shared.rounds.jobs import JobRound
from talon_conformance.suite.staging import clause, each, finished_job, set_lane
from talon_conformance.vocabulary import REPO
from talon_simulator import calls
from talon_simulator.clock import MINUTE


def ended_by(end):
    def play(talon, issue):
        job = talon.claim(issue)
        job.log()
        end(job)
        job.wake()

    return play


def leaves_a_commit(job):
    job.engine.begin_work().commit()
    job.progress()
    job.engine.exit(1)


def verifies(talon, issue):
    assert talon.verdict_of(talon.verify("pytest")) == "passed", "the tests pass"


def changes_settings(talon, issue):
    talon.tool("talon_pause"), talon.tool("talon_resume")
    talon.tool("talon_set_config", max_turns=issue)
    talon.agent.ask(calls.Configure(talon.agent.config))


@clause("luck.no-leak")
@each(
    "play",
    {
        "completed": ended_by(lambda job: job.engine.finish()),
        "failed": ended_by(leaves_a_commit),
        "cancelled": ended_by(lambda job: job.cancel()),
        "refused": lambda talon, issue: talon.try_claim(issue, repo="acme/none"),
        "verified": verifies,
        "settings": changes_settings,
        "read": lambda talon, _: (
            talon.tool("talon_health"),
            talon.history(),
            talon.scan(repo=REPO),
        ),
    },
)
def test_calls(talon, play):
    """The same calls are made again and again."""
    talon.world.programs.stub("pytest")
    assert_level(talon.agent, lambda issue: play(talon, issue))


@clause("luck.no-leak")
@each(
    "operation, interrupt",
    {
        "claim-disk-full": (jobs.CLAIM_JOB, recovery.failing("disk_full")),
        "claim-sync-fails": (jobs.CLAIM_JOB, recovery.failing("sync_fails")),
        "claim-no-descriptor": (jobs.CLAIM_JOB, recovery.failing("no_descriptors", limit=1)),
        "claim-given-up": (jobs.CLAIM_JOB, recovery.giving_up()),
        "progress-program-fails": (jobs.PROGRESS, recovery.failing("program_fails")),
        "verify-program-fails": (jobs.VERIFY, recovery.failing("program_fails")),
        "configure-disk-full": (jobs.CONFIGURE, recovery.failing("disk_full")),
        "setup-disk-full": (jobs.SETUP_STEP, recovery.failing("disk_full")),
    },
)
def test_calls_that_fail(talon, operation, interrupt):
    """A call fails at each of its points in turn, and again and again wherever a count rises."""
    talon.world.programs.stub("pytest")

    def play(point):
        round_ = JobRound(talon, operation)
        _, where = interrupt(round_, operation, point)
        round_.settled()
        round_.clear_up()
        round_.settled()
        return where

    assert_level_at_each_point(talon.agent, play)


@clause("luck.no-leak")
def test_everything_is_read(talon, world):
    """Jobs in several states are read in every way, while the dispatch is paused."""
    set_lane(world, 5)
    done, working = finished_job(talon, 8), talon.claim(9)
    working.engine.begin_work().commit()
    working.engine.wedge()
    talon.tool("talon_pause")

    def play(issue):
        for job in (done, working):
            job.log(), job.poll(), job.row, talon.tool("talon_progress", job_id=job.id)
        talon.try_claim(issue), talon.readiness(), talon.history(), talon.tool("talon_get_config")
        talon.tool("talon_workspace_status", repo=REPO), talon.tool("talon_pause")

    assert_level(talon.agent, play)


@clause("luck.no-leak")
def test_commands_that_time_out(talon, world):
    """Verification after verification runs into its timeout."""
    world.programs.stub("pytest", None)
    assert_level(talon.agent, lambda _: talon.verify("pytest", timeout=1))


@clause("luck.no-leak")
def test_operator_reads_and_controls(operator):
    """Run after run is read, paused, resumed and cancelled, and its artifacts are downloaded."""

    def play(issue):
        run = operator.launch(issue=issue)
        run.engine().print("Working.\n")
        for action, state in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
            run.get(), run.get("/logs"), operator.listed(), run.control(action)
            run.reach(state)
        run.artifacts()

    assert_level(operator.console, play)


@clause("luck.no-leak")
@each("adopted", {"own": False, "adopted": True})
def test_polls_of_a_running_job(talon, world, adopted):
    """The host polls a job that goes on running."""
    talon.claim()
    if adopted:
        talon.boot()
    assert_level(talon.agent, lambda _: world.advance(2 * MINUTE))


@clause("luck.no-leak")
def test_adopted_jobs_that_end(talon):
    """Jobs that an earlier agent launched end one by one."""
    jobs = [talon.claim(issue) for issue in range(1, 2 * ROUNDS + 1)]
    talon.boot()
    assert_level(talon.agent, lambda n: (jobs[n - 1].engine.finish(), jobs[n - 1].wake()))


@clause("luck.no-leak")
def test_pipeline_runs(pipeline):
    """Run after run goes to a green pull request."""

    def play(issue):
        run, pull = pipeline.run_to_pull(issue=issue)
        pull.head.check("test")
        run.end()

    assert_level(pipeline.agent, play)


@clause("luck.no-leak")
@each("is_busy", {"idle": False, "runs": True})
def test_operator(operator, world, is_busy):
    """The console's worker has nothing to do, or one run after another."""

    def play(issue):
        if is_busy:
            operator.launch(issue=issue).engine().finish()
        world.advance(MINUTE)

    assert_level(operator.console, play)
