"""`python -m mutants.automatic [--sample N] [--seed S] [MUTANT...]`: mutmut on the reference.

Only the conformance suite judges, and of it only the clauses of the mutated file's area. The whole
suite could kill more, so the score is a lower bound.

`mutmut run` tries only the mutations inside functions, and the target is for those. The rest
(constants, type aliases, fields' defaults) are tried here too, and scored apart.

A mutant is "free", and left out of the score, if it changes only a sentence, an exception's
message, logging, or advice or a polling interval that automatic.toml lists. One that does not start
is not counted. Any edit to the mutated files changes which mutants a seed picks.

Do not score with seed 0 or 1: some cases target mutants of those samples.

With seed 2 at d2691dd, the suite killed 263 of 330 inside functions (261 of 316 that are not free)
and 293 of 375 anywhere (290 of 357). None of the 55 survivors breaks a clause (model-labelled).
They change keys, limits or choices that no clause fixes; wording that is not recognised as free;
nothing observable; how a job that the published feature cancelled is read; or a race between two
system calls. The 22 that another area is likeliest to catch also survive the whole suite.
"""

import argparse
import ast
import contextlib
import difflib
import functools
import random
import re
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mutmut.mutation.file_mutation import create_mutations

from mutants.judge import PACKAGE, Stillborn, first_failure
from talon_conformance._run import runner

SETTINGS = tomllib.loads(Path(__file__).with_name("automatic.toml").read_text())
_TARGET, _ENOUGH = 0.85, 300
_PROSE = re.compile("[a-z] [a-z]", re.IGNORECASE)


class Mutant(NamedTuple):
    name: str
    file: str
    source: str
    is_in_function: bool

    @property
    def change(self):
        """The lines that went, and those that came."""
        lines = list(difflib.unified_diff(_text(self.file).splitlines(), self.source.splitlines()))
        return [" ".join(it[1:].strip() for it in lines[2:] if it[0] == sign) for sign in "-+"]

    @property
    def is_free(self):
        """It changes only wording, logging or polling rhythm, whatever the suite says of it."""
        is_listed = any(text in self.change[0] for text in SETTINGS["free"])
        return is_listed or _wordless(self.source) == _wordless(_text(self.file))


class _Wordless(ast.NodeTransformer):
    def visit_Call(self, node):
        is_logging = ast.unparse(node.func).startswith(("logger.", "logging."))
        return ast.Constant("logging") if is_logging else self.generic_visit(node)

    def visit_Raise(self, node):
        if isinstance(node.exc, ast.Call):
            node.exc.args = [ast.Constant("message") for _ in node.exc.args]
        return self.generic_visit(node)

    def visit_Constant(self, node):
        is_prose = isinstance(node.value, str) and _PROSE.search(node.value)
        return ast.Constant("prose") if is_prose else node


def _wordless(source):
    return ast.dump(_Wordless().visit(ast.parse(source)))


@functools.cache
def _text(name):
    return (PACKAGE / name).read_text()


@functools.cache
def _mutations(file):
    # mutmut wants a project around it, even when it is only asked for mutations.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("src").mkdir()
        return create_mutations(file, _text(file))[:2]


def all_names():
    return [f"{file}:{n}" for file in SETTINGS["judges"] for n in range(len(_mutations(file)[1]))]


def mutant_named(name):
    file, _, number = name.partition(":")
    module, mutations = _mutations(file)
    mutation = mutations[int(number)]
    source = module.deep_replace(mutation.original_node, mutation.mutated_node).code
    return Mutant(name, file, source, mutation.contained_by_top_level_function is not None)


def try_out(mutant, known):
    for prefixes in SETTINGS["judges"][mutant.file]:
        cases = [case for case in known if case.startswith(tuple(prefixes.split()))]
        try:
            if first_failure({mutant.file: mutant.source}, cases, watchdog_s=20):
                return "killed"
        except Stillborn:
            return "stillborn"
    return "SURVIVED"


def score(title, words):
    """Prints the score, and says whether it falls short."""
    tally = Counter(words)
    judged = tally["killed"] + tally["SURVIVED"]
    share = tally["killed"] / (judged or 1)
    print(f"{title}: {tally['killed']} of {judged} killed, {share:.1%}")
    return share < _TARGET and judged >= _ENOUGH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sample", type=int, default=380)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    everything = all_names()
    random.Random(options.seed).shuffle(everything)
    names = options.names or everything[: options.sample]
    mutants, outcomes = list(map(mutant_named, names)), {}
    print(f"{len(mutants)} of {len(everything)} mutants", flush=True)
    with ProcessPoolExecutor() as pool:
        words = pool.map(functools.partial(try_out, known=runner.all_cases()), mutants)
        for mutant, word in zip(mutants, words, strict=True):
            outcomes[mutant] = word
            shown = word + " (free)" * mutant.is_free + " (top)" * (not mutant.is_in_function)
            print(f"{shown:22}{mutant.name}: {'  =>  '.join(mutant.change)}", flush=True)
    print(f"{Counter(outcomes.values())['stillborn']} do not start, and are not counted")
    score("anywhere, raw", outcomes.values())
    score("anywhere, without the free", (outcomes[it] for it in mutants if not it.is_free))
    own = [it for it in mutants if it.is_in_function]
    score("in functions, raw", (outcomes[it] for it in own))
    sys.exit(
        score("in functions, without the free", (outcomes[it] for it in own if not it.is_free))
    )


if __name__ == "__main__":
    main()
