"""`python -m mutants.gated [--sample N] [--seed S]`: a baseline must need no `--strict`.

For each mutant of the reference and each regression planted in 0.3.1, it writes a baseline from
the unedited code, on the cases of the clause that the edit breaks. Whatever `--strict` then
catches, the plain gate must catch too, both before and after a plain `--write-baseline`.
"""

import argparse
import random
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from mutants import planted, published, written
from mutants.judge import edited_copy
from talon_conformance import catalogue
from talon_conformance._report.model import ExitCode
from talon_conformance._run import runner
from talon_conformance._run.baseline import Baseline
from talon_conformance._run.options import RunOptions
from talon_conformance._selection import Selection

_WATCHDOG_S = 10


def judged(target, clause):
    selection = Selection(clauses=[clause])
    options = RunOptions(target=target, selection=selection, watchdog_s=_WATCHDOG_S)
    return runner.run(options, selection.among(runner.all_cases()))


def rewrite(baseline, report, path):
    baseline.update(report, runner.all_cases())
    baseline.write(path)


def breaks_the_gate(report, path, *, strict):
    report = report.model_copy(deep=True, update={"strict": strict})
    Baseline.read(path).apply(report, runner.all_cases())
    return report.exit_code() == ExitCode.DOES_NOT_CONFORM


def try_out(trial):
    """Whether it is caught with `--strict`, without, and after the baseline is rewritten."""
    clause, _, copy_with, sources = trial
    with copy_with({}) as original, copy_with(sources) as edited:
        before, after = judged(original, clause), judged(edited, clause)
    with tempfile.TemporaryDirectory() as directory:
        rewrite(Baseline.empty(), before, path := Path(directory, "baseline.toml"))
        assert not breaks_the_gate(before, path, strict=True), f"{clause} is red before the edit"
        caught = [breaks_the_gate(after, path, strict=strict) for strict in (True, False)]
        rewrite(Baseline.read(path), after, path)
        return *caught, breaks_the_gate(after, path, strict=False)


def trials(sample, seed, *, with_planted):
    """Enough of the mutants are of `should` clauses for half of all the trials to be."""
    found = [
        (it["clause"], it["name"], published.edited, planted.sources_of(it))
        for it in (planted.load() if with_planted else [])
        if "clause" in it
    ]
    mutants = random.Random(seed).sample(everyone := written.load(), len(everyone))
    for level in ("should", "must"):
        room = (sample + 1) // 2 - sum(catalogue.find(it[0]).level == level for it in found)
        chosen = [it for it in mutants if catalogue.find(it.clause).level == level][: max(room, 0)]
        found += [(it.clause, it.bug, edited_copy, it.sources()) for it in chosen]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=50, help="how many trials in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-planted", action="store_true", help="needs no package index")
    options = parser.parse_args()
    chosen = trials(options.sample, options.seed, with_planted=not options.no_planted)
    outcomes = []
    with ProcessPoolExecutor() as pool:
        for (clause, name, *_), outcome in zip(chosen, pool.map(try_out, chosen), strict=True):
            word = "caught" if all(outcome) else "LET IN" if outcome[0] else "unseen"
            print(f"{word:8}{catalogue.find(clause).level:7}{clause}: {name}", flush=True)
            outcomes.append(outcome)
    strict, plain, rewritten = map(sum, zip(*outcomes, strict=True))
    print(f"Of {len(chosen)}: {strict} with --strict, {plain} without, {rewritten} after a rewrite")
    sys.exit(not 0 < strict == plain == rewritten)


if __name__ == "__main__":
    main()
