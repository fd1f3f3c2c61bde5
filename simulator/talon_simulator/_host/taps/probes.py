"""Marks each branch that the target takes, for `explore`.

One assignment is compiled into every block of its functions. That costs next to nothing, where
tracing takes a third of the time. The marks are bytes of a shared file, so a kill loses none.
"""

import ast
import builtins
import contextlib
import mmap
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

_MARKS = "__talon_branches__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BRANCHING = (ast.If, ast.For, ast.AsyncFor, ast.While)


class Probes:
    def __init__(self, file: str, package_dir: str) -> None:
        """Make it before the target is imported."""
        self._count = 0
        compiled: dict[str, CodeType] = {}
        package = Path(package_dir)
        for path in sorted(package.rglob("*.py")) if package.is_dir() else [package]:
            with contextlib.suppress(OSError, SyntaxError, ValueError):  # an import meets it again
                tree = ast.parse(path.read_bytes())
                self._add_to(tree, in_a_function=False)
                compiled[str(path)] = compile(tree, path, "exec", dont_inherit=True)
        plain = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return compiled.get(loader.path) or plain(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
        with open(file, "w+b", buffering=0) as marks:
            marks.write(bytes(self._count + 1))  # an empty file cannot be mapped
            self._shared = mmap.mmap(marks.fileno(), 0)
        # What the zygote runs belongs to no story.
        setattr(builtins, _MARKS, bytearray(self._count))

    def start_in_host(self) -> None:
        setattr(builtins, _MARKS, self._shared)

    def _add_to(self, node: ast.AST, *, in_a_function: bool) -> None:
        in_a_function |= isinstance(node, _FUNCTIONS)
        for name in ("body", "handlers", "cases", "orelse", "finalbody"):
            for inner in getattr(node, name, ()):
                self._add_to(inner, in_a_function=in_a_function)
        if in_a_function and isinstance(node, (*_FUNCTIONS, *_BRANCHING, ast.ExceptHandler)):
            has_docstring = isinstance(node, _FUNCTIONS) and ast.get_docstring(node) is not None
            self._mark(node.body, int(has_docstring), node)
            if isinstance(node, _BRANCHING):
                self._mark(node.orelse, 0, node)
        elif in_a_function and isinstance(node, ast.match_case):
            self._mark(node.body, 0, node.pattern)

    def _mark(self, block: list[ast.stmt], place: int, beside: ast.AST) -> None:
        byte = ast.Subscript(ast.Name(_MARKS, ast.Load()), ast.Constant(self._count), ast.Store())
        mark = ast.copy_location(ast.Assign([byte], ast.Constant(1)), beside)
        block.insert(place, ast.fix_missing_locations(mark))
        self._count += 1
