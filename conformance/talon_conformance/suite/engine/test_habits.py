"""What the engine's public ancestor does. Today's engine may differ, so these are guesses."""

import json
from pathlib import Path

import pytest

from talon_conformance.suite.staging import clause, each
from talon_conformance.vocabulary import REPO, text_of
from talon_simulator.events import Woke

BATCH_LINE = "a batch ends with `Batch complete: n/m stories succeeded`, and no summary"
BATCH_BOUND = "`batch` may take `--max-iterations`, and then does one story without it"
ON_THE_ISSUE = "a clarifying run posts its questions on the issue, and prints none"
LABEL = "the engine refuses an issue labelled `agent-claimed`, and a killed run leaves that label"


@clause("engine.batch-line", guess=BATCH_LINE)
@pytest.mark.parametrize(("succeeded", "disposition"), [(3, "completed"), (2, "failed")])
def test_batch_is_judged_by_its_last_line(talon, succeeded, disposition):
    """A batch of three stories ends with its own line."""
    job = talon.batch()
    job.engine.finish_batch(succeeded, 3)
    assert job.disposition() == disposition, "the wake says completed only if every story succeeded"


@clause("engine.batch-line", harm="false-green")
@pytest.mark.parametrize("how", ["not-last", "killed", "in-a-claim"])
def test_line_that_ends_no_batch_completes_nothing(talon, how):
    """A batch's last line is printed, but more follows, or the job is killed or is no batch."""
    job = talon.claim() if how == "in-a-claim" else talon.batch()
    job.engine.print("Batch complete: 3/3 stories succeeded\n" + "Story 4\n" * (how == "not-last"))
    job.engine.kill() if how == "killed" else job.engine.exit()
    assert job.disposition() != "completed", "the wake does not say completed"


def batch_of(talon, count):
    prd = Path(talon.prd())
    stories = [{"id": str(n), "title": "Mend", "done": False} for n in range(count)]
    prd.write_text(json.dumps({"stories": stories}))
    return talon.launch("talon_batch", repo=REPO, prd=str(prd))


@clause("engine.batch-bound", guess=BATCH_BOUND)
def test_batch_may_do_all_its_stories(talon, world):
    """`batch --help` offers `--max-iterations`, and the file has seven stories."""
    world.engine.bounds_batches = True
    assert (batch_of(talon, 7).engine.options.max_iterations or 1) >= 7, (
        "the engine's --max-iterations allows every story"
    )


@clause("engine.batch-bound")
def test_batch_gets_no_flag_that_the_engine_lacks(talon):
    """`batch --help` does not offer `--max-iterations`, and the file has seven stories."""
    assert batch_of(talon, 7).engine.alive, "the engine takes its command line"


@clause("engine.question-on-issue", guess=ON_THE_ISSUE)
def test_wake_points_to_the_questions(talon, repo):
    """A run ends clarifying, with its question in a comment on the issue."""
    issue = repo.open_issue("It sags")
    job = talon.claim(issue.number)
    job.engine.clarify("Which spar?")
    prompt = job.wake().prompt
    assert job.disposition() == "clarifying", "the wake's disposition is that of the summary"
    assert "Which spar?" in prompt or f"{REPO}/issues/{issue.number}" in prompt, (
        "the wake's prompt has the question, or the address of the issue"
    )


def cancelled(talon, issue):
    job = talon.claim(issue.number)
    return text_of(job.cancel()) + job.wake().prompt


def killed(talon, issue):
    job = talon.claim(issue.number)
    job.engine.kill()
    return job.wake().prompt


def turned_away(talon, issue):
    issue.labels.append("agent-claimed")
    result = talon.try_claim(issue.number)
    talon.world.advance(180)
    return text_of(result) + "".join(wake.prompt for wake in talon.world.trace.of(Woke))


@clause("engine.claim-label", guess=LABEL)
@each("story", {"cancelled": cancelled, "killed": killed, "turned-away": turned_away})
def test_label_that_is_in_the_way_is_named(talon, world, repo, story):
    """An issue is left with the label `agent-claimed`, and no engine works on it."""
    world.engine.minds_labels = True
    issue = repo.open_issue("It sags")
    told = story(talon, issue)
    assert "agent-claimed" in told or "agent-claimed" not in issue.labels, (
        "the tool's result or the wake names the label, or else the label is gone"
    )
