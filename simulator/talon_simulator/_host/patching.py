"""Replaces parts of the standard library in this process, and keeps the originals for the kit."""

import _thread
import ctypes
import gc
import select
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

_EPOLL = select.epoll


class Real:
    """The functions that wait or read the clock, as they were before any was replaced."""

    sleep = staticmethod(time.sleep)
    monotonic = staticmethod(time.monotonic)
    select = staticmethod(select.select)
    acquire = staticmethod(_thread.LockType.acquire)
    epoll = staticmethod(_EPOLL.poll)


def replace_functions(replacements: dict[Any, Callable[..., Any]]) -> None:
    """Put a new function in each place where a loaded module keeps the old one.

    Setting `time.monotonic` alone would miss `from time import monotonic`, which `threading`,
    `queue` and `subprocess` have already run.
    """
    by_id = {id(old): _in_place_of(old, new) for old, new in replacements.items()}
    for module in list(sys.modules.values()):
        names = vars(module) if isinstance(module, ModuleType) else {}
        if not by_id.keys().isdisjoint(map(id, names.values())):  # few modules, and a quick test
            names |= {name: by_id[id(it)] for name, it in names.items() if id(it) in by_id}


def _in_place_of(old: Any, new: Callable[..., Any]) -> Callable[..., Any]:
    """Like the old one, it is pickled by its name, as when it is handed to a process pool."""
    if isinstance(new, type):
        return new
    names = {"__module__": old.__module__, "__name__": old.__name__}
    methods = {"__call__": staticmethod(new), "__reduce__": lambda _: old.__name__}
    standing_in: Callable[..., Any] = type(old.__name__, (), names | methods)()
    return standing_in


def replace_method(owner: type, name: str, method: Callable[..., Any]) -> None:
    """Set a method of a type that is written in C, and so refuses `setattr`.

    A subclass would not do: locks cannot have one, and those that exist must be covered too.
    """
    (attributes,) = gc.get_referents(owner.__dict__)
    attributes[name] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
