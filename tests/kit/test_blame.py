"""A failure is put down to the party that caused it."""

import subprocess
import sys

import pytest

from misshapen.trials import distorted_reference
from mutants.judge import PACKAGE, edited_copy
from support import copy_of_the_reference, edit
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import Talon
from talon_simulator.engine import run as engine_run

CASE = "disposition.from-summary/each_job_has_its_own"
STORING_CASE = "config.update/only_the_preference_changes[backend]"


def result_of(case, target):
    (result,) = runner.run(
        RunOptions(target=target, selection=Selection(cases=[case])), [case]
    ).cases()
    return result


def test_no_generated_distortion_blames_the_kit():
    with distorted_reference(seed=1) as trials:
        trials.play_stories(2)
        trials.run_cases(40)
    assert trials.wrongs == []
    assert trials.outcomes["run", "failed"] > 10


def test_configuration_that_was_never_stored_is_the_targets_failure():
    source = (PACKAGE / "config/update.py").read_text()
    forgetful = source.replace("write_atomically(path, text.encode(), mode)", "path.write_text('')")
    with edited_copy({"config/update.py": forgetful}) as target:
        result = result_of(STORING_CASE, target)
    assert (result.status, result.failure.observed) == ("failed", "the key 'talon' is missing")


def test_same_exception_from_a_wrong_case_is_the_kits(monkeypatch):
    monkeypatch.setattr(Talon, "claim", lambda self: {}["preference"])
    with edited_copy({}) as target:
        result = result_of(CASE, target)
    assert result.status == "error"
    assert "does not pass on the reference either" in result.message


@pytest.mark.parametrize("kind", [AssertionError, KeyError])
def test_bug_in_the_simulator_is_the_kits_even_if_it_shows_only_once(monkeypatch, kind):
    def summary(outcome):
        monkeypatch.undo()
        raise kind("a bug")

    monkeypatch.setattr(engine_run, "summary", summary)
    result = result_of(CASE, resolve("reference"))
    assert (result.status, result.failure.expected) == ("error", "the kit to work")


@pytest.mark.parametrize("words", [["doctor"], ["replay", "silent-dispatch-23-days"]])
def test_assertion_in_the_simulator_exits_3(words):
    program = (
        "from talon_conformance.cli.app import main\n"
        "from talon_simulator.engine import _arguments\n"
        "def parse(argv, **_): assert False, 'a bug'\n"
        "_arguments.parse = parse\n"
        "main()"
    )
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert done.returncode == 3
    assert done.stderr.startswith("error in the kit itself: AssertionError: a bug")


def test_doctor_puts_a_misshapen_answer_down_to_the_target(tmp_path):
    project = copy_of_the_reference(tmp_path)
    provider = project / "talon_reference" / "wait_provider.py"
    edit(provider, "handles = list(contents.jobs)", "return None")
    program = (
        "from pathlib import Path\n"
        "from talon_conformance import _files\n"
        "from talon_conformance.cli.app import main\n"
        f"_files.REFERENCE = Path({str(project)!r})\n"  # so that nothing needs installing
        "main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "doctor"], capture_output=True, text=True)
    assert done.returncode == 3
    assert "failed: wakes the agent" in done.stderr
    assert "the answer of active_handles() is None, not a list" in done.stderr
