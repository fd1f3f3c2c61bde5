"""`python -m mutants.written [--sample N] [CLAUSE...]`: each clause's cases must catch its bug."""

import argparse
import random
import re
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from mutants.judge import PACKAGE, Stillborn, first_failure
from talon_conformance._run import runner
from talon_conformance._selection import clause_of

_TYPO = re.compile(r"NameError|UnboundLocalError|SyntaxError|AttributeError")


@dataclass(frozen=True)
class Mutant:
    clause: str
    bug: str
    file: str
    old: str
    new: str
    also: list[list[str]] = field(default_factory=list, compare=False)
    """Further edits as file, old and new, where the reference guards against the bug twice."""

    def sources(self):
        edited = {}
        for file, old, new in [(self.file, self.old, self.new), *self.also]:
            text = edited.get(file) or (PACKAGE / file).read_text(encoding="utf-8")
            if (count := text.count(old)) != 1:
                raise Stillborn(f"{file} holds its text {count} times, not once")
            edited[file] = text.replace(old, new)
        return edited


def load():
    tables = (
        tomllib.loads(path.read_text())
        for path in sorted(Path(__file__).parent.glob("by_clause/*.toml"))
    )
    return [Mutant(**row) for table in tables for row in table["mutant"]]


def try_out(mutant, cases):
    try:
        failed = first_failure(mutant.sources(), cases)
    except Stillborn as error:
        return "ERROR", str(error)
    if failed is None:
        return "SURVIVED", mutant.bug
    if _TYPO.search("\n".join([failed.message, failed.failure.traceback, *failed.failure.events])):
        return "ERROR", f"the mutant's own code is broken: {failed.message}"
    return "killed", f"by {failed.id}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clauses", nargs="*")
    parser.add_argument("--sample", type=int)
    options = parser.parse_args()
    mutants = [each for each in load() if each.clause in (options.clauses or [each.clause])]
    if options.sample:
        mutants = random.Random(0).sample(mutants, options.sample)
    known = runner.all_cases()
    cases = [[case for case in known if clause_of(case) == each.clause] for each in mutants]
    killed = 0
    with ProcessPoolExecutor() as pool:
        for mutant, (word, why) in zip(mutants, pool.map(try_out, mutants, cases), strict=True):
            print(f"{word:9}{mutant.clause}: {why}", flush=True)
            killed += word == "killed"
    print(f"{killed} of {len(mutants)} killed")
    sys.exit(not 0 < killed == len(mutants))


if __name__ == "__main__":
    main()
