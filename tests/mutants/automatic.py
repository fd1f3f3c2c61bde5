"""`python -m mutants.automatic [--sample N] [MUTANT...]`: cosmic-ray's operators on the reference.

Only the conformance suite judges, and of it only the clauses of the mutated file's area. The whole
suite could kill more, so the score is a lower bound.
"""

import argparse
import ast
import difflib
import functools
import random
import sys
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import parso
from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes
from cosmic_ray.mutating import mutate_code

from mutants.judge import PACKAGE, Stillborn, first_failure
from talon_conformance import runner

SETTINGS = tomllib.loads(Path(__file__).with_name("automatic.toml").read_text())
_TARGET = 0.85


class Mutant(NamedTuple):
    file: str
    line: int
    operator: str
    occurrence: int

    @property
    def name(self):
        return f"{self.file}:{self.operator.removeprefix('core/')}:{self.occurrence}"

    def source(self):
        return mutate_code(_text(self.file), plugins.get_operator(self.operator)(), self.occurrence)

    def change(self):
        lines = difflib.unified_diff(_text(self.file).splitlines(), self.source().splitlines(), n=0)
        added = [line[1:].strip() for line in list(lines)[2:] if line.startswith("+")]
        return " ".join(added) or "(removed)"


@functools.cache
def _text(name):
    return (PACKAGE / name).read_text()


def _annotations(source):
    nodes = (
        getattr(n, key, None)
        for n in ast.walk(ast.parse(source))
        for key in ("annotation", "returns")
    )
    return [((n.lineno, n.col_offset), (n.end_lineno, n.end_col_offset)) for n in nodes if n]


def all_mutants():
    """One for each place, or the eleven swaps of a binary operator would swamp the rest."""
    chance, found = random.Random(0), []
    operators = {name: plugins.get_operator(name) for name in sorted(plugins.operator_names())}
    for file in SETTINGS["judges"]:
        nodes, typed, places = (
            list(ast_nodes(parso.parse(_text(file)))),
            _annotations(_text(file)),
            {},
        )
        for name, kind in operators.items():
            spans = (
                [] if kind.arguments() else [s for n in nodes for s in kind().mutation_positions(n)]
            )
            for occurrence, span in enumerate(spans):
                if not any(start <= span[0] < end for start, end in typed):
                    places.setdefault(span, []).append(Mutant(file, span[0][0], name, occurrence))
        found += [chance.choice(mutants) for mutants in places.values()]
    return found


def try_out(mutant, known):
    for prefixes in SETTINGS["judges"][mutant.file]:
        cases = [case for case in known if case.startswith(tuple(prefixes.split()))]
        try:
            if first_failure({mutant.file: mutant.source()}, cases, watchdog_s=20):
                return "killed"
        except Stillborn:
            return "stillborn"
    line = _text(mutant.file).splitlines()[mutant.line - 1]
    return "free" if any(text in line for text in SETTINGS["free"]) else "SURVIVED"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sample", type=int, default=310)
    options = parser.parse_args()
    everything = all_mutants()
    mutants = [each for each in everything if each.name in options.names]
    if not options.names:
        mutants = random.Random(0).sample(everything, len(everything))[: options.sample]
    print(f"{len(mutants)} of {len(everything)} mutants", flush=True)
    tally = Counter()
    with ProcessPoolExecutor() as pool:
        words = pool.map(functools.partial(try_out, known=runner.all_cases()), mutants)
        for mutant, word in zip(mutants, words, strict=True):
            tally[word] += 1
            print(f"{word:10}{mutant.name} line {mutant.line}: {mutant.change()}", flush=True)
    score = tally["killed"] / (tally["killed"] + tally["SURVIVED"])
    raw = tally["killed"] / (tally.total() - tally["stillborn"])
    print(f"{dict(tally)}\nraw score {raw:.1%}; without the free ones {score:.1%}")
    sys.exit(score < _TARGET and tally.total() >= 300)


if __name__ == "__main__":
    main()
