"""A story whose step could not be played never ends in "does not show"."""

import pytest

from talon_conformance._scenario import file
from talon_conformance._scenario.replay import outcome_of

RAN = '{do="boot", mode="autonomous"}, {do="run", issue=7}'
PENDING = f'{RAN}, {{do="finish", ci="in_progress"}}'
CLOSE, MERGE, REOPEN = (
    f'{{do="pull", issue=7, action="{it}"}}' for it in ("close", "merge", "reopen")
)


@pytest.fixture
def play(world, tmp_path):
    def outcome(*steps):
        head = 'format = 2\ntitle = "t"\nclauses = ["job.status"]\n'
        (path := tmp_path / "s.toml").write_text(f"{head}step = [{', '.join(steps)}]")
        return outcome_of(file.read(path), world)

    return outcome


@pytest.mark.parametrize("ending", [CLOSE, MERGE])
@pytest.mark.parametrize("step", ['do="ci", state="success"', 'do="check", name="test"'])
def test_ci_finishes_on_the_head_of_a_pull_request_that_has_ended(world, play, ending, step):
    status = "completed" if ending == MERGE else "failed"
    ends = f'{{do="advance", by="5m"}}, {{expect="run", status="{status}"}}'
    assert play(PENDING, ending, f"{{{step}, issue=7}}", ends).word == "does not show"
    (pull,) = world.github.repository("acme/kite").pulls.values()
    assert pull.head.runs[-1].conclusion == "success"


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        (f'{PENDING}, {{do="ci", issue=8, state="success"}}', "step 4: there is no pull request"),
        (f'{PENDING}, {{do="pull", issue=7, nth=2, action="close"}}', "no pull request"),
        (f'{RAN}, {{do="check", issue=7, name="test"}}', "step 3: there is no pull request"),
        (f'{PENDING}, {CLOSE}, {MERGE}', "is closed, which rules out merge"),
        (f'{PENDING}, {MERGE}, {REOPEN}', "is merged, which rules out reopen"),
        (f'{RAN}, {{do="finish", issue=8}}, {{expect="run", status="completed"}}', "no engine"),
        ('{do="boot"}, {do="finish"}', "step 2: no engine"),
        (f'{RAN}, {{do="cancel", issue=8}}', "no job"),
        (f'{RAN}, {{do="discard-work", issue=7}}', "no ended engine"),
        ('{do="boot"}, {do="trigger-fires", name="typo"}', "typo"),
        ('{do="boot"}, {do="trigger-cancel", name="typo"}', "typo"),
        ('{do="boot-console"}, {do="control", action="cancel"}', "no operator"),
    ],
)  # fmt: skip
def test_step_for_something_that_the_story_never_made_cannot_be_staged(play, steps, why):
    outcome = play(steps)
    assert (outcome.word, why in outcome.not_staged) == ("cannot be staged", True), outcome


@pytest.mark.parametrize(
    "steps",
    [
        '{do="boot"}, {do="pause"}, {do="claim", issue=7}, {do="finish"}, ' + CLOSE,
        f'{RAN}, {{do="cancel", issue=7}}, {{do="finish"}}, {CLOSE}',
        f"{PENDING}, {CLOSE}, {CLOSE}",
    ],
)
def test_step_that_the_target_or_an_earlier_step_has_made_needless_is_harmless(play, steps):
    assert play(steps).word == "does not show"
