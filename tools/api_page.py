"""docs/generated/api.md: what a user may import."""

import ast
import copy

from checkout import ROOT
from public_api import constructor_of, members_of, public_modules

_EXAMPLE = ROOT / "docs" / "examples" / "test_two_agents.py"
_INTRODUCTION = """# Python API

For your own tests in the simulated world. [Implementers](../implementing/tutorial.md) shows how to run them.

| To | Use |
|---|---|
| Get a machine with an engine, git remotes, GitHub and a clock | The fixture `world`, a [`World`](#world) |
| Boot the feature, launch a job and wait for its wake | The fixture `talon`, a [`Talon`](#talon) |
| Make the engine print, finish or hang | `job.engine`, an [`EngineRun`](#enginerun) |
| Run a second agent, on its own state or on the first one's | [`world.add_agent`](#world) |
| Crash an agent during a tool call, or race two calls | [`agent.start_tool`](#agent) |
| See which jobs are alive, whatever the feature says | [`agent.locked_files`](#hostprocess) |
| Restart on another release, with the same state and jobs | [`talon.upgrade`](#talon), [`operator.upgrade`](#operator) |
| Find out what happened | `world.trace`, a [`Trace`](#trace) of [events](#talon_simulatorevents) |

```python
{example}```

Import each name from the module under which it is listed. Whatever is not on this page is private,
and may change: every module or name that begins with an underscore, every member whose docstring
begins with "Internal", and `cli`, `plugin`, `library` and the suite's test files.
Times are in virtual seconds.
"""  # noqa: E501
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
    return _INTRODUCTION.format(example=_EXAMPLE.read_text()) + "".join(map(_module, ordered))


def _module(module):
    text = f"\n## `{module.name}`\n\n{_line(ast.get_docstring(module.tree).split(chr(10))[0])}\n"
    classes = [it for it in module.entries() if isinstance(it.node, ast.ClassDef)]
    text += _list(_item(it) for it in module.entries() if it not in classes)
    if module.name in RECORDS:
        return text + _list(map(_record, classes))
    return text + "".join(map(_class, classes))


def _class(entry):
    bases = [ast.unparse(base) for base in entry.node.bases if isinstance(base, ast.Name)]
    text = f"\n### `{entry.name}`\n\n{_line(entry.doc)}"
    text += "".join(f" Extends `{base}`." for base in bases) + "\n"
    items = [_item(member) for member in members_of(entry.node)]
    if constructor := constructor_of(entry.node):
        items.insert(0, f"`{entry.name}({_parameters(constructor.node)})`: {constructor.doc}")
    return text + _list(items)


def _record(entry):
    fields = [it for it in members_of(entry.node) if isinstance(it.node, ast.AnnAssign)]
    names = [it.name for it in fields]
    if any(ast.unparse(base) == "AgentEvent" for base in entry.node.bases):
        names.insert(0, "agent")
    notes = "".join(f" `{it.name}`: {it.doc}" for it in fields if it.doc)
    return f"`{entry.name}({', '.join(names)})`: {entry.doc}{notes}"


def _item(entry):
    node, shown = entry.node, entry.name
    if isinstance(node, ast.FunctionDef):
        shown = _function(node)
    else:
        if isinstance(node, ast.AnnAssign):
            shown += f": {_type(node.annotation)}"
        elif isinstance(node.value, ast.Call) and ast.unparse(node.value.func)[0].isupper():
            shown += f": {_type(node.value.func)}"
        if _is_short_literal(node.value):
            shown += f" = {ast.unparse(node.value)}"
    return f"`{shown}`: {entry.doc}"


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
    """Without `self`, and without types, which would triple the length of most lines."""
    arguments = copy.deepcopy(function.args)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    for group in (arguments.posonlyargs, arguments.args):
        group[:] = [it for it in group if it.arg not in ("self", "cls")]
    return ast.unparse(arguments)


def _type(node):
    return ast.unparse(node).strip("'")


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
