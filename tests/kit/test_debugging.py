"""What an implementer sees of their own code, and the loop of pytest on `run`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import cases_in, copy_of_the_reference, edit
from talon_conformance import __version__
from talon_conformance._selection import Selection, first_cases
from talon_conformance._timeline.folding import Line, folded
from talon_conformance.errors import BadInput
from talon_conformance.targets.resolve import in_place

CASE = "job.status/log_gives_the_last_lines"
AT_BOOT = 'stop a boot."""'
IN_A_TOOL = "                _refuse_unusable_text(named)"
BAD_LOG = ("tools/jobs.py", '"job-log",', '"log",')


@pytest.fixture
def feature(tmp_path):
    """Gives a `--target` for a copy of the reference with these edits, which needs no install."""

    def make(*edits):
        project = copy_of_the_reference(tmp_path)
        for file, old, new in edits:
            edit(project / "talon_reference" / file, old, new)
        paths = os.pathsep.join(map(str, in_place(project).paths))
        python = tmp_path / "python"
        python.write_text(f'#!/bin/sh\nPYTHONPATH=$PYTHONPATH:{paths} exec {sys.executable} "$@"\n')
        python.chmod(0o755)
        return python

    return make


def at_boot(*lines):
    return ("feature.py", AT_BOOT, "\n        ".join([AT_BOOT, *lines]))


def in_each_tool(line):
    return ("tools/declare.py", IN_A_TOOL, f"                {line}\n{IN_A_TOOL}")


def test_feature_that_cannot_boot_fills_less_than_a_screen(cli, feature):
    said = cli("run", "--target", feature(at_boot("{}['key']")), "--clause", "cancel.*", exits=1)
    assert re.search(r'feature\.py", line \d+, in initialize\n +\{\}\[\'key\'\]\n +KeyError', said)
    assert len(said.splitlines()) < 24, said


def test_failure_shows_its_variation_and_an_earlier_fault(cli, feature):
    impatient = ("checks/gate.py", "max(error.wait_s, min(_RETRY_S, deadline - clock()))", "1")
    case = "ci.transient/delay_is_honoured[check-runs-message-only-429]"
    said = cli("run", "--strict", "--target", feature(impatient), "--case", case, exits=1)
    for expected in ("status = 429", "limit = 'message-only'", "allowed = {", "fault: GitHub 429"):
        assert expected in said
    assert "workflow_status" not in said


def test_every_report_has_the_targets_side(cli, feature, tmp_path):
    noisy = at_boot(
        "import asyncio, logging",
        "print('Printed.')",
        "logging.getLogger(__name__).debug('Whispered.')",
        "async def chore(): return 1 / 0",
        "self.kept = asyncio.create_task(chore())",
    )
    target = feature(noisy, ("tools/jobs.py", "job.log_tail, lines", "job.log_tail, 1"))
    forms = ("json", "junit", "markdown", "html")
    reports = [word for form in forms for word in (f"--{form}", form)]
    said = cli("run", "--target", target, "--case", CASE, *reports, exits=1)
    for text in (said, *((tmp_path / form).read_text() for form in forms)):
        for part in ("Printed.", "DEBUG Whispered.", "ended a background task", "return 1 / 0"):
            assert part in text


def test_exception_that_the_sdk_only_logs_shows_its_line(cli, feature):
    target = feature(in_each_tool("{}['key']"))
    said = cli("run", "--target", target, "--case", CASE, exits=1)
    assert "This was logged:" in said
    assert "{}['key']" in said


def test_own_test_gets_the_same(feature, tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_mine(talon):\n    talon.claim()\n")
    target = feature(in_each_tool("print('Printed.'); {}['key']"))
    words = [sys.executable, "-m", "pytest", "-q", "--talon-target", target]
    said = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    for part in ("declare.py", "KeyError: 'key'", "Printed.\n", "calls talon_claim(repo="):
        assert part in said


def test_own_test_fails_on_a_broken_invariant_unless_it_says_so(tmp_path):
    body = "(talon):\n    talon.claim()\n    talon.agent.stop()\n"
    body += "    shutil.rmtree(next(talon.agent.directory.rglob('jobs.json')).parent)\n"
    body += "    talon.boot().status()\n"
    (tmp_path / "test_mine.py").write_text(
        "import shutil, pytest\n"
        f"def test_unaware{body}"
        f"@pytest.mark.breaks('no-job-is-lost', 'no-engine-is-unlisted')\ndef test_aware{body}"
    )
    words = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "--talon-target=reference"]
    said = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "The invariant no-job-is-lost is broken" in said
    assert "FAILED test_mine.py::test_unaware" in said
    assert "1 failed, 1 passed" in said


def test_stop_at_the_first_failure_and_run_it_again(cli, feature, tmp_path):
    target = ("--target", feature(BAD_LOG), "--clause", "package.tools")
    failing = "package.tools/prefix_and_parameters[talon_job_log]"
    assert "cases not run" in cli("run", *target, "-x", "--json", "x.json", exits=1)
    assert len(cases_in(tmp_path / "x.json")) < 18
    assert "single cases" in cli("merge", "x.json", exits=1)
    cli("run", *target, "--last-failed", "--json", "again.json", exits=1)
    assert list(cases_in(tmp_path / "again.json")) == [failing]


def test_known_failure_stops_nothing_and_the_rerun_keeps_the_options(cli, feature, tmp_path):
    target = ("--target", feature(BAD_LOG), "--clause", "package.tools")
    cli("run", *target, "--write-baseline", "known.toml")
    assert "17 passed" in cli("run", *target, "-x", "--baseline", "known.toml")
    (tmp_path / "none.toml").write_text("format = 2\n")
    options = ("--strict", "--baseline", "none.toml", "--contract", "0.2.13", "--watchdog", "9")
    rerun = re.search("rerun: +(.*)", cli("run", *target, *options, exits=1))[1]
    assert set(options) <= set(shlex.split(rerun))
    cli(*shlex.split(rerun)[1:], exits=1)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("job.status/state_and_log", 10),
        ("job.status/state_and_log[exit-1-*]", 2),
        ("job.status/state_and_log[running-launcher]", 1),
        ("*/log_gives_the_last*", 1),
    ],
)
def test_case_by_pattern_or_without_its_parameter(name, count):
    assert len(Selection.of(cases=[name]).resolved(first_cases()).cases) == count


def test_clause_by_pattern():
    assert Selection.of(clauses=["cancel.no-*"]).clauses == [
        "cancel.no-identity",
        "cancel.no-stale-signal",
    ]
    with pytest.raises(BadInput, match="clause"):
        Selection.of(clauses=["cancle.*"])


def test_output_as_it_comes_and_a_kept_world(cli, feature, tmp_path):
    target = feature(at_boot("print('Printed.')"))
    said = cli("run", "--target", target, "--case", CASE, "-s", "--keep-world")
    assert said.startswith("Printed.\n")
    kept = Path(shutil.move(Path(re.search("is kept in (.*)", said)[1]).parent, tmp_path / "kept"))
    (registry,) = kept.rglob("jobs.json")
    assert len(json.loads(registry.read_bytes())) == 1
    assert "EngineStarted" in next(kept.rglob("trace.txt")).read_text()


def test_breakpoint_holds_the_watchdog_and_the_clock(cli, feature):
    target = feature(at_boot("answer = 6 * 7", "breakpoint()", "del answer"))
    asking = "p answer\np __import__('time').time()\n"
    typed = f"printf %s {shlex.quote(asking)}; sleep 8; printf %s {shlex.quote(asking)}; echo c"
    with subprocess.Popen(["sh", "-c", typed], stdout=subprocess.PIPE) as typist:
        words = ("--case", CASE, "--watchdog", 2)
        said = cli("run", "--target", target, *words, stdin=typist.stdout)
    assert said.count("(Pdb) 42\n") == 2
    assert len(set(re.findall(r"\(Pdb\) (\d{10}\S*)", said))) == 1
    assert "(Pdb)" not in cli("run", "--target", target, "--case", "job.status/log_of_an_unk*")


def test_version(cli):
    assert cli("--version") == f"talon-conformance {__version__}\n"


def test_story_tells_its_repeats_once():
    days = [Line(n, text) for n in range(23) for text in (f"issue {n} opens", f"run {n}a fails")]
    told = [line.text for line in folded([Line(0, "boots"), *days, Line(30, "ends")])]
    assert told == [
        "boots",
        "issue 0 opens",
        "run 0a fails",
        "… and the like of those 2 lines 22 more times, until 00:00:22",
        "ends",
    ]
