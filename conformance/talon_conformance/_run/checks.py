"""Names the check at which a case failed, by what the check says and not by where it stands.

A statement's name is a digest of its syntax tree and of its function's name. Comments, layout, an
assert's message, and edits to other statements leave it as it is. Baselines store these names.
"""

import ast
import functools
import hashlib
import itertools
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from talon_conformance import _files
from talon_conformance._extending import folder
from talon_conformance._run import given

_HELPERS = ("vocabulary.py", "operating.py")
_NOT_ITS_OWN = {"body", "orelse", "finalbody", "handlers", "cases", "msg"}


def way_to(error: BaseException) -> list[str]:
    """The statement of the case that failed, then that of each helper on the way down."""
    names = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        # Not the code's own file name, which pytest's cache keeps when a checkout is moved.
        path = Path(frame.f_globals.get("__file__", ""))
        if path in _sources() and line in _names_by_line(path):
            names.append(_names_by_line(path)[line])
    # Before Python 3.12 a comprehension has a frame of its own, in the same statement.
    return [name for name, _ in itertools.groupby(names)]


def compare(
    recorded: list[str], found: list[str]
) -> Literal["same", "later", "other", "rewritten"]:
    """`rewritten` if this kit no longer has the recorded check, so that it cannot be told."""
    for old, new in itertools.zip_longest(recorded, found):
        if old == new:
            continue
        if old is not None and old not in _statements():
            return "rewritten"
        if old is None or new is None:
            # An `assert` compares last, after every helper that it calls has returned.
            is_later = new is None and (not found or _is_assert(found[-1]))
        else:
            is_later = any(_runs_before(it, old, new) for it in _sources())
            is_later |= old == recorded[0] and not _is_in_a_case(old) and _is_in_a_case(new)
        return "later" if is_later else "other"
    return "same"


def describe(way: list[str]) -> str:
    """The case's own statement, as this kit has it."""
    if not way:
        return "the end of the case"
    if way[0] not in _statements():
        return "a check that this kit has rewritten"
    path = _statements()[way[0]]
    statement = _named(path)[way[0]]
    return f"{given.short_name(path)}:{statement.lineno}: {given.one_line(statement)}"


@functools.cache
def _sources() -> frozenset[Path]:
    projects = own.rglob("test_*.py") if (own := folder.loaded_path()) else ()
    return frozenset(
        [*projects, *_files.SUITE.rglob("*.py"), *(_files.SUITE.parent / it for it in _HELPERS)]
    )


@functools.cache
def _statements() -> dict[str, Path]:
    """The first file that has each statement."""
    return {name: path for path in sorted(_sources(), reverse=True) for name in _named(path)}


def _runs_before(path: Path, old: str, new: str) -> bool:
    """Whether `new` is reached only once `old` is over. In a loop that cannot be told."""
    if old not in _named(path) or new not in _named(path):
        return False
    first, second = _named(path)[old], _named(path)[new]
    around = [it for it in _named(path).values() if _holds(it, first) and _holds(it, second)]
    if not any(isinstance(it, ast.FunctionDef) for it in around) or first in around:
        return False
    is_looped = any(isinstance(it, ast.For | ast.While) for it in around)
    blocks = [it for _, it in ast.iter_fields(around[-1]) if isinstance(it, list)]
    is_one_block = any(
        all(
            any(_holds(part, it) for part in block if isinstance(part, ast.stmt))
            for it in (first, second)
        )
        for block in blocks
    )
    return is_one_block and not is_looped and first.lineno < second.lineno


def _holds(outer: ast.stmt, inner: ast.stmt) -> bool:
    return outer.lineno <= inner.lineno <= (outer.end_lineno or 0)


def _is_assert(name: str) -> bool:
    return any(isinstance(_named(path).get(name), ast.Assert) for path in _sources())


def _is_in_a_case(name: str) -> bool:
    """And not in a fixture, which runs before it."""
    return any(
        _holds(it, _named(path)[name])
        for path in _sources()
        if name in _named(path)
        for it in _named(path).values()
        if isinstance(it, ast.FunctionDef) and it.name.startswith("test_")
    )


@functools.cache
def _named(path: Path) -> dict[str, ast.stmt]:
    """Its statements by name, each before those inside it."""
    statements = list(_walk(ast.parse(path.read_bytes()), ""))
    twins = Counter(text for _, text in statements)
    seen: Counter[str] = Counter()
    named = {}
    for statement, text in statements:
        seen[text] += 1
        # With the number of its twins, so that adding one cannot pass a name on to another.
        numbered = f"{text} {seen[text]}/{twins[text]}"
        named[hashlib.sha256(numbered.encode()).hexdigest()[:8]] = statement
    return named


@functools.cache
def _names_by_line(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for name, statement in _named(path).items():
        first = min(it.lineno for it in (statement, *getattr(statement, "decorator_list", [])))
        # An inner statement comes later, and takes its own lines back.
        names |= dict.fromkeys(range(first, (statement.end_lineno or first) + 1), name)
    return names


def _walk(node: ast.AST, function: str) -> Iterator[tuple[ast.stmt, str]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child, f"{function} {_text_of(child)}"
        is_scope = isinstance(child, ast.FunctionDef | ast.ClassDef)
        yield from _walk(child, f"{function}.{vars(child)['name']}" if is_scope else function)


def _text_of(value: object) -> str:
    """Not `ast.dump`, whose text changes from one Python to the next."""
    if isinstance(value, list):
        return "".join(map(_text_of, value))
    if not isinstance(value, ast.AST):
        return "" if value is None else ascii(value)
    if isinstance(value, ast.Constant) and value.value == "":  # some Pythons pad f-strings so
        return ""
    skipped = _NOT_ITS_OWN if isinstance(value, ast.stmt) else set()
    fields = [field for name, field in ast.iter_fields(value) if name not in skipped]
    return f"{type(value).__name__}({_text_of(fields)})"
