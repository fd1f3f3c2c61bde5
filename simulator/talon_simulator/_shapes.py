"""Checks what a target made before the kit relies on it.

A shape is a type or a union of types; `[shape]`, for a list of such; or `{key: shape}`, for an
object with those keys. A key that ends in `?` may be absent or None. Other keys are ignored.
"""

import itertools
import json
import reprlib
from types import NoneType, UnionType
from typing import Any, get_args

Shape = type | UnionType | list["Shape"] | dict[str, "Shape"]

# Far beyond any honest answer, and well within what the kit can copy, mask and print.
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 64_000_000

_WORDS = {
    dict: "an object",
    list: "a list",
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    NoneType: "None",
}
_CONTAINERS = (dict, list, tuple)


class WrongShape(ValueError):
    """The message says what is wrong, and where in the value."""


def check(value: Any, shape: Shape, what: str) -> None:
    """Raise `WrongShape` unless `value`, which a message calls `what`, has this shape."""
    if isinstance(shape, dict):
        check(value, dict, what)
        for key, inner in shape.items():
            name = key.removesuffix("?")
            if key.endswith("?") and value.get(name) is None:
                continue
            if name not in value:
                raise WrongShape(f"{what} has no key {name!r}: {shown(value)}")
            check(value[name], inner, f"{name!r} in {what}")
    elif isinstance(shape, list):
        check(value, list, what)
        for item in value:
            check(item, shape[0], f"an item of {what}")
    elif not isinstance(value, shape):
        kinds = get_args(shape) or (shape,)
        wanted = " or ".join(_WORDS.get(kind) or f"of type {kind.__name__}" for kind in kinds)
        raise WrongShape(f"{what} is {shown(value)}, not {wanted}")


def as_checked_json(value: Any, shape: Shape, what: str, *, strict: bool = False) -> Any:
    """A copy of `value` in JSON's own types, which has this shape.

    What JSON lacks, such as a `Path`, becomes its text. With `strict` it is refused.
    """
    try:
        check_size(value, what)
        text = json.dumps(value, default=None if strict else str, allow_nan=not strict)
    except WrongShape:
        raise
    except Exception as error:  # its own `__str__` or `items` may raise anything
        raise WrongShape(f"{what} cannot be written as JSON: {shown(error)}") from None
    copy = json.loads(text)
    check(copy, shape, what)
    return copy


def check_size(value: Any, what: str) -> None:
    """Level by level, as a small value that holds one list many times can be endless as text."""
    level, values, characters = [value], 0, 0
    for _ in range(MAX_DEPTH):
        containers = [it for it in level if isinstance(it, _CONTAINERS)]
        values += sum(map(len, containers))
        characters += sum(len(it) for it in level if isinstance(it, str | bytes))
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise WrongShape(f"{what} is circular, or holds more than {limit}")
        if not containers:
            return
        contents = (it.values() if isinstance(it, dict) else it for it in containers)
        level = list(itertools.chain.from_iterable(contents))
    raise WrongShape(f"{what} is circular, or nested more than {MAX_DEPTH} deep")


def shown(value: Any) -> str:
    """A short `repr` of anything at all."""
    try:
        return _Brief().repr(value)
    except Exception:
        return f"an unprintable {type(value).__name__}"


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 80, 120

    def repr_instance(self, value: Any, level: int) -> str:
        if isinstance(value, NoneType | bool | float | bytes | Exception):
            return super().repr_instance(value, level)
        # Its own `repr` may be endless, or hold an address that differs on every run.
        return f"<{type(value).__name__}>"
