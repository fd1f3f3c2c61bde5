"""One operation is held at each point where another could overtake it, and the other runs there."""

from functools import partial

from talon_conformance.operating import OperatorRun
from talon_conformance.suite._shared.oracles import assert_same, assert_serial
from talon_conformance.suite._shared.rounds import jobs, runs
from talon_conformance.suite._shared.rounds.base import MAX_POINTS, held, hold_points
from talon_conformance.suite._shared.rounds.jobs import JobRound
from talon_conformance.suite._shared.rounds.runs import OperatorRound
from talon_conformance.suite.staging import clause, each, harm, set_lane
from talon_conformance.vocabulary import LAUNCH_BUDGET_S


@clause("luck.overlap")
@harm("wrong-answer", only=["set-set"])
# The engine ends between the last check of its identity and the signal, which no feature can see.
@each(
    "first, second",
    {
        "claim-same-claim": (jobs.CLAIM_JOB, jobs.CLAIM_JOB),
        "cancel-cancel": (jobs.CANCEL, jobs.CANCEL),
        "cancel-poll": (jobs.CANCEL, jobs.POLL),
        "cancel-exit": (jobs.CANCEL, jobs.ENGINE_EXITS),
        "cancel-claim": (jobs.CANCEL, jobs.CLAIM_ANOTHER),
        "poll-exit": (jobs.POLL, jobs.ENGINE_EXITS),
        "end-poll": (jobs.POLL_AN_END, jobs.POLL_AN_END),
        "end-cancel": (jobs.POLL_AN_END, jobs.CANCEL),
        "end-claim": (jobs.POLL_AN_END, jobs.CLAIM_ANOTHER),
        "stubborn-cancel": (jobs.CANCEL_STUBBORN, jobs.CANCEL_STUBBORN),
        "stubborn-poll": (jobs.CANCEL_STUBBORN, jobs.POLL),
        "stage-same-stage": (jobs.STAGE, jobs.STAGE),
        "configure-configure": (jobs.CONFIGURE, jobs.CONFIGURE_OTHERWISE),
        "set-set": (jobs.SET_TURNS, jobs.SET_ITERATIONS),
    },
)
def test_two_calls(talon, first, second):
    """One call is held at each of its points in turn, while another runs or an engine exits."""
    assert_serial(partial(JobRound, talon), first, second)


@clause("luck.overlap", harm="wrong-answer")
def test_pause_and_resume(talon):
    """A pause is held at each of its points in turn, while the dispatch is resumed."""
    assert_serial(partial(JobRound, talon), jobs.PAUSE, jobs.RESUME)


@clause("luck.overlap", harm="wrong-answer")
def test_two_claims_for_the_last_place_in_the_lane(talon, world):
    """A claim is held at each of its points in turn, while another issue is claimed."""
    set_lane(world, 1)
    assert_serial(partial(JobRound, talon), jobs.CLAIM_JOB, jobs.CLAIM_ANOTHER)


@clause("luck.overlap", harm="wrong-answer")
def test_pause_overtakes_a_claim(talon, world):
    """A claim is held at its points in turn. A pause and another claim come, and all are slow."""
    seconds = 2 * int(LAUNCH_BUDGET_S)
    for point in hold_points(JobRound(talon), jobs.CLAIM_JOB):
        round_ = JobRound(talon, jobs.PAUSE)
        with talon.agent.armed("hold", at=point, seconds=seconds) as fired:
            first, where = held(round_, jobs.CLAIM_JOB, fired)
            pause, second = jobs.PAUSE.begin(round_), jobs.CLAIM_ANOTHER.begin(round_)
        with talon.agent.armed("hold", seconds=seconds, limit=MAX_POINTS):
            is_paused = round_.answer(pause) == "ok"
            world.advance(LAUNCH_BUDGET_S)
            before = len(round_.engines)
        round_.answer(first), round_.answer(second), world.advance(LAUNCH_BUDGET_S)
        assert not is_paused or len(round_.engines) == before, (
            f"no claim starts an engine once the pause is acknowledged, with the first held {where}"
        )
        round_.clear_up()


@clause("luck.overlap", harm="wrong-answer")
@each(
    "read",
    {"failure": jobs.LIST_A_FAILURE, "work": jobs.LIST_WORK, "history": jobs.HISTORY_OF_A_FAILURE},
)
def test_claim_overtakes_a_listing(talon, read):
    """The jobs are listed. That is held at its points in turn, while a job is added."""
    assert_serial(partial(JobRound, talon), read, jobs.CLAIM_ANOTHER, most=5)


@clause("luck.overlap")
@each(
    "first, second",
    {
        "launch-repeated": (runs.LAUNCH, runs.LAUNCH),
        "cancel-exit": (runs.CANCEL, runs.ENGINE_EXITS),
        "exit-cancel": (runs.ENGINE_EXITS, runs.CANCEL),
        "pause-cancel": (runs.PAUSE, runs.CANCEL),
        "pause-resume": (runs.PAUSE, runs.RESUME),
        "resume-pause": (runs.LIFT_A_PAUSE, runs.PAUSE),
        "pause-workflows": (runs.PAUSE, runs.CANCEL_IN_WORKFLOWS),
    },
)
def test_operator(operator, first, second):
    """A request, or the worker after it, is held at each point in turn while the other happens."""
    assert_serial(partial(OperatorRound, operator), first, second)


@clause("luck.overlap")
def test_cancel_overtakes_the_worker(operator, world):
    """The worker is held at each point of a launch in turn, and the run is cancelled."""
    ended = {"statuses": ["cancelled"], "really running": 0}
    for point in hold_points(OperatorRound(operator), runs.LAUNCH):
        round_ = OperatorRound(operator)
        with world.console.armed("hold", at=point) as fired:
            call, where = held(round_, runs.LAUNCH, fired)
        if where and call.reply:
            run = OperatorRun(operator, operator.listed()[0], 0)
            if run.control("cancel").status < 300:
                what = f"a run that is cancelled while the worker is held {where} has no engine"
                assert_same(round_.settled(ended), ended, what)
        round_.answer(call)
        round_.clear_up()
