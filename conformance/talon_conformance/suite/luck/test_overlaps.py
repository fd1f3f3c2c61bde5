"""One operation is held at each point where another could overtake it, and the other runs there."""

from talon_conformance.suite._shared import rounds
from talon_conformance.suite._shared.oracles import assert_serial
from talon_conformance.suite._shared.rounds import (
    JobRound,
    OperatorRound,
)
from talon_conformance.suite.staging import clause, each, harm, set_lane


@clause("luck.overlap")
@harm("wrong-answer", only=["set-set"])
# The engine ends between the last check of its identity and the signal, which no feature can see.
@each(
    "first, second",
    {
        "claim-same-claim": (rounds.CLAIM_JOB, rounds.CLAIM_JOB),
        "cancel-cancel": (rounds.CANCEL, rounds.CANCEL),
        "cancel-poll": (rounds.CANCEL, rounds.POLL),
        "cancel-exit": (rounds.CANCEL, rounds.ENGINE_EXITS),
        "cancel-claim": (rounds.CANCEL, rounds.CLAIM_ANOTHER),
        "poll-exit": (rounds.POLL, rounds.ENGINE_EXITS),
        "end-poll": (rounds.POLL_AN_END, rounds.POLL_AN_END),
        "end-cancel": (rounds.POLL_AN_END, rounds.CANCEL),
        "end-claim": (rounds.POLL_AN_END, rounds.CLAIM_ANOTHER),
        "set-set": (rounds.SET_TURNS, rounds.SET_ITERATIONS),
    },
)
def test_two_calls(talon, first, second):
    """One call is held at each of its points in turn, while another runs or an engine exits."""
    assert_serial(lambda *both: JobRound(talon, *both), first, second)


@clause("luck.overlap", harm="wrong-answer")
def test_pause_and_resume(talon):
    """A pause is held at each of its points in turn, while the dispatch is resumed."""
    assert_serial(lambda *both: JobRound(talon, *both), rounds.PAUSE, rounds.RESUME)


@clause("luck.overlap", harm="wrong-answer")
def test_two_claims_for_the_last_place_in_the_lane(talon, world):
    """A claim is held at each of its points in turn, while another issue is claimed."""
    set_lane(world, 1)
    assert_serial(lambda *both: JobRound(talon, *both), rounds.CLAIM_JOB, rounds.CLAIM_ANOTHER)


@clause("luck.overlap")
@each(
    "first, second",
    {
        "launch-repeated": (rounds.LAUNCH, rounds.LAUNCH),
        "cancel-exit": (rounds.CANCEL_RUN, rounds.RUNS_ENGINE_EXITS),
        "exit-cancel": (rounds.RUNS_ENGINE_EXITS, rounds.CANCEL_RUN),
    },
)
def test_operator(operator, first, second):
    """A request, or the worker after it, is held at each point in turn while the other happens."""
    assert_serial(lambda *both: OperatorRound(operator, *both), first, second)
