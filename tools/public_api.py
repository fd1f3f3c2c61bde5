"""Reads the public names of the kit, with their docstrings, from its source.

From the source, because the string below an attribute is gone once a module is imported.
"""

import ast
import importlib.util
from dataclasses import dataclass
from pathlib import Path

PACKAGES = ("talon_simulator", "talon_conformance")
# Everything below these is reached through the command line or pytest, never by an import.
_EXPORTING_NOTHING = ("talon_conformance.cli.", "talon_conformance.suite.")
_EXCEPT = ("talon_conformance.suite.gate", "talon_conformance.suite.staging")
_PLUMBING = "Internal"


@dataclass
class Entry:
    name: str
    node: ast.stmt
    doc: str


@dataclass
class Module:
    name: str
    tree: ast.Module

    @property
    def exported(self):
        """What `__all__` lists, or None if there is none."""
        declared = [it.node for it in _entries(self.tree.body) if it.name == "__all__"]
        return ast.literal_eval(declared[0].value) if declared else None

    def entries(self):
        return _offered(it for it in _entries(self.tree.body) if it.name in (self.exported or []))


def public_modules():
    """Every module with no leading underscore in its path."""
    for package in PACKAGES:
        root = Path(importlib.util.find_spec(package).origin).parent
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if "._" not in name and (name in _EXCEPT or not name.startswith(_EXPORTING_NOTHING)):
                yield Module(name, ast.parse(path.read_text(encoding="utf-8")))


def members_of(kind):
    """The attributes, properties and methods that a class itself defines."""
    found = list(_entries(kind.body))
    if initialiser := _initialiser_of(kind):
        found = [*_entries(initialiser.node.body, of_self=True), *found]
    return _offered(it for it in found if not it.name.startswith("_"))


def constructor_of(kind):
    """Its `__init__`, if a docstring there says that users build the class themselves."""
    initialiser = _initialiser_of(kind)
    return initialiser if initialiser and initialiser.doc and _offered([initialiser]) else None


def parameters_of_initialiser(kind):
    """The annotation of each parameter of its `__init__`, by name."""
    initialiser = _initialiser_of(kind)
    nodes = ast.walk(initialiser.node.args) if initialiser else ()
    return {it.arg: it.annotation for it in nodes if isinstance(it, ast.arg)}


def _initialiser_of(kind):
    return next((it for it in _entries(kind.body) if it.name == "__init__"), None)


def _offered(entries):
    return [entry for entry in entries if not entry.doc.startswith(_PLUMBING)]


def _entries(body, *, of_self=False):
    for node, following in zip(body, [*body[1:], None], strict=False):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if not of_self:
                yield Entry(name, node, ast.get_docstring(node) or "")
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                owner, _, name = ast.unparse(target).rpartition(".")
                if owner == ("self" if of_self else ""):
                    yield Entry(name, node, _text_of(following))


def _text_of(node):
    match node:
        case ast.Expr(value=ast.Constant(value=str(text))):
            return text
    return ""
