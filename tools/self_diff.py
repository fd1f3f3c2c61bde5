"""`python -m self_diff [--times N] [TARGET...]`: `diff` must find nothing between runs of a target.

Each run of the whole suite is compared with the one before it, as `diff` compares its two sides.
That takes about an hour. These clauses have cases with a real race, which are not compared:
`fleet.lane-full`, `triggers.cap` and `triggers.log-failure` on the reference, and
`preserved.push-is-careful` and `trust.checkout-config` on 0.3.1.
"""

import argparse
import itertools
import os
import sys

from checkout import release
from talon_conformance._diff import recorder
from talon_conformance._diff.comparison import Side, compare
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from talon_conformance.targets.resolve import resolve


def runs_of(spec):
    options = RunOptions(target=resolve(spec))

    def record(cases):
        return recorder.record(options, cases, min(len(cases), os.cpu_count())).recorded

    cases = Selection().among(runner.all_cases())
    while True:
        yield Side(record(cases), record)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["reference", release("0.3.1")])
    parser.add_argument("--times", type=int, default=10)
    options = parser.parse_args()
    differing = 0
    for spec in options.targets:
        for old, new in itertools.islice(itertools.pairwise(runs_of(spec)), options.times):
            found = compare(old, new)
            differs = found.differs or bool(found.wording)
            differing += differs
            print(f"{spec}: {'DIFFERS' if differs else 'no difference'} in {found.cases} cases")
            for section in ("behaviour", "wording", "unsteady"):
                for cause in getattr(found, section):
                    print(f"  {section}: {cause.example}: {cause.line}")
            for change, cases in found.verdicts.items():
                print(f"  {change}: {', '.join(cases)}")
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
