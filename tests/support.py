"""What several test files share."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from talon_conformance import _files, catalogue
from talon_conformance._report.model import CaseResult, ClauseResult, Failure, Report, Signature
from talon_conformance._selection import Selection, clause_of, digest_of
from talon_conformance._timeline.moments import Moment
from talon_conformance.targets.identity import TargetIdentity
from talon_conformance.targets.resolve import resolve
from talon_conformance.vocabulary import REPO
from talon_simulator.simulator import Simulator

ROOT = Path(__file__).parents[1]
PROMISE = next(iter(catalogue.PROMISES.values()))
HOSTILE = "<script>alert(1)</script> [x](http://a.b) | `c` \x1b[31m\x00\n# ]]> \u202e"


def release(version):
    return f"kestrel-feature-talon=={version}"


def baseline_of(version):
    return _files.FIXTURES / "baselines" / f"kestrel-feature-talon-{version}.toml"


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


def report_of(statuses, said="it broke", level="must", **fields):
    """A report whose cases, all of `job.status`, have these statuses by name."""
    timeline = [Moment(at=0, lane="story", kind="violation", label=said, detail=said)]
    failure = Failure(expected=said, observed=said, events=[said], timeline=timeline, rerun=said)
    failure.signature = Signature(fails="untrue", at="")
    cases = [
        CaseResult(id=f"job.status/{name}", status=status)
        if status == "passed"
        else CaseResult(id=f"job.status/{name}", status=status, message=said, failure=failure)
        for name, status in statuses.items()
    ]
    usual = {
        "kit": "1",
        "target": TargetIdentity(name="feature", version="1", digest="abc"),
        "host": "simulated",
        "seed": 0,
        "contract": "0.3.1",
        "strict": False,
        "selection": Selection(),
        "cases_digest": digest_of(case.id for case in cases),
        "clauses": [ClauseResult(id="job.status", profile="core", level=level, cases=cases)],
    }
    return Report(**usual | fields)


def failed(case_id, observed, **fields):
    timeline = [
        Moment(at=0, lane="job 1", kind="event", label="starts: claim", number=1),
        Moment(at=9, lane="feature", kind="event", label=f"WARNING: {observed}", number=40),
        Moment(at=9e5, lane="story", kind="violation", label=observed, number=41),
    ]
    failure = Failure(
        expected="order",
        observed=observed,
        rerun=f"talon-conformance run --case {case_id}",
        log=[observed],
        timeline=timeline,
        signature=Signature(fails=observed, at=""),
    )
    usual = {"status": "failed", "message": f"observed {observed}", "promise": PROMISE.id}
    return CaseResult(id=case_id, failure=failure, **usual | fields)


def report_with(cases, name="feature", version="1"):
    clauses = [
        ClauseResult(id=it.id, profile=it.profile, level=it.level, cases=own)
        for it in catalogue.CLAUSES.values()
        if (own := [case for case in cases if clause_of(case.id) == it.id])
    ]
    return report_of(
        {}, clauses=clauses, target=TargetIdentity(name=name, version=version, digest="")
    )
