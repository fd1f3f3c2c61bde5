"""What a failed case was given, and what the names in its failed check stood for."""

import ast
import functools
import inspect
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from talon_conformance._timeline.moments import clip

_WIDTH = 240
_PLAIN = str | bytes | int | float | Path | None


def failed_check(error: BaseException) -> tuple[ast.expr | None, dict[str, Any]]:
    """The condition of the `assert` that raised this, and the local names around it."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    if type(error) is AssertionError:
        for node in ast.walk(_tree(frame.f_globals.get("__file__", ""))):
            if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
                return node.test, frame.f_locals
    return None, {}


def place_of(frame: traceback.FrameSummary) -> str:
    """The file, the line, and its whole statement on one line."""
    line, text = frame.lineno or 0, frame.line
    for node in ast.walk(_tree(frame.filename)):
        is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        if is_simple and vars(node)["lineno"] <= line <= vars(node)["end_lineno"]:
            text = one_line(node)
    return clip(f"{short_name(Path(frame.filename))}:{line}: {text}", _WIDTH)


def short_name(path: Path) -> str:
    """With its area, for a file of the suite: several areas have a file of one name."""
    return "/".join(path.parts[-2:]) if path.parent.parent.name == "suite" else path.name


def one_line(statement: ast.AST) -> str:
    """Without the message of an `assert`, or the body of a block."""
    bare = ast.Assert(statement.test, None) if isinstance(statement, ast.Assert) else statement
    return ast.unparse(bare).partition("\n")[0]


def values(parameters: Mapping[str, Any], error: BaseException, shown: str) -> list[str]:
    """One `name = value` each. A local whose value is in `shown` is not said again."""
    said = {name: _text_of(value) for name, value in parameters.items()}
    condition, local = failed_check(error)
    for node in ast.walk(condition) if condition else ():
        if isinstance(node, ast.Name) and _is_plain(value := local.get(node.id, ...)):
            text = repr(value)
            if len(text) < 8 or text[:_WIDTH] not in shown:
                said.setdefault(node.id, text)
    return [clip(f"{name} = {text}", _WIDTH) for name, text in said.items() if text]


def _text_of(value: Any) -> str:
    if _is_plain(value):
        return repr(value)
    if not inspect.isfunction(value):
        return ""
    return _body_of(value.__code__.co_filename, value.__code__.co_firstlineno)


def _body_of(path: str, line: int) -> str:
    """A staging function is a few steps, which say more than its name."""
    for node in ast.walk(_tree(path)):
        if isinstance(node, ast.Lambda) and node.lineno == line:
            return ast.unparse(node.body)
        if isinstance(node, ast.FunctionDef) and node.lineno == line:
            steps = "; ".join(" ".join(ast.unparse(it).split()) for it in node.body)
            return ast.get_docstring(node) or steps
    return ""


def _is_plain(value: Any, depth: int = 4) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set):
        return depth > 0 and all(_is_plain(item, depth - 1) for item in value)
    return isinstance(value, _PLAIN)


@functools.cache
def _tree(path: str) -> ast.Module:
    return ast.parse(Path(path).read_bytes() if Path(path).is_file() else "")
