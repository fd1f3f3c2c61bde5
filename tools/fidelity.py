"""`python -m fidelity [--sample N] [--sovereign VERSION] TARGET...`: simulated against real host.

The two must give each case the same verdict, the same stage outcomes, and launches and wakes in
the same causal order. It compares the `pipeline` profile, `disposition.*`, and each clause that the
catalogue marks with †. That takes about 15 minutes for each target on each Sovereign.
"""

import argparse
import random
import sys

from talon_conformance import catalogue
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection, clause_of
from talon_conformance.cli import common
from talon_conformance.targets.resolve import resolve

PIPELINE = {it.id for it in catalogue.CLAUSES.values() if it.profile == "pipeline"}
COMPARED = PIPELINE | {
    it.id for it in catalogue.CLAUSES.values() if it.host_half or it.id.startswith("disposition.")
}


def results_on(host, spec, cases, sovereign=None):
    target = resolve(spec, host, sovereign=sovereign)
    options = RunOptions(target=target, host=host, selection=Selection(cases=cases))
    report = runner.run(options, cases, workers=common.default_workers(len(cases), host))
    return {case.id: case for case in report.cases()}


def differences(spec, cases, simulated, sovereign):
    real = results_on("sovereign", spec, cases, sovereign)
    ran = [name for name in cases if real[name].status != "not-applicable"]
    different = [
        name
        for name in ran
        if (simulated[name].status, simulated[name].story) != (real[name].status, real[name].story)
        or real[name].status == "error"
    ]
    for name in different:
        print(f"DIFFERS {name}")
        for host, case in (("simulated", simulated[name]), ("sovereign", real[name])):
            print(f"  {host}: {case.status} {case.story} {case.message or ''}")
    for name in sorted(set(cases) - set(ran)):
        print(f"not applicable {name}: {real[name].message}")
    clauses = PIPELINE & set(map(clause_of, ran))
    print(f"{spec} on Sovereign {sovereign or 'of its age'}", end=": ")
    print(f"{len(ran) - len(different)} of {len(ran)} cases agree", end=", ")
    print(f"in {len(clauses)} of {len(PIPELINE)} pipeline clauses", flush=True)
    return len(different) + (not ran)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--sample", type=int, help="this many cases of each clause")
    parser.add_argument("--sovereign", action="append", help="a version, or newest; repeatable")
    parser.add_argument("--clause", action="append", choices=sorted(COMPARED), metavar="ID")
    options = parser.parse_args()
    known, cases = sorted(runner.all_cases()), []
    for clause in options.clause or sorted(COMPARED):
        own = [case for case in known if clause_of(case) == clause]
        cases += random.Random(0).sample(own, min(len(own), options.sample or len(own)))
    found = 0
    for spec in options.targets:
        simulated = results_on("simulated", spec, cases)
        for sovereign in options.sovereign or [None]:
            found += differences(spec, cases, simulated, sovereign)
    sys.exit(found > 0)


if __name__ == "__main__":
    main()
