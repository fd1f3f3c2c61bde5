"""What several test files share."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from talon_conformance import _files
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.simulator import Simulator

HOSTILE = "<script>alert(1)</script> [x](http://a.b) | `c` \x1b[31m\x00\n# ]]> \u202e"


def cases_in(path):
    report = json.loads(Path(path).read_bytes())
    return {case["id"]: case for clause in report["clauses"] for case in clause["cases"]}


@contextlib.contextmanager
def world_of(spec, host="simulated"):
    installation = resolve(spec, host).installation
    with Simulator(host) as simulator:
        simulator.warm_up(installation)
        with simulator.world(installation) as world:
            world.git.provision(REPO)
            yield world
            world.verify()


def copy_of_the_reference(directory):
    ignored = shutil.ignore_patterns("__pycache__")
    return Path(shutil.copytree(_files.REFERENCE, directory / "feature", ignore=ignored))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def committed(project):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "."], [*author, "commit", "--allow-empty", "-m", "All"]):
        call("git", *words, cwd=project)
    return f"git+{project.as_uri()}"
