import os
import subprocess
import sys

import pytest

from compatibility.record import RECORDS
from talon_conformance import _files
from talon_conformance.errors import BadInput

REPORT = RECORDS / "d2691dd" / "report.json"
FAILING = """format = 1
title = "No such job"
clauses = []
step = [{do="boot"}, {expect="job", issue=1, status="running"}]
"""


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("replay wedged-engine", 0),
        ("replay failing.toml", 1),
        ("replay nonsense", 2),
        ("run --clause history.empty --json /dev/stdout", 0),
        ("doctor", 0),
        ("clauses", 0),
        ("explore --steps 5 -n 1", 0),
        ("merge report.json", 0),
        ("matrix report.json", 0),
        ("action", 2),
        ("run --help", 0),
        ("run --no-such-flag", 2),
    ],
)
def test_closed_pipe_changes_no_exit_code(tmp_path, words, code):
    (tmp_path / "failing.toml").write_text(FAILING)
    (tmp_path / "report.json").symlink_to(REPORT)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run(
            [sys.executable, "-m", "talon_conformance", *words.split()],
            cwd=tmp_path,
            env=os.environ | {"INPUT_STRICT": "perhaps", "RUNNER_TEMP": str(tmp_path)},
            stdout=closed,
            stderr=closed,
        )
    assert done.returncode == code


@pytest.mark.parametrize("words", ["replay /dev/stdin", "run --baseline /dev/stdin"])
def test_size_limit_holds_for_a_pipe(cli, words):
    assert "limit of 1 MiB" in cli(*words.split(), input="#" * (1 << 20) + "\n", exits=2)


def test_endless_input_is_read_only_up_to_the_limit(cli):
    assert "limit of 256 MiB" in cli("merge", "/dev/zero", exits=2)


def test_pipe_within_the_limit_is_read(cli):
    assert "Conforms" in cli("merge", "/dev/stdin", input=REPORT.read_text())


def test_file_may_be_as_large_as_the_limit(tmp_path):
    (path := tmp_path / "file").write_bytes(b"#" * _files.MAX_INPUT_BYTES)
    assert len(_files.read_text(path)) == _files.MAX_INPUT_BYTES
    with pytest.raises(BadInput, match="larger than the limit"):
        _files.read_text(path, _files.MAX_INPUT_BYTES - 1)
