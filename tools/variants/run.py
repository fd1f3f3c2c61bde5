"""`python -m variants.run [NAME...]`: exits 1 if a case fails on a feature that conforms.

Each variant runs the whole suite once, and then the cases that exercise its difference on many
seeds. More runs than there are cores go side by side, so every core stays busy.
"""

import argparse
import concurrent.futures
import functools
import itertools
import multiprocessing
import os
import sys

from mutants.judge import edited_copy
from talon_conformance._report.text import explain
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._run.stash import OPTIONS
from talon_conformance._selection import Selection
from variants.catalogue import VARIANTS

all_cases = functools.cache(runner.all_cases)


def exercising(name, count):
    """Spread evenly over the cases that exercise the variant."""
    cases = sorted(it for it in all_cases() if it.startswith(VARIANTS[name].exercised_by))
    assert len(cases) >= count, f"only {len(cases)} cases exercise {name}"
    return [cases[number * len(cases) // count] for number in range(count)]


class _OnEachSeed(runner._Session):
    """Plays the cases again and again in one session, which spares a start-up for each seed."""

    def __init__(self, options, repeats, on_result):
        super().__init__(options, on_result)
        self._seeds = range(1, repeats + 1)

    def pytest_runtestloop(self, session):
        plays = [(seed, item) for seed in self._seeds for item in session.items]
        for (seed, item), (_, following) in itertools.zip_longest(
            plays, plays[1:], fillvalue=(None, None)
        ):
            session.config.stash[OPTIONS].seed = seed
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return True


def judge(name, repeats, count):
    """With no `count`, the whole suite once."""
    cases, results = exercising(name, count) if count else all_cases(), []
    with edited_copy(VARIANTS[name].sources()) as target:
        options = RunOptions(target=target, selection=Selection(cases=cases))
        if not count:
            return list(runner.run(options, cases, strict=True).cases())
        _OnEachSeed(options, repeats, results.append).run()
    assert len(results) == repeats * count
    return results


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
    runs = [] if asked.no_whole_suite else [(name, 1, None) for name in names]
    runs += [(name, asked.repeats, asked.cases) for name in names if asked.repeats]
    has_failed = False
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(os.cpu_count() + 1, context) as pool:
        started = {pool.submit(judge, *run): run for run in runs}
        for future in concurrent.futures.as_completed(started):
            name, repeats, count = started[future]
            failed = [case for case in future.result() if case.status != "passed"]
            for case in failed:
                print(f"{name}: {case.id}\n{explain(case)}\n")
            what = f"{count} cases on {repeats} seeds" if count else "whole suite"
            print(f"{name}, {what}: {len(failed)} of {len(future.result())} fail", flush=True)
            has_failed |= bool(failed)
    sys.exit(1 if has_failed else 0)


if __name__ == "__main__":
    main()
