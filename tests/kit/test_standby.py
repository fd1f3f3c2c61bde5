"""Between two saves `--watch` loads the target's libraries, and never the target."""

import time
from pathlib import Path

import pytest

from mutants.judge import PACKAGE, edited_copy
from support import edit
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._run.standby import Standby
from talon_conformance._selection import Selection

CASE = "job.status/log_gives_the_last_lines"
LOG_BUG = ("job.log_tail, lines)", "job.log_tail, lines + 1)")
COUNTS_ITS_IMPORTS = "with open(__file__ + '.log', 'a') as log:\n    log.write('.')\n"


@pytest.fixture
def target():
    with edited_copy({"feature.py": (PACKAGE / "feature.py").read_text() + "import lib\n"}) as copy:
        Path(copy.spec, "lib.py").write_text(COUNTS_ITS_IMPORTS)
        yield copy


@pytest.fixture
def standby():
    with Standby() as made:
        yield made


def status(standby, target):
    options = RunOptions(target=target, selection=Selection(cases=[CASE]))
    report = runner.run(options, [CASE], simulator=standby.take(options))
    standby.prepare(options)
    return next(report.cases()).status


def await_imports(target, count):
    log, give_up = Path(target.spec, "lib.py.log"), time.monotonic() + 60
    while len(log.read_text()) < count and time.monotonic() < give_up:
        time.sleep(0.02)
    assert len(log.read_text()) == count


@pytest.mark.parametrize("also", ["", "import talon_reference.tools.jobs\n"])
def test_an_edit_after_the_libraries_were_loaded_is_judged(standby, target, also):
    Path(target.spec, "lib.py").write_text(also + COUNTS_ITS_IMPORTS)
    assert status(standby, target) == "passed"
    await_imports(target, 2)
    edit(target.code / "tools/jobs.py", *LOG_BUG)
    assert status(standby, target) == "failed"
    # A library that imports the target has to be loaded again.
    await_imports(target, 4 if also else 3)


def test_changed_libraries_are_loaded_again(standby, target):
    assert status(standby, target) == "passed"
    await_imports(target, 2)
    Path(target.spec, "lib.py").write_text("raise ImportError('the new library')")
    target.surroundings = {"a dependency": "another"}
    with pytest.raises(runner.TargetUnusable, match="the new library"):
        status(standby, target)
