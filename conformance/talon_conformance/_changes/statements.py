"""Compares two versions of a module, and names the old lines that lead to a difference.

A run of the old code that touched none of those lines would go the same way on the new code.
"""

import ast
import functools
import symtable
from collections.abc import Callable, Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCKS = ("body", "orelse", "finalbody")
_BRANCHES = ("handlers", "cases")


class CannotTell(Exception):
    """Any case may see the change. The message says why."""


def lines_leading_to_changes(old: str, new: str, name: str) -> set[int]:
    try:
        before, after = _parsed(old), ast.parse(new, name)
        compile(new, name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise CannotTell(f"{name} does not compile: {error}") from None
    old_lines, new_lines = old.split("\n"), new.split("\n")

    def is_unchanged(was: ast.AST, now: ast.AST) -> bool:
        """By its text first, since dumping every function of a large module is slow."""
        if not (isinstance(was, _Function) and isinstance(now, _Function)):
            return False
        return _text(was, old_lines) == _text(now, new_lines) or ast.dump(was) == ast.dump(now)

    return set(_outside_functions(before, after, name, is_unchanged))


@functools.lru_cache(maxsize=8)
def _parsed(source: str) -> ast.Module:
    """`--watch` compares every save with the same old code."""
    return ast.parse(source)


def _text(function: _Function, lines: list[str]) -> list[str]:
    first = min(it.lineno for it in (function, *function.decorator_list))
    return lines[first - 1 : function.end_lineno]


def _outside_functions(
    old: ast.AST, new: ast.AST, name: str, is_unchanged: Callable[[ast.AST, ast.AST], bool]
) -> Iterator[int]:
    if is_unchanged(old, new):
        return
    if _head(old) != _head(new) or _sizes(old) != _sizes(new):
        line = getattr(new, "lineno", None)
        raise CannotTell(f"code that runs at import changed in {name}{f':{line}' if line else ''}")
    if isinstance(old, _Function):
        yield from _in_statement(old, new)
        return
    for field in (*_BLOCKS, *_BRANCHES):
        for pair in zip(getattr(old, field, []), getattr(new, field, []), strict=True):
            yield from _outside_functions(*pair, name, is_unchanged)


def _in_statement(old: ast.AST, new: ast.AST) -> Iterator[int]:
    """The two differ only inside their blocks."""
    if isinstance(old, _Function) and isinstance(new, _Function) and not _binds_alike(old, new):
        yield from _inside(old)
        return
    for field in _BLOCKS:
        yield from _in_block(getattr(old, field, []), getattr(new, field, []), old)
    for field in _BRANCHES:
        for pair in zip(getattr(old, field, []), getattr(new, field, []), strict=True):
            yield from _in_statement(*pair)


def _in_block(old: list[ast.stmt], new: list[ast.stmt], owner: ast.AST) -> Iterator[int]:
    """Whatever follows a changed statement is reached only through that statement."""
    for place in range(max(len(old), len(new))):
        if place < min(len(old), len(new)) and _head(old[place]) == _head(new[place]):
            yield from _in_statement(old[place], new[place])
            continue
        # A statement with no code leaves no trace, so the one before it stands in.
        traced = [it for it in old[: place + 1] if not _is_inert(it)]
        yield from _span(traced[-1]) if traced else _inside(owner)
        return


def _head(node: ast.AST) -> object:
    """All of a node but the statements that it holds. A tool's docstring is read at import."""
    parts: list[object] = [type(node)]
    for field, value in ast.iter_fields(node):
        if field in _BRANCHES:
            parts += map(_head, value)
        elif field not in _BLOCKS:
            values = value if isinstance(value, list) else [value]
            parts.append([ast.dump(it) if isinstance(it, ast.AST) else it for it in values])
    if isinstance(node, _Function):
        parts += [ast.get_docstring(node, clean=False), _is_generator(node)]
    return parts


def _sizes(node: ast.AST) -> list[int]:
    blocks = () if isinstance(node, _Function) else _BLOCKS
    return [len(getattr(node, field, [])) for field in blocks]


def _is_generator(function: _Function) -> bool:
    waiting: list[ast.AST] = list(function.body)
    while waiting:
        if isinstance(node := waiting.pop(), ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, _Function | ast.Lambda):
            waiting += ast.iter_child_nodes(node)
    return False


def _binds_alike(old: _Function, new: _Function) -> bool:
    """An assignment anywhere in a function makes its name local on every line."""
    try:
        before, after = _names(old), _names(new)
    except SyntaxError:  # a `nonlocal`, without the function around it
        return False
    return all(before[name] == after[name] for name in before.keys() & after.keys())


def _names(function: _Function) -> dict[str, bool]:
    """Whether each name in it, or in a function within it, is one of its own locals."""
    scope = symtable.symtable(ast.unparse(function), "", "exec").get_children()[-1]
    own = {it.get_name() for it in scope.get_symbols() if it.is_local()}
    used = (it.id for it in ast.walk(function) if isinstance(it, ast.Name))
    return {name: name in own for name in used}


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Global() | ast.Nonlocal() | ast.Pass() | ast.AnnAssign(value=None):
            return True
        case ast.Expr(value=ast.Constant()):
            return True
    return False


def _inside(owner: ast.AST) -> range:
    """A function's first line also runs at import, so it counts only if no other leaves a trace."""
    if isinstance(owner, _Function) and not all(map(_is_inert, owner.body)):
        return range(owner.body[0].lineno, _span(owner).stop)
    return _span(owner)


def _span(node: ast.AST) -> range:
    lines = [getattr(it, end, 0) for it in ast.walk(node) for end in ("lineno", "end_lineno")]
    return range(min(filter(None, lines)), max(lines) + 1)
