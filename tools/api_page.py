"""docs/generated/api.md: what a user may import."""

import ast
import copy
import importlib
import re

from checkout import ROOT
from public_api import constructor_of, members_of, parameters_of_initialiser, public_modules

EXAMPLE = ROOT / "docs" / "examples" / "test_common_tasks.py"
_INTRODUCTION = """# Python API

Use this API to write your own tests in the simulated world.
[The tutorial](../implementing/tutorial.md#your-own-tests) shows how to run them. Most tests start
from one of two pytest fixtures: `world`, a fresh [`World`](#world) with no agent running, or
`talon`, a [`Talon`](#talon) whose agent has booted and has a workspace for `acme/kite`. Times are
in virtual seconds.

Import each name from the module under which it is listed. Whatever is not on this page is private
and may change: every module or name that begins with an underscore, every member whose docstring
begins with "Internal", and `cli`, `plugin`, `library` and the suite's folders.

## Common tasks

These examples are [one test file](../examples/test_common_tasks.py), which passes on the reference.
"""
_FIRST = (
    "talon_simulator.world",
    "talon_conformance.vocabulary",
    "talon_simulator.agent",
    "talon_simulator.hosted",
    "talon_simulator.engine.run",
    "talon_simulator.trace",
    "talon_simulator.events",
    "talon_simulator.git",
    "talon_simulator.git_states",
    "talon_simulator.github.api",
    "talon_simulator.github.model",
    "talon_conformance.operating",
    "talon_simulator.console",
)
# An event or a call is a few fields, which one sentence explains together.
RECORDS = ("talon_simulator.events", "talon_simulator.calls")
_LONGEST_VALUE = 40


def page():
    modules = {module.name: module for module in public_modules() if module.entries()}
    ordered = [modules.pop(name) for name in _FIRST] + list(modules.values())
    return _INTRODUCTION + _examples() + "".join(map(_module, ordered))


def _examples():
    """Each test's docstring becomes its heading."""
    imports, *tests = EXAMPLE.read_text().rstrip().split("\n\n\n")
    text = f"\n```python\n{imports}\n```\n"
    for test in tests:
        signature, docstring, body = test.split("\n", 2)
        title = ast.literal_eval(docstring.strip())
        text += f"\n### {title}\n\n```python\n{signature}\n{body}\n```\n"
    return text


def _module(module):
    text = f"\n## `{module.name}`\n\n{_line(ast.get_docstring(module.tree).split(chr(10))[0])}\n"
    classes = [it for it in module.entries() if isinstance(it.node, ast.ClassDef)]
    values = vars(importlib.import_module(module.name))
    text += _list(
        _item(it, _type_of_constant(it, values)) for it in module.entries() if it not in classes
    )
    if module.name in RECORDS:
        return text + _list(map(_record, classes))
    return text + "".join(map(_class, classes))


def _class(entry):
    bases = [ast.unparse(base) for base in entry.node.bases if isinstance(base, ast.Name)]
    text = f"\n### `{entry.name}`\n\n{_line(entry.doc)}"
    text += "".join(f" Extends `{base}`." for base in bases) + "\n"
    given = parameters_of_initialiser(entry.node)
    items = [_item(it, _type_of_attribute(it.node, given)) for it in members_of(entry.node)]
    if constructor := constructor_of(entry.node):
        items.insert(0, f"`{entry.name}({_parameters(constructor.node)})`: {constructor.doc}")
    return text + _list(items)


def _record(entry):
    fields = [it for it in members_of(entry.node) if isinstance(it.node, ast.AnnAssign)]
    names = [f"{it.name}: {_type(it.node.annotation)}" for it in fields]
    if any(ast.unparse(base) == "AgentEvent" for base in entry.node.bases):
        names.insert(0, "agent: str")
    notes = "".join(f" `{it.name}`: {it.doc}" for it in fields if it.doc)
    return f"`{entry.name}({', '.join(names)})`: {entry.doc}{notes}"


def _item(entry, inferred):
    """`inferred` is the type of a name that has no annotation."""
    node, shown = entry.node, entry.name
    if isinstance(node, ast.FunctionDef):
        shown = _function(node)
    elif isinstance(node, ast.Assign) and _is_alias(entry):
        shown += f" = {ast.unparse(node.value)}"
    else:
        kind = _type(node.annotation) if isinstance(node, ast.AnnAssign) else inferred
        shown += f": {kind}" if kind else ""
        shown += f" = {ast.unparse(node.value)}" if _is_short_literal(node.value) else ""
    return f"`{shown}`: {entry.doc}"


def _is_alias(entry):
    return entry.name[0].isupper() and not entry.name.isupper()


def _type_of_constant(entry, values):
    return type(values[entry.name]).__name__


def _type_of_attribute(node, parameters):
    match node.value if isinstance(node, ast.Assign) else None:
        case ast.Name(id=name) if name in parameters:
            return _type(parameters[name])
        case ast.Constant(value=value):
            return type(value).__name__
        case ast.BinOp(op=ast.Div()):
            return "Path"
        case ast.Call(func=ast.Name(id=name)) if name[0].isupper():
            return name
    return None


def _function(node):
    decorators = " ".join(map(ast.unparse, node.decorator_list))
    returns = _type(node.returns)
    if "property" in decorators:
        return f"{node.name}: {returns}"
    call = f"{node.name}({_parameters(node)})"
    if "contextmanager" in decorators:
        return f"with {call}"
    return call if returns == "None" else f"{call} -> {returns}"


def _parameters(function):
    """Without `self`."""
    arguments = copy.deepcopy(function.args)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg) and node.annotation:
            node.annotation = ast.Name(_type(node.annotation))
    for group in (arguments.posonlyargs, arguments.args):
        group[:] = [it for it in group if it.arg not in ("self", "cls")]
    return re.sub(r"(?<=[\w\]])=", " = ", ast.unparse(arguments))


def _type(node):
    """Without the quotes of a forward reference."""
    is_quoted = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return node.value if is_quoted else ast.unparse(node)


def _is_short_literal(value):
    try:
        return bool(ast.literal_eval(value)) and len(ast.unparse(value)) <= _LONGEST_VALUE
    except ValueError:
        return False


def _list(items):
    lines = "".join(f"- {_line(item)}\n" for item in items)
    return f"\n{lines}" if lines else ""


def _line(text):
    """A docstring's own list stays a list; its other line breaks go."""
    return "\n  - ".join(" ".join(part.split()) for part in text.split("\n- "))
