import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from checkout import ROOT
from support import cases_in
from talon_conformance import _files, catalogue

QUICK = ("--clause", "history.empty")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --clause cancel.unrecoded", "the nearest is 'cancel.unrecorded'"),
        ("run --profile Core", "the nearest is 'core'"),
        ("run --contract 0.3", "the nearest is '0.3.1'"),
        ("run --shard 3/2", "'3/2' is not a shard"),
        ("run --json nowhere/report.json", "there is no directory nowhere"),
        ("run --json same --html same", "already uses that file"),
        ("run --baseline missing.toml", "missing.toml: No such file"),
        ("run --target ./nothing", "./nothing does not exist"),
        ("replay silent-dispatch", "the nearest is 'silent-dispatch-23-days'"),
        ("clauses job.statu", "the nearest is 'job.status'"),
        ("explore --seconds 1 --steps 1", "not both"),
        ("merge missing.json", "missing.json: No such file"),
        ("matrix reference --profile fleat", "the nearest is 'fleet'"),
    ],
)
def test_bad_input_exits_2_with_the_cause(cli, words, cause):
    assert cause in cli(*words.split(), exits=2)


def test_run_that_checked_nothing_is_not_0(cli):
    said = cli("run", "--clause", "fleet.lane-file", "--contract", "0.2.13", exits=2)
    assert re.search(r"not applicable \(\d+\): in the contract from 0.2.15", said)


def test_every_clause_has_cases(cli):
    listed = cli("clauses")
    assert len(listed.splitlines()) == 1 + len(catalogue.CLAUSES)
    assert "untested" not in listed


def test_doctor_drives_the_reference(cli):
    assert "ok  wakes the agent" in cli("doctor")


def test_matrix_takes_targets_and_saved_reports(cli, tmp_path):
    cli("run", *QUICK, "--json", "saved.json")
    cli("matrix", "reference", "saved.json", *QUICK, "--markdown", "m.md", "--html", "m.html")
    assert "| history.empty | ✓ | ✓ |" in (tmp_path / "m.md").read_text()


def test_one_seed_gives_one_trace_with_any_workers(cli, tmp_path):
    chosen = ("--clause", "cancel.escalation", "--clause", "run.armed-first")
    for workers in (1, 2):
        cli("run", *chosen, "-n", workers, "--json", f"{workers}.json")
    one, two = (
        {k: c["trace_digest"] for k, c in cases_in(tmp_path / f"{n}.json").items()} for n in "12"
    )
    assert one == two
    assert len(set(one.values())) == len(one) > 5


@pytest.mark.parametrize("workers", ["0", "2"])
def test_suite_runs_under_plain_pytest(workers):
    words = [sys.executable, "-m", "pytest", "conformance", *QUICK, "-n", workers, "-q"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "4 passed" in done.stdout) == (0, True), done.stdout


def test_unknown_clause_in_a_case_is_a_collection_error(tmp_path):
    case = "import pytest\n@pytest.mark.clause('job.statu')\ndef test_it(): pass\n"
    (tmp_path / "test_case.py").write_text(case)
    words = [sys.executable, "-m", "pytest", "-p", "talon_conformance.plugin", "--collect-only"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "the nearest is 'job.status'" in done.stdout) == (2, True)


@pytest.mark.parametrize(
    "words", ["run -n 1 --json out", "run -n 2 --json out", "explore --seconds 600 -n 2"]
)
def test_ctrl_c_leaves_no_process_no_scratch_and_no_report(tmp_path, words):
    (tmp_path / "out").write_text("the report of an earlier run" if "out" in words else "")
    with tempfile.TemporaryDirectory() as scratch:
        command = psutil.Popen(
            [sys.executable, "-m", "talon_conformance", *words.split()],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": scratch},
            start_new_session=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        family = set()
        while not any(map(_is_engine, family)):
            with pytest.raises(psutil.TimeoutExpired):
                command.wait(0.05)
            family |= set(command.children(recursive=True))
        os.killpg(command.pid, signal.SIGINT)
        said = command.communicate()[1]
        assert (command.returncode, "Traceback" in said) == (130, False), said
        assert os.listdir(scratch) == []
    _, left = psutil.wait_procs(family, timeout=10)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
    assert (tmp_path / "out").read_text() == ""


def _is_engine(process):
    with contextlib.suppress(psutil.Error):
        return any(word.endswith("/kestrel-talon") for word in process.cmdline())


def test_action_writes_the_summary_and_keeps_the_output_inert(cli, tmp_path):
    (tmp_path / "known.toml").write_text('format = 1\n[known_failures]\n"job.status/gone" = "x"\n')
    inputs = {
        "TARGET": "reference",
        "PROFILES": "fleet",
        "BASELINE": "known.toml",
        "STRICT": "True",
    }
    runner = {name: str(tmp_path / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    environment = os.environ | runner | {f"INPUT_{key}": value for key, value in inputs.items()}
    said = cli("action", exits=1, env=environment | {"RUNNER_TEMP": str(tmp_path)})
    assert said.startswith("::stop-commands::")
    assert (
        "**job.status/gone** is not a case of this kit"
        in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    )
    reports = (tmp_path / "GITHUB_OUTPUT").read_text().strip().removeprefix("reports=")
    assert sorted(os.listdir(reports)) == ["junit.xml", "report.html", "report.json", "summary.md"]


def test_action_resumes_workflow_commands_only_after_its_last_word(cli, tmp_path):
    given = {"INPUT_TARGET": "./oops\n::error::boo", "RUNNER_TEMP": str(tmp_path)}
    # The helper puts standard error last. The runner reads the two streams in any order.
    first, *text, last = cli("action", exits=2, env=os.environ | given).splitlines()
    assert any(line.startswith("::error::boo") for line in text)
    assert last == f"::{first.removeprefix('::stop-commands::')}::"


def test_action_with_a_bad_input_says_so_in_the_summary(cli, tmp_path):
    given = {"INPUT_STRICT": "yes", "GITHUB_STEP_SUMMARY": "summary", "RUNNER_TEMP": str(tmp_path)}
    cli("action", exits=2, env=os.environ | given)
    assert "strict is true or false" in (tmp_path / "summary").read_text()


def test_replay_lists_the_incidents(cli):
    assert len(cli("replay").splitlines()) == len(list((_files.FIXTURES / "incidents").iterdir()))


def test_list_of_incidents_keeps_a_long_name_apart_from_its_title(cli):
    names = [line.split()[0] for line in cli("replay").splitlines()]
    assert names == sorted(it.stem for it in (ROOT / "fixtures" / "incidents").glob("*.toml"))
