"""Baseline formats 1 to 3, read and edited in a way that keeps a user's comments."""

import contextlib
import fcntl
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from talon_conformance import _files
from talon_conformance._report.model import Signature
from talon_conformance._run.baseline_scope import EVERYTHING, STATES, Scope, State
from talon_conformance._selection import parts_of_violation, unreleased_edition
from talon_conformance.errors import BadInput, unknown

FORMAT = 3
_FAILURES, _EDITION, _OLD_CASES = "known_failures", "edition", "known_cases"
_ENTRY_KEYS = ("reason", "fails", "codes", "at")
_FIRST_RELEASE = "d2691dd"


@dataclass(frozen=True)
class Entry:
    reason: str
    signature: Signature | None = None
    """Without one, the entry excuses any failure of its case."""


class BaselineFile:
    def __init__(self, text: str | None = None) -> None:
        self._text = _empty() if text is None else text
        values = _files.parse_toml(self._text)
        _files.refuse_newer_format(values, FORMAT)
        if values.get("format") not in range(1, FORMAT + 1):
            raise BadInput(f"a baseline starts with `format = {FORMAT}`")
        self.format = int(values["format"])
        is_current = self.format == FORMAT
        keys = ["format", _FAILURES, *((_EDITION, *STATES) if is_current else [_OLD_CASES])]
        if strangers := values.keys() - set(keys):
            raise unknown(f"key for format {self.format}:", min(strangers), keys)
        if not isinstance(entries := values.get(_FAILURES, {}), dict):
            raise BadInput(f"{_FAILURES} must be a table of case ids and reasons")
        self.entries = {case_id: _entry(case_id, value) for case_id, value in entries.items()}
        self.scope = _scope(values) if is_current else _old_scope(values)

    @classmethod
    def read(cls, path: Path) -> "BaselineFile":
        text = _files.read_text(path)
        try:
            return cls(text)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None

    @functools.cached_property
    def _document(self) -> tomlkit.TOMLDocument:
        """Only for an edit: tomlkit keeps comments, but its time can grow by the square."""
        return tomlkit.parse(self._text)

    def put(self, case_id: str, entry: Entry) -> None:
        assert entry.signature
        if self.entries.get(case_id) == entry:
            return
        self.entries[case_id] = entry
        fields = {"reason": entry.reason, **entry.signature.model_dump(exclude_none=True)}
        table = self._document.setdefault(_FAILURES, tomlkit.table())
        if isinstance(table.get(case_id), tomlkit.items.Table):
            table[case_id].update(fields)
        else:
            inline = tomlkit.inline_table()
            inline.update(fields)
            table[case_id] = inline

    def remove(self, case_id: str) -> None:
        del self.entries[case_id], self._document.setdefault(_FAILURES, {})[case_id]

    def set_scope(self, scope: Scope) -> None:
        self.format, self.scope = FORMAT, scope
        values: dict[str, object] = {"format": FORMAT, _EDITION: scope.edition, _OLD_CASES: None}
        for state in STATES:
            values[state] = sorted(name for name, it in scope.names.items() if it == state)
        for key, value in values.items():
            if not value:
                self._document.pop(key, None)
            elif self._document.get(key) != value:
                self._document[key] = value

    def write(self, path: Path) -> None:
        content = tomlkit.dumps(self._document)
        if len(content.encode()) > _files.MAX_INPUT_BYTES:
            raise BadInput(f"{path} was not updated: it would exceed the limit of 1 MiB")
        _files.replace_text(path, content)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps two runs from updating one file at once. On its folder, as the file gets replaced."""
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _empty() -> str:
    head = f'format = {FORMAT}\n{_EDITION} = {unreleased_edition()}\nnot_run = ["{EVERYTHING}"]'
    return f"{head}\n\n[{_FAILURES}]\n"


def _entry(case_id: str, value: Any) -> Entry:
    fields = value if isinstance(value, dict) else {"reason": value}
    reason = fields.get("reason")
    if not isinstance(reason, str) or not reason.strip():
        example = '"clause.id/case_name" = "why it fails"'
        raise BadInput(f"{case_id!r} needs a reason in quotes, as in {example}")
    if strangers := fields.keys() - set(_ENTRY_KEYS):
        raise BadInput(f"{case_id!r}: {unknown('key', min(strangers), _ENTRY_KEYS)}")
    if len(fields) == 1:
        return Entry(reason)
    if not all(isinstance(fields.get(key), str) for key in ("fails", "at", *fields)):
        remedy = "keep only the reason, and --write-baseline records the rest again"
        raise BadInput(
            f"{case_id!r} needs both `fails` and `at`, and every value in quotes; {remedy}"
        )
    codes = " ".join(sorted(fields["codes"].split())) if "codes" in fields else None
    signature = Signature(fails=fields["fails"].strip(), codes=codes, at=fields["at"].lower())
    return Entry(reason, signature)


def _scope(values: dict[str, Any]) -> Scope:
    edition = values.get(_EDITION, unreleased_edition())
    if type(edition) is not int or edition < 1:
        raise BadInput(f"{_EDITION} must be a whole number from 1 up, without quotes")
    if edition > unreleased_edition():
        raise BadInput(f"edition {edition} of the suite is newer than this kit; upgrade the kit")
    return Scope(edition, {name: state for state in STATES for name in _names(values, state)})


def _old_scope(values: dict[str, Any]) -> Scope:
    names: dict[str, State] = {EVERYTHING: "assumed"}
    if _OLD_CASES not in values:
        return Scope(1 if values["format"] == 1 else unreleased_edition(), names)
    listed = _names(values, _OLD_CASES)
    if listed[:1] != [_FIRST_RELEASE]:
        raise BadInput(f'{_OLD_CASES} must be a list that starts with "{_FIRST_RELEASE}"')
    for name in listed[1:]:
        # An invariant that was checked in one profile was listed as `<invariant>[<profile>]`.
        is_invariant = parts_of_violation(f"{name.partition('[')[0]}[any/case]")
        names[name.partition("[")[0] if is_invariant else name] = "assumed"
    return Scope(1, names)


def _names(values: dict[str, Any], key: str) -> list[str]:
    listed = values.get(key, [])
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise BadInput(f"{key} must be a list of case ids, each in quotes")
    return [name.strip() for name in listed]
