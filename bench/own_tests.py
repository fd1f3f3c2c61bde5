"""The kit on 0.2.13, beside that release's own tests on its locked versions."""

import re
import subprocess
import sys
import time
from pathlib import Path

from uv import find_uv_bin

from bench import sdists
from bench.figures import figure
from bench.kits import NOW, WORKERS, released_cases
from talon_conformance._files import cache_directory
from talon_conformance.targets.resolve import resolve
from talon_simulator._kernel.zygote import SEALED_ENVIRONMENT

_RELEASE = "kestrel-feature-talon==0.2.13"
# SIOCSIFFLAGS with IFF_UP: in a new network namespace even loopback is down.
_LOOPBACK_ONLY = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH14x', b'lo', 1));"
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def _unpacked() -> Path:
    project = cache_directory() / "sdist" / "kestrel_feature_talon-0.2.13"
    if not (project / ".venv" / "ready").exists():
        sdists.unpack("0.2.13", project.parent)
        for words in ("sync --frozen --compile-bytecode", "pip install pytest-xdist"):
            subprocess.run([find_uv_bin(), "-q", *words.split()], cwd=project, check=True)
        (project / ".venv" / "ready").touch()
    return project


def side_by_side() -> None:
    project = _unpacked()
    resolve(_RELEASE)
    sealed = ["unshare", "--map-root-user", "--net", sys.executable, "-c", _LOOPBACK_ONLY]
    pytest = [str(project / ".venv" / "bin" / "python"), "-m", "pytest", "-q", f"-n{WORKERS}"]
    environment = SEALED_ENVIRONMENT | {"PATH": "/usr/bin:/bin", "HOME": str(project)}
    began = time.perf_counter()
    done = subprocess.run(
        [*sealed, *pytest], cwd=project, env=environment, capture_output=True, text=True
    )
    seconds, summary = time.perf_counter() - began, (done.stdout or done.stderr).splitlines()[-1]
    if not (ran := sum(map(int, re.findall(r"(\d+) (?:passed|failed)", summary)))):
        sys.exit(f"its own tests did not run: {summary}")
    figure(f"its own tests, {summary.partition(' in ')[0]}", theirs := ran / seconds, "cases/s")
    seconds, cases = NOW.judge("--target", _RELEASE, *(f"--case={it}" for it in released_cases()))
    # A broken invariant is reported as a case too.
    ran = sum(cases[it]["status"] != "not-applicable" for it in released_cases())
    figure(f"the kit on 0.2.13, {ran} cases that apply", ours := ran / seconds, "cases/s")
    figure("the kit over its own tests", ours / theirs, "times", at_least=3)
