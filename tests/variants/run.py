"""`python -m variants.run [NAME...]`: exits 1 if a case fails on a feature that conforms.

Each variant runs the whole suite once, and then the cases that exercise its difference on many
seeds. Twice as many runs as there are cores go side by side, so every core stays busy.
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
import os
import sys
from collections import Counter

from mutants.judge import edited_copy
from talon_conformance._report.text import explain
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection
from variants.catalogue import VARIANTS

all_cases = functools.cache(runner.all_cases)


def exercising(name, count):
    """Spread evenly over the cases that exercise the variant."""
    cases = sorted(it for it in all_cases() if it.startswith(VARIANTS[name].exercised_by))
    assert len(cases) >= count, f"only {len(cases)} cases exercise {name}"
    return [cases[number * len(cases) // count] for number in range(count)]


def judge(name, seed, count):
    """With no `count`, the whole suite."""
    cases = exercising(name, count) if count else all_cases()
    with edited_copy(VARIANTS[name].sources()) as target:
        options = RunOptions(target=target, selection=Selection(cases=cases), seed=seed)
        return list(runner.run(options, cases, strict=True).cases())


def main():
    parser = argparse.ArgumentParser(prog="python -m variants.run")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(VARIANTS))
    parser.add_argument("--no-whole-suite", action="store_true")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--cases", type=int, default=30, help="in each repeat")
    asked = parser.parse_args()
    names = asked.names or list(VARIANTS)
    if strangers := set(names) - VARIANTS.keys():
        parser.error(f"there is no variant {min(strangers)}")
    runs = [] if asked.no_whole_suite else [(name, 0, None) for name in names]
    runs += [(name, seed + 1, asked.cases) for name in names for seed in range(asked.repeats)]
    left, passed, failed = Counter((run[0], run[2]) for run in runs), Counter(), Counter()
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(2 * os.cpu_count(), context) as pool:
        started = {pool.submit(judge, *run): run for run in runs}
        for future in concurrent.futures.as_completed(started):
            name, seed, count = started[future]
            for case in future.result():
                (passed if case.status == "passed" else failed)[name, count] += 1
                if case.status != "passed":
                    print(f"{name}, seed {seed}: {case.id}\n{explain(case)}\n", flush=True)
            left[name, count] -= 1
            if not left[name, count]:
                what = f"{asked.repeats} x {count} cases" if count else "whole suite"
                tally = f"{passed[name, count]} pass, {failed[name, count]} fail"
                print(f"{name}, {what}: {tally}", flush=True)
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
