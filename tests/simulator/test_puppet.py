"""A program's process between its start and the moment at which the world adopts it."""

import os
import signal
import subprocess
import time

import pytest

from talon_simulator._kernel import processes
from talon_simulator.programs import puppet


@pytest.fixture
def not_yet_adopted(tmp_path):
    program = tmp_path / "program"
    program.write_text(puppet.script(tmp_path, 0))
    os.mkfifo(tmp_path / puppet.REPORTS)
    with (
        (tmp_path / puppet.REPORTS).open("r+b", buffering=0) as reports,
        subprocess.Popen(["/bin/sh", program], stderr=subprocess.PIPE) as process,
    ):
        assert b"started" in reports.readline()
        while processes.state_of(process.pid) != b"S":
            time.sleep(0.001)
        yield process, reports
        process.kill()


def test_fatal_signal_ends_it_without_a_word(not_yet_adopted):
    process, _ = not_yet_adopted
    process.terminate()
    assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGTERM)


def test_it_still_takes_orders_after_a_signal_that_it_survives(not_yet_adopted, tmp_path):
    process, reports = not_yet_adopted
    process.send_signal(signal.SIGCONT)
    assert b"caught CONT" in reports.readline()
    (tmp_path / f"{process.pid}.0").write_text("exit 7")
    with (tmp_path / str(process.pid)).open("r+b", buffering=0) as orders:
        orders.write(b"0\n")
        assert (process.stderr.read(), process.wait()) == (b"", 7)
