"""Baseline formats 1 and 2, read and edited in a way that keeps a user's comments."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from talon_conformance import _files
from talon_conformance._report.model import Signature
from talon_conformance._selection import FIRST_RELEASE, first_cases
from talon_conformance.errors import BadInput, unknown

FORMAT = 2
_FAILURES, _CASES = "known_failures", "known_cases"
_ENTRY_KEYS = ("reason", "fails", "at")
_EMPTY = f"format = {FORMAT}\n\n[{_FAILURES}]\n"
_ABOUT_CASES = "Kept by the kit: the cases of this release, and any later ones."


@dataclass(frozen=True)
class Entry:
    reason: str
    signature: Signature | None = None
    """Without one, the entry excuses any failure of its case."""


class BaselineFile:
    def __init__(self, document: tomlkit.TOMLDocument | None = None) -> None:
        self._document = tomlkit.parse(_EMPTY) if document is None else document
        values = self._document.unwrap()
        _files.refuse_newer_format(values, FORMAT)
        if strangers := values.keys() - {"format", _FAILURES, _CASES}:
            raise unknown("key", min(strangers), ["format", _FAILURES, _CASES])
        if values.get("format") not in (1, FORMAT):
            raise BadInput(f"a baseline starts with `format = {FORMAT}`")
        if not isinstance(entries := values.get(_FAILURES, {}), dict):
            raise BadInput(f"{_FAILURES} must be a table of case ids and reasons")
        self.format = int(values["format"])
        self.entries = {case_id: _entry(case_id, value) for case_id, value in entries.items()}
        self.known_cases = _known_cases(values)
        """None if the file lists none. No case is new to it then."""

    @classmethod
    def read(cls, path: Path) -> "BaselineFile":
        document = _files.read_toml(path)
        try:
            return cls(document)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None

    def put(self, case_id: str, entry: Entry) -> None:
        assert entry.signature
        if self.entries.get(case_id) == entry:
            return
        self.entries[case_id] = entry
        fields = {"reason": entry.reason, **entry.signature.model_dump()}
        table = self._document.setdefault(_FAILURES, tomlkit.table())
        if isinstance(table.get(case_id), dict):
            table[case_id].update(fields)
        else:
            table[case_id] = inline = tomlkit.inline_table()
            inline.update(fields)

    def remove(self, case_id: str) -> None:
        del self.entries[case_id], self._document.setdefault(_FAILURES, {})[case_id]

    def know(self, case_ids: Collection[str]) -> None:
        """Add to the cases that it knows. That takes format 2."""
        self.format = self._document["format"] = FORMAT
        self.known_cases = {*(self.known_cases or ()), *case_ids}
        later = sorted(self.known_cases - set(first_cases()))
        if self._document.get(_CASES) != [FIRST_RELEASE, *later]:
            listed = tomlkit.item([FIRST_RELEASE, *later]).multiline(bool(later))
            if _CASES not in self._document:
                listed.comment(_ABOUT_CASES)
            self._document[_CASES] = listed

    def write(self, path: Path) -> None:
        content = tomlkit.dumps(self._document).encode()
        if len(content) > _files.MAX_INPUT_BYTES:
            raise BadInput(f"{path} is left as it was: it would pass the limit of 1 MiB")
        # Renamed into place, so that a full disk cannot cost the reasons already written.
        path = path.resolve()
        staged = path.with_name(f".{path.name}.new")
        try:
            staged.write_bytes(content)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)


def _entry(case_id: str, value: Any) -> Entry:
    fields = value if isinstance(value, dict) else {"reason": value}
    reason = fields.get("reason")
    if not isinstance(reason, str) or not reason.strip():
        example = '"clause.id/case_name" = "why it fails"'
        raise BadInput(f"{case_id!r} needs a reason in text, as in {example}")
    if strangers := fields.keys() - set(_ENTRY_KEYS):
        raise BadInput(f"{case_id!r}: {unknown('key', min(strangers), _ENTRY_KEYS)}")
    if len(fields) == 1:
        return Entry(reason)
    if not all(isinstance(fields.get(key), str) for key in _ENTRY_KEYS):
        remedy = "remove both, and --write-baseline records them again"
        raise BadInput(f"{case_id!r} needs both `fails` and `at`, in text; {remedy}")
    return Entry(reason, Signature(fails=fields["fails"].strip(), at=fields["at"].lower()))


def _known_cases(values: dict[str, Any]) -> set[str] | None:
    if _CASES not in values:
        return set(first_cases()) if values["format"] == 1 else None
    listed = values[_CASES]
    if not isinstance(listed, list) or listed[:1] != [FIRST_RELEASE]:
        raise BadInput(f'{_CASES} must be a list that starts with "{FIRST_RELEASE}"')
    if not all(isinstance(case_id, str) for case_id in listed):
        raise BadInput(f"{_CASES} must hold the ids of cases, in text")
    return {*first_cases(), *listed[1:]}
