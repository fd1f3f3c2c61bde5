"""Describes Python names, and says where today's fall short of a description.

A description maps each name to what a caller can rely on: `parameters`, a `value`, `keys`,
`fields` or `bases`. An empty entry promises only that the name exists.
"""

import ast
import dataclasses
import inspect
import pkgutil
from inspect import Parameter

from compatibility.tour import parts_of

WHOLE_MODULES = (
    "talon_conformance.vocabulary",
    "talon_conformance.operating",
    "talon_conformance.suite.staging",
    "talon_conformance.suite.gate",
    "talon_conformance.targets.resolve",
    "talon_simulator.clock",
    "talon_simulator.events",
    "talon_simulator.errors",
)
# What a user builds, or passes to a part of a world.
SINGLE_NAMES = {
    "talon_conformance.errors": ["BadInput"],
    "talon_simulator.simulator": ["Simulator", "DEFAULT_WATCHDOG_S"],
    "talon_simulator.zygote": ["Installation", "HostKind"],
    "talon_simulator.agent": ["Result", "SESSION"],
    "talon_simulator.console": ["Login", "Response", "ACTIONS"],
    "talon_simulator.git": ["Checkout", "Seed"],
    "talon_simulator.engine.summary": ["Outcome", "summary"],
    "talon_simulator.github.http": ["Request", "Response"],
    "talon_simulator.github.model": ["Token", "Branch"],
    "talon_simulator.host.setup": ["AgentSetup", "ConsoleSetup"],
}
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
_SPECIAL_METHODS = ("__enter__", "__exit__", "__iter__", "__len__")


def describe_imports(tour):
    """By `module:name`. Of the parts that only a world builds, just that they can be imported."""
    kinds = [type(part) for part in parts_of(tour).values()]
    paths = [f"{kind.__module__}:{kind.__name__}" for kind in kinds]
    found = {it: {} for it in paths if it.startswith("talon_simulator.") and "._" not in it}
    for module, names in {**{it: _defined_in(it) for it in WHOLE_MODULES}, **SINGLE_NAMES}.items():
        for name in names:
            value = pkgutil.resolve_name(path := f"{module}:{name}")
            found[path] = describe(value)
            for member in _members(value) if inspect.isclass(value) else ():
                found[f"{path}.{member}"] = describe_member(value, member)
    return dict(sorted(found.items()))


def describe_parts(tour):
    """By the way that leads to each from the tour's stops, so a class may be renamed."""
    return {
        f"{way}.{name}": describe_member(part, name)
        for way, part in parts_of(tour).items()
        for name in _members(part)
    }


def describe(value):
    if inspect.isclass(value):
        found = {"bases": [base.__name__ for base in value.__mro__[1:-1]]}
        if dataclasses.is_dataclass(value):
            found["fields"] = [field.name for field in dataclasses.fields(value)]
        if inspect.isfunction(value.__init__):
            found["parameters"] = _parameters(value)
        return found
    if inspect.isroutine(value):
        return {"parameters": _parameters(value)}
    if isinstance(value, dict):
        return {"keys": list(value)}
    is_plain = isinstance(value, str | int | float | tuple)
    return {"value": repr(value)} if is_plain else {}


def describe_member(owner, name):
    """Raises `AttributeError` if there is none. No property is evaluated."""
    try:
        member = inspect.getattr_static(owner, name)
    except AttributeError:
        member = getattr(owner, name)
    is_method = inspect.isroutine(member) and callable(getattr(member, "__func__", member))
    return describe(getattr(owner, name)) if is_method else {}


def shortfalls(promised, found):
    """What a program written against `promised` could trip over in `found`."""
    for aspect in ("bases", "fields", "keys"):
        for name in promised.get(aspect, []):
            if name not in found.get(aspect, []):
                yield f"{name} is gone from its {aspect}"
    if "value" in promised and found.get("value") != promised["value"]:
        yield f"it was {promised['value']}, and is {found.get('value')}"
    if "parameters" in promised and "parameters" not in found:
        yield "it can no longer be called"
    elif "parameters" in promised:
        yield from _parameter_shortfalls(promised["parameters"], found["parameters"])


def _parameter_shortfalls(promised, found):
    """A parameter is its name and kind, followed by its default if it has one."""
    unmatched = list(found)
    for position, (name, kind, *default) in enumerate(promised):
        if kind in _VARIADIC:
            matches = [it for it in found if it[1] == kind]
        elif kind == "POSITIONAL_ONLY":
            matches = [it for it in found[position : position + 1] if it[1] in _BY_POSITION]
        else:
            places = found if kind == "KEYWORD_ONLY" else found[position : position + 1]
            matches = [it for it in places if it[:2] in ([name, kind], [name, _BY_POSITION[1]])]
        if not matches:
            yield f"the parameter {name} is gone, or is passed in another way"
            continue
        unmatched.remove(matches[0])
        if default and matches[0][2:] != default:
            yield f"the parameter {name} no longer defaults to {default[0]}"
    for name, kind, *default in unmatched:
        if not default and kind not in _VARIADIC:
            yield f"the parameter {name} is new, and required"


def _parameters(function):
    return [
        [it.name, it.kind.name, *([] if it.default is Parameter.empty else [_shown(it.default)])]
        for it in inspect.signature(function).parameters.values()
    ]


def _shown(default):
    if inspect.isroutine(default):
        return "a function"
    return repr(sorted(default) if isinstance(default, frozenset) else default)


def _members(owner):
    """Public names, less those that a library's base class brings."""
    kind = owner if inspect.isclass(owner) else type(owner)
    names = {name for it in kind.__mro__ if it.__module__.startswith("talon_") for name in vars(it)}
    if owner is not kind:
        names |= vars(owner).keys()
    return sorted(name for name in names if name in _SPECIAL_METHODS or name[0] != "_")


def _defined_in(module):
    """The public names that the module's own text defines."""
    names = []
    for node in ast.parse(inspect.getsource(pkgutil.resolve_name(module))).body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.append(name)
            case ast.Assign(targets=targets):
                names += [it.id for it in ast.walk(targets[0]) if isinstance(it, ast.Name)]
            case ast.AnnAssign(target=ast.Name(id=name)):
                names.append(name)
    return [name for name in names if name[0] != "_"]
