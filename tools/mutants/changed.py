"""`python -m mutants.changed [--sample N] [--seed S]`: `run --changed` must miss no mutant.

Only mutants count for which it leaves cases out. The first case that kills each must be chosen.
"""

import argparse
import random
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from mutants import written
from mutants.judge import PACKAGE, first_failure
from talon_conformance._changes.reach import Reach, Snapshot
from talon_conformance._changes.statements import CannotTell
from talon_conformance._run import runner
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import case_behind, clause_of
from talon_conformance.targets.resolve import resolve


def recorded():
    options = RunOptions(target=resolve("reference"))
    try:
        is_current = (reach := Reach.read(options)).snapshot == Snapshot.of(options)
    except CannotTell:
        is_current = False
    if is_current:
        return reach
    words = ["run", "--coverage-dir", "build/changed"]
    subprocess.run([sys.executable, "-m", "talon_conformance", *words], check=True)
    return Reach.read(options)


def chosen_for(mutant, reach):
    edited = {f"{PACKAGE.name}/{name}": text for name, text in mutant.sources().items()}
    now = reach.snapshot.model_copy(update={"sources": reach.snapshot.sources | edited})
    return reach.cases_that_see(now)


def killer_of(mutant):
    own = [case for case in runner.all_cases() if clause_of(case) == mutant.clause]
    return case_behind(first_failure(mutant.sources(), own).id)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    reach, mutants, chosen = recorded(), written.load(), {}
    random.Random(options.seed).shuffle(mutants)
    while mutants and len(chosen) < options.sample:
        mutant = mutants.pop()
        try:
            chosen[mutant] = chosen_for(mutant, reach)
        except CannotTell as why:
            print(f"{'all run':9}{mutant.clause}: {why}")
    caught = 0
    with ProcessPoolExecutor() as pool:
        for (mutant, cases), killer in zip(
            chosen.items(), pool.map(killer_of, chosen), strict=True
        ):
            word = "caught" if killer in cases else "MISSED"
            print(f"{word:9}{mutant.clause}: {len(cases)} cases are chosen; {killer} kills it")
            caught += killer in cases
    print(f"{caught} of {len(chosen)} caught")
    sys.exit(not 0 < caught == len(chosen))


if __name__ == "__main__":
    main()
