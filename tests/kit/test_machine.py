"""A machine that cannot run a world is never taken for a target that does not conform."""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from talon_simulator import _machine
from talon_simulator.simulator import Simulator

QUICK = "--clause history.empty"
COMMANDS = [
    f"run {QUICK} --write-baseline known.toml",
    f"matrix reference {QUICK}",
    "doctor",
    "replay wedged-engine",
    "explore --steps 5 -n 1",
]
# Fills the disk when a world starts its first engine, and empties it again soon after.
FILLING = """
import contextlib, os
from talon_conformance.cli.app import main
from talon_simulator.trace import Trace

def record(trace, event, record=Trace.record):
    record(trace, event)
    filler = os.path.join(os.environ["TMPDIR"], "filler")
    if type(event).__name__ == "EngineStarted":
        with contextlib.suppress(OSError), open(filler, "wb") as file:
            file.write(bytes(64 << 20))
    elif type(event).__name__ == "Returned" and os.path.exists(filler):
        os.unlink(filler)

Trace.record = record
if __name__ == "__main__":
    main()
"""


@pytest.fixture
def on_a_disk(tmp_path):
    """Runs the kit with a variable that names a small disk, which only the kit can see."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a disk of its own")

    def run(variable, options, words, program=("-m", "talon_conformance")):
        with tempfile.TemporaryDirectory() as disk:
            script = f'mount -t tmpfs -o {options} tmpfs {shlex.quote(disk)} && exec "$@"'
            kit = [sys.executable, *program, *words.split()]
            done = subprocess.run(
                ["unshare", "-rm", "sh", "-c", script, "sh", *kit],
                cwd=tmp_path,
                env=os.environ | {variable: disk},
                capture_output=True,
                text=True,
            )
        said = done.stdout + done.stderr
        assert (done.returncode, "Traceback" in said) == (3, False), said
        assert f"set {variable} to another directory" in said
        assert not (tmp_path / "known.toml").exists()
        return said

    return run


@pytest.mark.parametrize("words", COMMANDS)
@pytest.mark.parametrize(
    ("variable", "options", "cause"),
    [
        ("TMPDIR", "noexec", "noexec"),
        ("TMPDIR", "size=4k", "is full"),
        ("TALON_CONFORMANCE_CACHE", "ro", "Read-only file system"),
    ],
)
def test_unfit_machine_exits_3_with_the_remedy(on_a_disk, words, variable, options, cause):
    assert cause in on_a_disk(variable, options, words)


@pytest.mark.parametrize(
    ("variable", "options", "target", "cause"),
    [
        ("TMPDIR", "nr_inodes=20", "reference", "more files"),
        ("TALON_CONFORMANCE_CACHE", "size=64k", "reference", "is full"),
        ("TALON_CONFORMANCE_CACHE", "noexec", "kestrel-feature-talon==0.3.1", "noexec"),
    ],
)
def test_other_ways_to_be_unfit(on_a_disk, variable, options, target, cause):
    assert cause in on_a_disk(variable, options, f"doctor --target {target}")


@pytest.mark.parametrize(
    "words",
    [
        "run --clause job.status -n 1 --write-baseline known.toml",
        "doctor",
        "replay wedged-engine",
        "explore --steps 50 -n 1",
    ],
)
def test_disk_that_fills_during_a_run_gives_no_verdict(on_a_disk, tmp_path, words):
    (tmp_path / "filling.py").write_text(FILLING)
    assert "is full" in on_a_disk("TMPDIR", "size=48m", words, ["filling.py"])


@contextlib.contextmanager
def another_run(parent):
    holding = (
        "from talon_simulator.simulator import Simulator\n"
        "with Simulator() as simulator: print(simulator.root, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(parent)}
    with subprocess.Popen([sys.executable, "-c", holding], env=environment, **pipes) as process:
        yield process, Path(process.stdout.readline().strip())
        process.kill()


def test_next_run_clears_what_a_killed_one_left_and_nothing_else(tmp_path, monkeypatch):
    (mine := tmp_path / "talon-notes").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with another_run(tmp_path) as (killed, abandoned), another_run(tmp_path) as (_, live):
        (abandoned / "locked" / "inside").mkdir(parents=True)
        (abandoned / "locked").chmod(0)
        (abandoned / "link").symlink_to(mine)
        (mine / "kept").touch()
        killed.kill()
        killed.wait()
        Simulator().close()
        assert set(tmp_path.iterdir()) == {mine, live}
        assert (mine / "kept").exists()
        assert (live / "ca.pem").exists()


def test_two_simulators_of_one_process_leave_each_other_alone(tmp_path):
    with _machine.scratch_directory(tmp_path) as first, _machine.scratch_directory(tmp_path):
        assert first.is_dir()
    assert list(tmp_path.iterdir()) == []
