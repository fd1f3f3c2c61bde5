"""Holds today's code to the API page of a release."""

import ast
import inspect
import pkgutil
import re
from inspect import Parameter
from typing import get_origin

_HEADING_OR_ITEM = re.compile(r"^(##|###|-) `(?:with )?([\w.]+)([^`]*)`", re.MULTILINE)
# In these modules, the brackets after a class list its fields.
_RECORDS = ("talon_simulator.events:", "talon_simulator.calls:")
_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
# Stands for a default that the page shows as an expression, such as `35 * MINUTE`.
_ANY_DEFAULT = object()


def names_on(page):
    """Each name as `module:name` or `module:Class.member`, with what the page shows after it."""
    module = owner = None
    for marker, name, shown in _HEADING_OR_ITEM.findall(page):
        if marker == "##":
            module, owner = name, None
        elif marker == "###":
            owner = name
            yield f"{module}:{name}", ""
        else:
            yield f"{module}:{name}" if owner in (None, name) else f"{module}:{owner}.{name}", shown


def problems_with(name, shown):
    """What could break a program that uses the name as it was shown."""
    try:
        found = pkgutil.resolve_name(name)
    except ImportError:
        return ["its module is gone"]
    except AttributeError:
        return [] if _is_instance_attribute(name) and shown[:1] != "(" else ["it is gone"]
    if shown.startswith("("):
        return _call_problems(found, shown, is_record=name.startswith(_RECORDS))
    literal = shown.partition(" = ")[2]
    is_type_alias = get_origin(found) is not None
    if literal and not is_type_alias and found != ast.literal_eval(literal):
        return [f"it was {literal}, and is {found!r}"]
    return []


def _is_instance_attribute(name):
    owner, _, member = name.rpartition(".")
    try:
        kinds = inspect.getmro(pkgutil.resolve_name(owner))
    except (AttributeError, ImportError):
        return False
    own = [kind for kind in kinds if kind.__module__.startswith("talon_")]
    declared = re.compile(rf"^ +(self\.{member}( =|:) |{member}: )", re.MULTILINE)
    return any(declared.search(inspect.getsource(kind)) for kind in own)


def _call_problems(found, shown, is_record):
    if not callable(found):
        return ["it can no longer be called"]
    before = parameters_shown(shown)
    if is_record:
        fields = {name for kind in found.__mro__ for name in inspect.get_annotations(kind)}
        return [f"the field {it.name} is gone" for it in before if it.name not in fields]
    now = [it for it in inspect.signature(found).parameters.values() if it.name != "self"]
    return list(parameter_problems(before, now))


def parameters_shown(shown):
    """The parameters in a text such as `(repo, *, wait=1) -> Job`."""
    tree = ast.parse(f"def shown{shown}: ...")
    arguments = tree.body[0].args
    for defaults in (arguments.defaults, arguments.kw_defaults):
        for index, node in enumerate(defaults):
            if node and not isinstance(node, ast.Constant):
                defaults[index] = ast.Name("any_default", ast.Load())
    tree.body[0].returns = None
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    scope = {"any_default": _ANY_DEFAULT}
    exec(ast.unparse(tree), scope)
    return list(inspect.signature(scope["shown"]).parameters.values())


def parameter_problems(before, now):
    unmatched = list(now)
    for position, old in enumerate(before):
        places = now[position : position + 1] if old.kind in _BY_POSITION else now
        new = next((it for it in places if _can_replace(old, it)), None)
        if new is None:
            yield f"the parameter {old.name} is gone, or is passed in another way"
            continue
        unmatched.remove(new)
        if old.default is not Parameter.empty and not _keeps_default(old, new):
            yield f"the parameter {old.name} has lost or changed its default"
    for new in unmatched:
        if new.default is Parameter.empty and new.kind not in _VARIADIC:
            yield f"the parameter {new.name} is new, and required"


def _can_replace(old, new):
    if old.kind in _VARIADIC:
        return new.kind == old.kind
    if old.kind == Parameter.POSITIONAL_ONLY:
        return new.kind in _BY_POSITION
    return new.name == old.name and new.kind in (old.kind, Parameter.POSITIONAL_OR_KEYWORD)


def _keeps_default(old, new):
    if old.default is _ANY_DEFAULT:
        return new.default is not Parameter.empty
    return new.default == old.default
