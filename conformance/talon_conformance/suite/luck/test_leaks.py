"""The same work is done again and again, and what the host holds is counted."""

from talon_conformance.suite._shared.oracles import ROUNDS, assert_level
from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO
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


@clause("luck.no-leak")
@each(
    "play",
    {
        "completed": ended_by(lambda job: job.engine.finish()),
        "failed": ended_by(leaves_a_commit),
        "cancelled": ended_by(lambda job: job.cancel()),
        "refused": lambda talon, issue: talon.try_claim(issue, repo="acme/none"),
        "verified": verifies,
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
