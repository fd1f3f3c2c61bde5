"""Files that ship with the kit, and files that users hand it."""

import contextlib
import io
import os
import shutil
from pathlib import Path
from typing import Any

import tomli

from talon_conformance.errors import BadInput
from talon_simulator import _toml

_PACKAGE = Path(__file__).parent
# A wheel carries these inside the package. A checkout has them at its top.
_BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
FIXTURES = _BUNDLED / "fixtures"
REFERENCE = _BUNDLED / "reference"
SUITE = _PACKAGE / "suite"

MAX_INPUT_BYTES = 1 << 20


def cache_directory() -> Path:
    if chosen := os.environ.get("TALON_CONFORMANCE_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "talon-conformance")


def read_text(path: Path, max_bytes: int = MAX_INPUT_BYTES) -> str:
    try:
        # Counted as it is read, since a pipe has no size.
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise BadInput(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8; save it as UTF-8") from None


def parse_toml(
    text: str, path: Path | None = None, *, as_python_does: bool = False
) -> dict[str, Any]:
    """TOML 1.1, unless the file is another program's, which reads it with `tomllib`."""
    try:
        return _toml.loads(text) if as_python_does else _toml.loads(text, tomli.loads)
    except ValueError as error:
        raise BadInput(f"{f'{path}: ' if path else ''}not valid TOML: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def refuse_newer_format(values: dict[str, Any], newest: int = 1) -> None:
    if isinstance(found := values.get("format"), int) and found > newest:
        raise BadInput(
            f"format {found} is newer than this kit, which reads up to {newest}; upgrade it"
        )


def check_writable(path: Path) -> None:
    """Refuse before a run what would lose its results afterwards."""
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a directory")
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: there is no directory {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(f"cannot write {path}: permission denied")


def replace_text(path: Path, text: str) -> None:
    """Renamed into place, so that a full disk cannot cost what the file held."""
    path = path.resolve()
    staged = path.with_name(f".{path.name}.new")
    try:
        staged.write_bytes(text.encode())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, staged)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def make_writable_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot use the directory {path}: {error.strerror}") from None
    check_writable(path / "file")
