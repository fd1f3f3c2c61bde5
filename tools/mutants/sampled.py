"""`python -m mutants.sampled [--sample N] [--seed S] [MUTANT...]`: mutmut on 0.3.1.

The rule for what counts. A mutant is left out if:
- it is outside a function, is no valid Python, or is in a line that no case runs;
- it changes only wording: a string with two words in a row, or a raised exception's message;
- it is inside a call of the logger;
- it changes only rhythm: what a `sleep` is given, or a name that holds poll, interval or backoff.
Every other one counts, whether or not it can be observed at all. Each meets the cases that reach
its line until one notices it. A sample of 200 takes about half an hour.

Do not score with seed 1, 2 or 3: the survivors of those samples have been read.

Of the 170 that were noticed with seed 2, 163 were noticed within 60 cases, and 5 only by the name
of a temporary file that a crash leaves. The 30 survivors change (model-labelled):
- 13: an edge that no case staged, such as a limit of 501 for 500;
- 9: nothing that can be observed, such as "UTF-8" for "utf-8";
- 6: a key or word that no case makes visible;
- 2: a message, in a way that the rule above does not recognise.
"""

import argparse
import ast
import contextlib
import difflib
import functools
import itertools
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mutmut.mutation.file_mutation import create_mutations

from mutants import published

_TARGET = 0.9
FIRST_CASES, _LATER_CASES = 60, 300
"""A mutant meets the cases that reach it in batches, until one notices it."""
_PROSE = re.compile("[a-z] [a-z]", re.IGNORECASE)
_RHYTHM = re.compile(r"poll_\w*(?:_s|seconds)\b|interval|backoff", re.IGNORECASE)


class Mutant(NamedTuple):
    name: str
    file: str
    line: int
    source: str
    change: str


class _Free(ast.NodeTransformer):
    def visit_Call(self, node):
        called = ast.unparse(node.func)
        is_free = called.startswith(("logger.", "logging.")) or called.endswith("sleep")
        return ast.Constant("free") if is_free else self.generic_visit(node)

    def visit_Raise(self, node):
        if isinstance(node.exc, ast.Call):
            node.exc.args = []
        return self.generic_visit(node)

    def visit_Assign(self, node):
        is_rhythm = _RHYTHM.search(ast.unparse(node.targets[0]))
        return ast.Pass() if is_rhythm else self.generic_visit(node)

    def visit_Constant(self, node):
        is_prose = isinstance(node.value, str) and _PROSE.search(node.value)
        return ast.Constant("prose") if is_prose else node

    def visit_JoinedStr(self, node):
        words = "".join(it.value for it in node.values if isinstance(it, ast.Constant))
        if _PROSE.search(words):
            node.values = [it for it in node.values if not isinstance(it, ast.Constant)]
        return self.generic_visit(node)


def _essence(source, line):
    """Of the function that holds the line."""
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    functions = (it for it in ast.walk(ast.parse(source)) if isinstance(it, kinds))
    holding = [it for it in functions if it.lineno <= line <= it.end_lineno]
    return ast.dump(_Free().visit(holding[0])) if holding else None


def _without_decorators(source):
    """mutmut skips a decorated function, and every tool is one. The lines keep their numbers."""
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        for decorator in getattr(node, "decorator_list", []):
            for number in range(decorator.lineno, decorator.end_lineno + 1):
                lines[number - 1] = "\n"
    return "".join(lines)


@functools.cache
def _mutations(file):
    # mutmut wants a project around it, even when it is only asked for mutations.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("src").mkdir()
        module, mutations = create_mutations(file, _without_decorators(published.source_of(file)))[
            :2
        ]
    return module, [it for it in mutations if it.contained_by_top_level_function]


def all_names():
    code = published.original().code
    files = sorted(str(path.relative_to(code)) for path in code.rglob("*.py"))
    return [f"{file}:{n}" for file in files for n in range(len(_mutations(file)[1]))]


def mutant_named(name):
    """None if the rule leaves it out."""
    file, _, number = name.partition(":")
    module, mutations = _mutations(file)
    mutation, original = mutations[int(number)], published.source_of(file)
    span, lines = mutation.source_span, original.splitlines(keepends=True)
    if not published.reaching(file, [span.start_line]):
        return None
    start = len("".join(lines[: span.start_line - 1])) + span.start_column
    end = len("".join(lines[: span.end_line - 1])) + span.end_column
    source = original[:start] + module.code_for_node(mutation.mutated_node).strip() + original[end:]
    try:
        if _essence(source, span.start_line) == _essence(original, span.start_line):
            return None
    except SyntaxError:
        return None
    changed = list(difflib.unified_diff(lines, source.splitlines(keepends=True), n=0))[2:]
    line = int(re.match(r"@@ -(\d+)", changed[0])[1])
    sides = (" ".join(it[1:].strip() for it in changed if it[0] == sign) for sign in "-+")
    is_reached = published.reaching(file, [line])
    return Mutant(name, file, line, source, "  =>  ".join(sides)) if is_reached else None


def try_out(mutant):
    """What noticed it, and whether that took more than the first cases."""
    cases = published.reaching(mutant.file, [mutant.line])
    starts = [0, *range(FIRST_CASES, len(cases), _LATER_CASES)]
    for start, end in itertools.pairwise([*starts, len(cases)]):
        seen = published.notice({mutant.file: mutant.source}, cases[start:end])
        if seen.gate or seen.strict_gate or seen.diff:
            return seen, start > 0
    return seen, False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--seed", type=int, default=4)
    options = parser.parse_args()
    published.measure()
    names = options.names or all_names()
    random.Random(options.seed).shuffle(names)
    mutants = list(itertools.islice(filter(None, map(mutant_named, names)), options.sample))
    drawn = names.index(mutants[-1].name) + 1
    print(f"{len(mutants)} count among the first {drawn} of {len(names)} mutants", flush=True)
    tally = Counter()
    with ProcessPoolExecutor() as pool:
        for mutant, (seen, is_late) in zip(mutants, pool.map(try_out, mutants), strict=True):
            by = "gate" if seen.gate else "strict" if seen.strict_gate else "diff" * bool(seen.diff)
            tally.update({by: 1, "late": is_late})
            shown = f"{mutant.name}, line {mutant.line}: {mutant.change[:300]}"
            print(f"{by or 'SURVIVED':9}{shown}", flush=True)
            if by:
                print(f"{'':9}{(seen.gate or seen.strict_gate or seen.diff)[:200]}")
    noticed = 0
    for by, title in (("gate", "the gate"), ("strict", "with --strict"), ("diff", "and diff")):
        noticed += tally[by]
        print(f"{title}: {noticed} of {len(mutants)}, {noticed / len(mutants):.1%}")
    print(f"within the first {FIRST_CASES} cases: {noticed - tally['late']}")
    sys.exit(noticed < _TARGET * len(mutants))


if __name__ == "__main__":
    main()
