"""Every private name that the real host needs, and the check that they are still there."""

import _sqlite3
import ctypes
import importlib
import re
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from talon_simulator.errors import TargetUnusable

OLDEST = {"kestrel-sovereign": "0.53.19", "kestrel-feature-workflows": "0.5.2"}

_NAMES = (
    "kestrel_sovereign.llm.provider_registry:ProviderRegistry._discover_entrypoint_providers",
)
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000


def _unsupported(why: str) -> TargetUnusable:
    return TargetUnusable(f"--host sovereign cannot run here: {why}. Use --host simulated.")


def is_at_least(name: str, wanted: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)[:3]]

    return numbers(version(name)) >= numbers(wanted)


def check() -> None:
    for name, oldest in OLDEST.items():
        try:
            if not is_at_least(name, oldest):
                raise _unsupported(
                    f"it supports {name}>={oldest}, and the target has {version(name)}"
                )
        except PackageNotFoundError:
            raise _unsupported(f"it needs {name}>={oldest}, which is not installed") from None
    for dotted in _NAMES:
        module, _, path = dotted.partition(":")
        try:
            found_object = importlib.import_module(module)
            for attribute in path.split("."):
                found_object = getattr(found_object, attribute)
        except (ImportError, AttributeError):
            raise _unsupported(f"{dotted} is gone") from None


def silence_model_plugins() -> None:
    """Building the Bedrock plug-in makes boto3 look for credentials at the metadata address."""
    from kestrel_sovereign.llm.provider_registry import ProviderRegistry

    ProviderRegistry._discover_entrypoint_providers = lambda self: []


_CurrentTime = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_int64))


class _Vfs(ctypes.Structure):
    """`sqlite3_vfs`, as far as `xCurrentTimeInt64`."""

    _fields_ = (
        ("version_and_sizes", ctypes.c_int * 3),
        ("next_name_and_data", ctypes.c_void_p * 3),
        ("version_1_methods", ctypes.c_void_p * 12),
        ("current_time", _CurrentTime),
    )


@_CurrentTime  # type: ignore[untyped-decorator]
def _virtual_now(_vfs: int, result: Any) -> int:
    result[0] = _UNIX_EPOCH_IN_JULIAN_MS + round(time.time() * 1000)
    return 0


def redirect_sqlite_clock() -> None:
    """Leases and deadlines use SQL's 'now'. On the real clock the 10-hour one never fires."""
    try:
        find: Callable[..., Any] = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_vfs_find
    except (OSError, AttributeError):
        raise _unsupported("this Python's SQLite does not export sqlite3_vfs_find") from None
    find.restype = ctypes.POINTER(_Vfs)  # type: ignore[attr-defined]
    find(None).contents.current_time = _virtual_now
